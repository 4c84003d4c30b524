"""Error, log loss and sparsity of a stack on a split."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from dropstudy_trainer.network import Network
from dropstudy_trainer.resident import Examples
from dropstudy_trainer.sizing import CHUNK_ROWS

CPU_ROWS = 400
"""Examples scored at a time on a CPU: enough to pay for a pass over the weights, few enough to stay in the cache."""


class Score(NamedTuple):
    """One value for each trial."""

    error: Tensor
    loss: Tensor
    balanced_error: Tensor
    """The mean of the errors of the classes that the split has."""
    variance: dict[str, Tensor]
    """Of those two, from one such split to another, if it was asked for."""


def blocks(inputs: Tensor) -> Iterator[Tensor]:
    """Runs of examples, shaped (1, examples, features) so that every trial shares them."""
    yield from inputs[None].split(CPU_ROWS if inputs.device.type == "cpu" else CHUNK_ROWS, dim=1)


def score(predict: Callable[[Tensor], Tensor], examples: Examples, variance: bool = False) -> Score:
    """`predict` turns a block of inputs into logits."""
    logits = torch.cat([predict(block) for block in blocks(examples.inputs)], dim=1)
    labels = examples.labels.expand(len(logits), -1)
    sizes = torch.bincount(examples.labels, minlength=logits.shape[2])
    wrong = sizes.new_zeros(len(logits), len(sizes)).scatter_add_(1, labels, (logits.argmax(2) != labels).long())
    wrong, sizes, count = wrong[:, sizes > 0].double().cpu(), sizes[sizes > 0].cpu(), len(examples.labels)
    losses = -logits.log_softmax(2).gather(2, labels[..., None])[..., 0].double()
    error, shares = wrong.sum(1) / count, wrong / sizes
    variances = {}
    if variance:
        balanced = (shares * (1 - shares) / sizes).mean(1) / len(sizes)
        variances = {"balanced_error": balanced, "loss": losses.var(1, correction=0).cpu() / count}
    return Score(error, significant(losses.sum(1) / count), shares.cumsum(1)[:, -1] / len(sizes), variances)


def significant(values: Tensor) -> Tensor:
    """A mean of float32 numbers has only float32's digits; keeping more would show the order of the sum."""
    return values.float().double().cpu()


def clean_score(network: Network, examples: Examples, variance: bool = False) -> Score:
    return score(lambda inputs: network.outputs(inputs)[-1], examples, variance)


def sparsity(network: Network, inputs: Tensor) -> dict[str, Tensor]:
    """For each hidden layer, the share of activations that are exactly 0, and of units that always are."""
    fired = [torch.zeros((), dtype=torch.int64, device=inputs.device)] * network.depth
    for block in blocks(inputs):
        hidden = network.outputs(block)[:-1]
        fired = [count + (values != 0).sum(1) for count, values in zip(fired, hidden, strict=True)]
    zeros = {f"sparsity.{n}": 1 - count.double().mean(1) / len(inputs) for n, count in enumerate(fired, start=1)}
    return zeros | {f"dead.{n}": (count == 0).double().mean(1) for n, count in enumerate(fired, start=1)}
