"""What a scheme's hooks are given."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from torch import Tensor

from dropstudy_trainer.kernels.interface import Stream

if TYPE_CHECKING:
    from dropstudy_trainer.network import Network

STREAMS_PER_LAYER = 1024


class Moment(NamedTuple):
    """What decides the noise of one pass through a stack."""

    keys: Tensor
    """Shaped (trials, 2)."""
    progress: Tensor
    """Shaped (trials, 1, 1)."""


@dataclass(slots=True)
class Site:
    """One layer during one noisy pass. Tensors broadcast against (trials, examples, units)."""

    network: Network
    moment: Moment
    layer: int
    """Counted from 0. The last layer gives the logits."""
    values: Tensor
    """What the hook's noise will act on. Noise computed from it counts as a constant in the gradient."""
    _drawn: int = 0

    @property
    def first(self) -> bool:
        return self.layer == 0

    @property
    def last(self) -> bool:
        return self.layer == self.network.depth

    @property
    def level(self) -> Tensor:
        """The level of what enters the layer: `noise.input` at the first, and otherwise the hidden layer's below."""
        return self.network.levels[self.layer]

    @property
    def output_level(self) -> Tensor:
        """The level of the hidden layer that this layer computes, and 0 for the logits."""
        return self.network.levels[self.layer + 1]

    @property
    def progress(self) -> Tensor:
        """The share of training that has passed."""
        return self.moment.progress

    def uniform(self, units: int | None = None) -> Tensor:
        """Fresh draws from (0, 1), one for each of `values`, or `units` for each example."""
        return self.network.kernels.uniform(self.stream(), self.values.shape[1], units or self.values.shape[2])

    def normal(self, units: int | None = None) -> Tensor:
        """As `uniform`, from the standard Gaussian."""
        return to_normal(self.uniform(units))

    def stream(self) -> Stream:
        self._drawn += 1
        return Stream(self.moment.keys, self.layer * STREAMS_PER_LAYER + self._drawn)


def to_normal(uniform: Tensor) -> Tensor:
    """Gaussian draws from uniform ones, in place."""
    return uniform.mul_(2).sub_(1).erfinv_().mul_(math.sqrt(2))


@dataclass(slots=True)
class Chunk:
    """About a thousand of an epoch's examples, in the order in which they will be trained on."""

    network: Network
    """As it was when the epoch began."""
    moment: Moment
    inputs: Tensor
    """Shaped (trials, examples, features)."""
    ratios: dict[str, tuple[Tensor, Tensor]]
    """Measures for the row: each trial's numerator and denominator, which are summed over all chunks."""

    def site(self, layer: int, values: Tensor) -> Site:
        """The levels and random draws of a layer."""
        return Site(self.network, self.moment, layer, values)
