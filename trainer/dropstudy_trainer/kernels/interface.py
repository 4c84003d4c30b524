"""What the network asks of its kernels. Every tensor's first axis runs over the trials of a stack."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from enum import IntEnum
from typing import NamedTuple, Self

import torch
from torch import Tensor

from dropstudy_trainer.optimizers import Rule, overwrite
from dropstudy_trainer.spec import Precision


class Stream(NamedTuple):
    """A source of draws: draw n of a trial is `mix(n, *derive(number, *key))`."""

    keys: Tensor
    """Shaped (trials, 2)."""
    number: int


class WeightMask(NamedTuple):
    """DropConnect's mask, which is recomputed wherever it is needed and never stored.

    With `low, high = derive(stream.number, *key)`, the weight from input j to unit k has, for example i, the draw
    `(mix(i * (inputs + 1) + j, low, high) | 1) * mix(k, high, low)`, read as a signed 32-bit integer. It is kept if
    that is at least `floor(rate * 2**32) - 2**31`. The bias is input number `inputs`, and i is 0 unless
    `per_example`. Such products are exactly uniform, and the few linear relations that could tie them together hold
    with probability near 2⁻³², yet each costs one multiplication.
    """

    stream: Stream
    rate: Tensor
    """Shaped (trials, 1, 1)."""
    per_example: bool
    bias: bool


class Update(NamedTuple):
    rule: Rule
    numbers: Tensor
    """Shaped (trials, 4)."""

    def apply(self, parameter: Tensor, gradient: Tensor, moments: list[Tensor]) -> None:
        """Update tensors of three axes in place, with plain torch."""
        updated, new_moments = self.rule(parameter, gradient, moments, self.numbers.T[:, :, None, None].unbind())
        for old, new in zip([parameter, *moments], [updated, *new_moments], strict=True):
            old.copy_(new)


class Need(IntEnum):
    """Where the gradient of a layer's input is wanted."""

    NOWHERE = 0
    AT_NON_ZEROS = 1
    """A rectifier or a mask made the zeros, and will block whatever arrives there."""
    EVERYWHERE = 2


class Linear(ABC):
    """An affine layer that owns its weights and their moments, in whatever layout suits its kernels.

    Outside, they are matrices shaped (trials, inputs + 1, outputs), whose last row is the bias.
    """

    def __init__(self, matrices: list[Tensor], precision: Precision = "float32") -> None:
        """`matrices` holds the weights, then their moments. They are copied."""
        self.trials, self.inputs, self.outputs = len(matrices[0]), matrices[0].shape[1] - 1, matrices[0].shape[2]
        self.precision = precision
        self.weights, *self.moments = map(self.pack, matrices)

    @abstractmethod
    def pack(self, matrix: Tensor) -> Tensor:
        """A copy in this layer's layout."""

    @abstractmethod
    def unpack(self, packed: Tensor) -> Tensor:
        """A copy as a matrix."""

    @abstractmethod
    def product(self, inputs: Tensor, mask: WeightMask | None = None, *, bias: bool = True) -> Tensor:
        """The outputs for `inputs`, shaped (trials or 1, examples, inputs)."""

    @abstractmethod
    def backward(
        self,
        inputs: Tensor,
        gradient: Tensor,
        update: Update,
        need: Need,
        mask: WeightMask | None = None,
        squares: Self | None = None,
    ) -> Tensor | None:
        """Given the outputs' gradient, return the inputs' under the present weights, then update the weights.

        `squares` holds the loss's gradient with respect to the squared weights, if it depends on them. Their bias
        row is ignored.
        """

    @abstractmethod
    def limit(self, max_norm: Tensor) -> None:
        """Scale the weights into each unit, bias aside, down to at most the trial's length in `max_norm`."""

    def with_weights(self, packed: Tensor, precision: Precision | None = None) -> Self:
        """A layer of this shape around other weights, such as the squares of these. It has no moments."""
        twin = copy(self)
        twin.weights, twin.moments, twin.precision = packed, [], precision or self.precision
        return twin

    def leave_gradient(
        self, inputs: Tensor, gradient: Tensor, need: Need, mask: WeightMask | None = None
    ) -> Tensor | None:
        """As `backward`, but the weights are replaced by their gradient."""
        return self.backward(inputs, gradient, Update(overwrite, gradient.new_zeros(self.trials, 4)), need, mask)


class Kernels(NamedTuple):
    name: str
    linear: type[Linear]
    uniform: Callable[[Stream, int, int], Tensor]
    """(stream, rows, columns) -> the stream's first draws as float32 in (0, 1), shaped (trials, rows, columns)."""
    drop: Callable[[Tensor, Tensor, Stream], Tensor]
    """(values, rate, stream) -> `values * (uniform >= rate) / (1 - rate)`, with one rate per trial or per example."""


def rounded(values: Tensor, precision: Precision) -> Tensor:
    """Values as a GPU's matrix units would read them, for devices that have none."""
    if precision == "bfloat16":
        return values.bfloat16().to(values.dtype)
    if precision == "tf32":
        nearest = ((values.float().view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32).to(values.dtype)
        # A GPU's NaN has every bit set, and the carry would turn it into zero.
        return nearest if values.is_cpu else values.where(values.isnan(), nearest)
    return values
