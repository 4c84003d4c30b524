"""Dense kernels in plain torch, for any device and float type. Faster kernels are checked against these."""

from collections.abc import Iterator
from typing import Self

import torch
from torch import Tensor

from dropstudy_trainer.kernels.interface import Kernels, Linear, Need, Stream, Update, WeightMask, rounded
from dropstudy_trainer.streams import UNIFORM_STEP, derive, mix, to_uniform

MASK_ELEMENTS = 2**22
"""Literal DropConnect masks are built for as many examples at a time as fit in this."""


def _words(stream: Stream) -> tuple[Tensor, Tensor]:
    return derive(stream.number, stream.keys[:, 0, None, None], stream.keys[:, 1, None, None])


def uniform(stream: Stream, rows: int, columns: int) -> Tensor:
    counters = torch.arange(rows * columns, device=stream.keys.device).view(rows, columns)
    draws: Tensor = to_uniform(mix(counters, *_words(stream)))
    return draws.float() * UNIFORM_STEP


def drop(values: Tensor, rate: Tensor, stream: Stream) -> Tensor:
    return values * ((uniform(stream, *values.shape[1:]) >= rate) / (1 - rate))


def weight_gains(mask: WeightMask, examples: range, inputs: int, outputs: int) -> Tensor:
    """What multiplies each weight and bias, shaped (trials, examples, inputs + 1, outputs)."""
    device, rate = mask.rate.device, mask.rate[..., None]
    low, high = _words(mask.stream)
    example = torch.arange(examples.start, examples.stop, device=device)[:, None] * mask.per_example
    rows = mix(example * (inputs + 1) + torch.arange(inputs + 1, device=device), low, high) | 1
    draws = (rows[..., None] * mix(torch.arange(outputs, device=device), high, low)[:, None]).to(torch.int32)
    gains: Tensor = (draws >= (rate * 2**32).long() - 2**31) / (1 - rate)
    if not mask.bias:
        gains[:, :, -1] = 1
    return gains


class DenseLinear(Linear):
    """Stacked matrix products."""

    def pack(self, matrix: Tensor) -> Tensor:
        return matrix.clone(memory_format=torch.contiguous_format)

    def unpack(self, packed: Tensor) -> Tensor:
        return packed.clone()

    def product(self, inputs: Tensor, mask: WeightMask | None = None, *, bias: bool = True) -> Tensor:
        inputs = inputs.expand(self.trials, -1, -1)
        if mask is None:
            outputs = self.multiply(inputs, self.weights[:, :-1])
            return outputs.add_(self.weights[:, -1:]) if bias else outputs
        inputs, weights = self._rounded(_with_constant(inputs, bias)), self._rounded_weights()
        parts = [(inputs[:, rows, :, None] * gains * weights).sum(2) for rows, gains in self._gains(mask, inputs)]
        return torch.cat(parts, dim=1)

    def backward(
        self,
        inputs: Tensor,
        gradient: Tensor,
        update: Update,
        need: Need,
        mask: WeightMask | None = None,
        squares: Self | None = None,
    ) -> Tensor | None:
        inputs = _with_constant(inputs.expand(self.trials, -1, -1), True)
        if mask is None:
            of_inputs = self.multiply(gradient, self.weights[:, :-1].mT) if need else None
            of_weights = self.multiply(inputs.mT, gradient)
        else:
            of_inputs, of_weights = self._masked_gradients(self._rounded(inputs), self._rounded(gradient), mask)
        if squares is not None:
            of_weights[:, :-1] += 2 * self.weights[:, :-1] * squares.weights[:, :-1]
        update.apply(self.weights, of_weights, self.moments)
        return of_inputs if need else None

    def limit(self, max_norm: Tensor) -> None:
        weights = self.weights[:, :-1]
        weights *= (max_norm[:, None, None] / torch.linalg.vector_norm(weights, dim=1, keepdim=True)).clamp(max=1)

    def multiply(self, left: Tensor, right: Tensor) -> Tensor:
        return torch.bmm(self._rounded(left), self._rounded(right))

    def _rounded(self, values: Tensor) -> Tensor:
        return rounded(values, self.precision)

    def _rounded_weights(self) -> Tensor:
        return torch.cat([self._rounded(self.weights[:, :-1]), self.weights[:, -1:]], dim=1)[:, None]

    def _gains(self, mask: WeightMask, inputs: Tensor) -> Iterator[tuple[slice, Tensor]]:
        count, step = inputs.shape[1], max(1, MASK_ELEMENTS // self.weights.numel())
        for start in range(0, count, step):
            examples = range(start, min(start + step, count))
            yield slice(start, examples.stop), weight_gains(mask, examples, self.inputs, self.outputs)

    def _masked_gradients(self, inputs: Tensor, gradient: Tensor, mask: WeightMask) -> tuple[Tensor, Tensor]:
        of_inputs, of_weights = torch.empty_like(inputs), torch.zeros_like(self.weights)
        weights = self._rounded_weights()
        for rows, gains in self._gains(mask, inputs):
            passed = gains * gradient[:, rows, None]
            of_inputs[:, rows] = (passed * weights).sum(3)
            of_weights += (passed * inputs[:, rows, :, None]).sum(1)
        return of_inputs[..., :-1], of_weights


def _with_constant(inputs: Tensor, constant: bool) -> Tensor:
    return torch.nn.functional.pad(inputs, (0, 1), value=float(constant))


KERNELS = Kernels("plain", DenseLinear, uniform, drop)
