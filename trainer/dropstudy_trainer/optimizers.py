"""Update rules and learning-rate schedules.

A rule uses only operators and `.sqrt()`, so the same text updates torch tensors, and vector registers inside the
fused kernels. Its `numbers` are a row of `step_numbers`.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dropstudy_trainer.spec import Training

Rule = Callable[[Any, Any, Any, Any], tuple[Any, Any]]
"""(weights, gradient, moments, numbers) -> (weights, moments)"""

ADAM_SECOND_BETA = 0.999  # `adam` spells this out, because Triton reads no globals.


def sgd(weights: Any, gradient: Any, moments: Any, numbers: Any) -> tuple[Any, Any]:
    """As `torch.optim.SGD`."""
    rate, momentum, decay, _ = numbers
    velocity = momentum * moments[0] + (gradient + decay * weights)
    return weights - rate * velocity, (velocity,)


def adam(weights: Any, gradient: Any, moments: Any, numbers: Any) -> tuple[Any, Any]:
    """As `torch.optim.Adam`. The first moment's bias correction is part of `rate`."""
    rate, momentum, decay, correction = numbers
    gradient = gradient + decay * weights
    mean = gradient + momentum * (moments[0] - gradient)
    square = 0.999 * moments[1] + 0.001 * (gradient * gradient)
    return weights - rate * mean / (square.sqrt() * correction + 1e-8), (mean, square)


def overwrite(weights: Any, gradient: Any, moments: Any, numbers: Any) -> tuple[Any, Any]:
    """Leaves the gradient where the weights were, which is how a fused kernel is asked for one."""
    return gradient, moments


class Optimizer(NamedTuple):
    rule: Rule
    moments: int
    """How many tensors of state each parameter needs."""


OPTIMIZERS = {"sgd": Optimizer(sgd, 1), "adam": Optimizer(adam, 2)}


class Schedules:
    """The optimiser's settings for each trial of a stack."""

    def __init__(self, trainings: Sequence[Training]) -> None:
        self._adam = trainings[0].optimizer == "adam"
        self._rate, self._momentum, self._decay, self._start = np.array(
            [(each.learning_rate, each.momentum, each.weight_decay, each.decay_start) for each in trainings]
        ).T
        self._linear = np.array([each.schedule == "linear" for each in trainings])
        self._cosine = np.array([each.schedule == "cosine" for each in trainings])

    def step_numbers(self, steps: NDArray[np.int64], progress: NDArray[np.float64]) -> NDArray[np.float32]:
        """Rate, momentum, weight decay and Adam's second correction, shaped (steps, trials, 4).

        `steps`, shaped (steps, 1), counts the updates since the moments were zero. `progress` is the share of the
        schedule that has passed, and broadcasts against (steps, trials).
        """
        decayed = np.maximum(progress - self._start, 0) / (1 - self._start)
        factor = np.where(self._linear, 1 - decayed, np.where(self._cosine, (1 + np.cos(np.pi * decayed)) / 2, 1))
        numbers = np.empty((len(steps), len(self._rate), 4), np.float32)
        with np.errstate(over="ignore"):  # A rate too large for float32 diverges, like any that is too large.
            numbers[..., 0] = self._rate * factor / (1 - self._momentum ** (steps + 1) if self._adam else 1)
            numbers[..., 1], numbers[..., 2] = self._momentum, self._decay
        numbers[..., 3] = (1 - ADAM_SECOND_BETA ** (steps + 1)) ** -0.5
        return numbers
