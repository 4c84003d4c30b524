"""Kernels that repeat each call with the plain ones, in float64 on the CPU, and compare.

Both sides get the same arguments every time, so rounding cannot build up or switch a unit on or off. The tolerances
can then be tight, and yet hold whatever the network does between calls.
"""

from typing import Any, Self

import torch
from torch import Tensor

from dropstudy_trainer.kernels import plain
from dropstudy_trainer.kernels.interface import Kernels, Linear, Need, Stream, Update, WeightMask

TOLERANCE = {"float32": 3e-5, "tf32": 5e-3, "bfloat16": 1e-3}
"""Float32 sums are off by under 1e-6, and by 3e-4 if TF32 creeps in. Under `tf32`, cuBLAS rounds in its own way."""
STORAGE = 1e-6
"""Of a float32 parameter's size: a change below this is lost in its last digits."""


class KernelError(RuntimeError):
    """The fast kernels compute something else than the plain ones on this machine."""


def compare(what: str, got: Tensor, expected: Tensor, tolerance: float, before: Tensor | None = None) -> None:
    """The error is taken relative to the expected values or, given what they were `before`, to their change."""
    if got.shape != expected.shape:
        raise KernelError(f"{what} is shaped {tuple(got.shape)}, not {tuple(expected.shape)}")
    error = (got.to(expected.device) - expected).norm()
    scale, floor = (expected.norm(), 0.0) if before is None else ((expected - before).norm(), STORAGE * expected.norm())
    if not error <= tolerance * scale + floor:
        raise KernelError(f"{what} is off by {float(error / scale):.2g} of its size, where {tolerance:g} is allowed")


def audited(kernels: Kernels) -> Kernels:
    """Kernels with the same results, that raise `KernelError` at the first wrong one."""

    def uniform(stream: Stream, rows: int, columns: int) -> Tensor:
        result = kernels.uniform(stream, rows, columns)
        compare("a table of draws", result, plain.uniform(_on_cpu(stream), rows, columns), 0)
        return result

    def drop(values: Tensor, rate: Tensor, stream: Stream) -> Tensor:
        expected = plain.drop(_exact(values), rate.float().cpu(), _on_cpu(stream))
        result = kernels.drop(values, rate, stream)
        compare("dropout", result, expected, STORAGE)
        return result

    return Kernels(kernels.name, type("Audited", (_Audited, kernels.linear), {}), uniform, drop)


class _Audited(Linear):
    """Goes in front of the class that it checks."""

    def product(self, inputs: Tensor, mask: WeightMask | None = None, *, bias: bool = True) -> Tensor:
        expected = self._twin().product(_exact(inputs), _mask_on_cpu(mask), bias=bias)
        result: Tensor = self._checked().product(inputs, mask, bias=bias)
        compare("a layer's output", result, expected, TOLERANCE[self.precision])
        return result

    def backward(
        self,
        inputs: Tensor,
        gradient: Tensor,
        update: Update,
        need: Need,
        mask: WeightMask | None = None,
        squares: Self | None = None,
    ) -> Tensor | None:
        twin, before, values = self._twin(), self._matrices(), _exact(inputs)
        exact_update, exact_squares = (
            Update(update.rule, _exact(update.numbers)),
            None if squares is None else squares._twin(),
        )
        expected = twin.backward(values, _exact(gradient), exact_update, need, _mask_on_cpu(mask), exact_squares)
        result: Tensor | None = self._checked().backward(inputs, gradient, update, need, mask, squares)
        if expected is not None:
            got = torch.empty(0) if result is None else result.cpu()
            if need == Need.AT_NON_ZEROS and got.shape == expected.shape:
                got, expected = got.where(values != 0, 0), expected.where(values != 0, 0)
            compare("the gradient of a layer's input", got, expected, TOLERANCE[self.precision])
        self._compare_state("update", twin, before)
        return result

    def limit(self, max_norm: Tensor) -> None:
        twin, before = self._twin(), self._matrices()
        twin.limit(_exact(max_norm))
        self._checked().limit(max_norm)
        self._compare_state("max-norm limit", twin, before)

    def _checked(self) -> Any:
        return super()

    def _matrices(self) -> list[Tensor]:
        return [_exact(self.unpack(each)) for each in (self.weights, *self.moments)]

    def _twin(self) -> plain.DenseLinear:
        return plain.DenseLinear(self._matrices(), self.precision)

    def _compare_state(self, what: str, twin: Linear, before: list[Tensor]) -> None:
        states = zip(self._matrices(), [twin.weights, *twin.moments], before, strict=True)
        for index, (got, expected, old) in enumerate(states):
            name = f"the {what} of a layer's " + (f"moment {index}" if index else "weights")
            compare(name, got, expected, TOLERANCE[self.precision], old)


def _exact(values: Tensor) -> Tensor:
    return values.cpu().double()


def _on_cpu(stream: Stream) -> Stream:
    return Stream(stream.keys.cpu(), stream.number)


def _mask_on_cpu(mask: WeightMask | None) -> WeightMask | None:
    return mask and mask._replace(stream=_on_cpu(mask.stream), rate=mask.rate.float().cpu())
