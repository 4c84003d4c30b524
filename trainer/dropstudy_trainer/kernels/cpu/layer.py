"""The CPU kernels behind the network's interface."""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from dropstudy_trainer.kernels.cpu import draws
from dropstudy_trainer.kernels.cpu.backward import backward_kernel
from dropstudy_trainer.kernels.cpu.forward import product
from dropstudy_trainer.kernels.cpu.panels import LINE, TILE, Floats, limit_norms
from dropstudy_trainer.kernels.cpu.threads import launch
from dropstudy_trainer.kernels.interface import Kernels, Linear, Need, Stream, Update, WeightMask, rounded
from dropstudy_trainer.streams import Keys


def _keys(stream: Stream) -> Keys:
    keys: Keys = stream.keys.contiguous().numpy()
    return keys


def _floats(tensor: Tensor) -> Floats:
    """The kernels read memory as float32, whatever type a scheme's arithmetic has led to."""
    array: Floats = tensor.float().contiguous().numpy()
    return array


def _masks(mask: WeightMask | None) -> tuple[Any, ...] | None:
    if mask is None:
        return None
    return _keys(mask.stream), mask.stream.number, _floats(mask.rate.flatten()), mask.per_example, mask.bias


class PanelLinear(Linear):
    def pack(self, matrix: Tensor) -> Tensor:
        # NumPy asks for huge pages, which torch does not, but starts its arrays off a cache line.
        shape = (self.trials, -(-self.outputs // TILE), self.inputs + 1, TILE)
        memory = np.zeros(np.prod(shape) + LINE, np.float32)
        start = -(memory.ctypes.data // 4) % LINE
        packed = torch.from_numpy(memory[start : start - LINE]).view(shape)
        for panel, columns in enumerate(matrix.split(TILE, dim=2)):
            packed[:, panel, :, : columns.shape[2]] = columns
        return packed

    def unpack(self, packed: Tensor) -> Tensor:
        return torch.cat([*packed[:, :-1].unbind(1), packed[:, -1, :, : (self.outputs - 1) % TILE + 1]], dim=2)

    def product(self, inputs: Tensor, mask: WeightMask | None = None, *, bias: bool = True) -> Tensor:
        if inputs.shape[2] != self.inputs:
            raise ValueError(f"A layer of {self.inputs} inputs was given a tensor shaped {tuple(inputs.shape)}")
        outputs = torch.empty(self.trials, inputs.shape[1], self.outputs)
        weights = self.weights
        if self.precision != "float32":
            weights = torch.cat([rounded(weights[:, :, :-1], self.precision), weights[:, :, -1:]], dim=2)
        launch(product, self._work(inputs), self._factor(inputs), weights.numpy(), _masks(mask), bias, outputs.numpy())
        return outputs

    def backward(
        self,
        inputs: Tensor,
        gradient: Tensor,
        update: Update,
        need: Need,
        mask: WeightMask | None = None,
        squares: Self | None = None,
    ) -> Tensor | None:
        if need and self.precision != "float32":
            coarse = self.with_weights(rounded(self.weights, self.precision), "float32")
            result = coarse.leave_gradient(inputs, rounded(gradient, self.precision), need, mask)
            self.backward(inputs, gradient, update, Need.NOWHERE, mask, squares)
            return result
        result = torch.empty(self.trials, inputs.shape[1] if need else 0, self.inputs)
        if squares is not None:
            squares.weights[:, :, -1] = 0
        launch(
            backward_kernel(update.rule),
            self._work(inputs),
            self._factor(inputs),
            self._factor(gradient),
            self.weights.numpy(),
            tuple(moment.numpy() for moment in self.moments),
            None if squares is None else squares.weights.numpy(),
            _floats(update.numbers),
            _masks(mask),
            int(need),
            result.numpy(),
        )
        return result if need else None

    def limit(self, max_norm: Tensor) -> None:
        launch(limit_norms, 20 * self.inputs * self.outputs, self.weights.numpy(), _floats(max_norm))

    def _factor(self, values: Tensor) -> Floats:
        return _floats(rounded(values, self.precision))

    def _work(self, inputs: Tensor) -> int:
        """Even one example costs a pass over the weights, which is worth some twenty."""
        return (inputs.shape[1] + 20) * self.inputs * self.outputs


def uniform(stream: Stream, rows: int, columns: int) -> Tensor:
    result = torch.empty(len(stream.keys), rows, columns)
    draws.fill_uniform(_keys(stream), stream.number, result.numpy())
    return result


def drop(values: Tensor, rate: Tensor, stream: Stream) -> Tensor:
    result = torch.empty(rate.shape[0], values.shape[1], values.shape[2])
    draws.fill_dropped(_floats(values), _floats(rate), _keys(stream), stream.number, result.numpy())
    return result


KERNELS = Kernels("cpu", PanelLinear, uniform, drop)
