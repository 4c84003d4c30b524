"""The child process that trains one trial again. Its outcome is the measures, and its file the weights."""

import safetensors.numpy

from dropstudy.models.child import Parent
from dropstudy_trainer import loop

_SLICE_SECONDS = 0.5


def work(parent: Parent) -> None:
    last_epoch = parent.request["pruned_after"]
    run, outcomes = loop.Run([parent.spec], parent.dataset, parent.device, parent.threads), list[loop.Outcome]()
    while not outcomes:
        if last_epoch is None:
            outcomes, progress = run.advance(_SLICE_SECONDS), run.progress
        else:
            outcomes = run.advance(0) if run.epoch < last_epoch else [run.stop(0)]
            progress = run.epoch / max(1, last_epoch)
        parent.progress(progress)
    weights = outcomes[0].weights
    parent.conclude(outcomes[0].measures).write(safetensors.numpy.save(weights) if weights else b"")
