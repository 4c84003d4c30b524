"""Trains one trial again, as a child process, so that torch never loads in a server.

It reads a request in JSON from standard input, and writes lines of JSON to standard output: its progress, and then
the outcome, which the weights follow. It ends when nobody reads them any more.
"""

import json
import os
import sys
from typing import Any, BinaryIO

import safetensors.numpy
import torch

from dropstudy_trainer import data, loop
from dropstudy_trainer.spec import TrialSpec

_SLICE_SECONDS = 0.5


def retrain(request: dict[str, Any], out: BinaryIO) -> None:
    spec, last_epoch = TrialSpec.model_validate(request["spec"]), request["pruned_after"]
    device = "cuda" if request["device"] != "cpu" and torch.cuda.is_available() else "cpu"
    run, outcomes = loop.Run([spec], data.load(spec.dataset), device, request["threads"]), list[loop.Outcome]()
    while not outcomes:
        if last_epoch is None:
            outcomes, progress = run.advance(_SLICE_SECONDS), run.progress
        else:
            outcomes = run.advance(0) if run.epoch < last_epoch else [run.stop(0)]
            progress = run.epoch / max(1, last_epoch)
        _say(out, {"progress": progress})
    weights = outcomes[0].weights
    _say(out, {"measures": outcomes[0].measures})
    out.write(safetensors.numpy.save(weights) if weights else b"")


def _say(out: BinaryIO, message: dict[str, Any]) -> None:
    out.write(json.dumps(message).encode() + b"\n")
    out.flush()


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "wb") as channel:
        os.dup2(2, 1)  # Whatever a library prints must not get among the messages.
        retrain(json.load(sys.stdin), channel)
