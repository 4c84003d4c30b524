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


def blocks(inputs: Tensor) -> Iterator[Tensor]:
    """Runs of examples, shaped (1, examples, features) so that every trial shares them."""
    yield from inputs[None].split(CPU_ROWS if inputs.device.type == "cpu" else CHUNK_ROWS, dim=1)


def score(predict: Callable[[Tensor], Tensor], examples: Examples) -> Score:
    """`predict` turns a block of inputs into logits."""
    logits = torch.cat([predict(block) for block in blocks(examples.inputs)], dim=1)
    labels = examples.labels.expand(len(logits), -1)
    wrong = (logits.argmax(2) != labels).sum(1).double()
    losses = logits.log_softmax(2).gather(2, labels[..., None]).double().sum((1, 2))
    count = len(examples.labels)
    # A mean of float32 losses has only float32's digits; keeping more would show the order of the sum.
    return Score((wrong / count).cpu(), (-losses / count).float().double().cpu())


def clean_score(network: Network, examples: Examples) -> Score:
    return score(lambda inputs: network.outputs(inputs)[-1], examples)


def sparsity(network: Network, inputs: Tensor) -> dict[str, Tensor]:
    """For each hidden layer, the share of activations that are exactly 0, and of units that always are."""
    fired = [torch.zeros((), dtype=torch.int64, device=inputs.device)] * network.depth
    for block in blocks(inputs):
        hidden = network.outputs(block)[:-1]
        fired = [count + (values != 0).sum(1) for count, values in zip(fired, hidden, strict=True)]
    zeros = {f"sparsity.{n}": 1 - count.double().mean(1) / len(inputs) for n, count in enumerate(fired, start=1)}
    return zeros | {f"dead.{n}": (count == 0).double().mean(1) for n, count in enumerate(fired, start=1)}
