"""The CUDA kernels behind the network's interface."""

from typing import Self

import torch
from torch import Tensor

from dropstudy_trainer.kernels.cuda import draws, masks
from dropstudy_trainer.kernels.cuda.compiling import aligned
from dropstudy_trainer.kernels.cuda.factors import factor
from dropstudy_trainer.kernels.cuda.products import multiply
from dropstudy_trainer.kernels.cuda.update import limit_norms, update_weights
from dropstudy_trainer.kernels.interface import Kernels, Linear, Need, Update, WeightMask


class PaddedLinear(Linear):
    """Matrices are padded with zeros to an aligned height and width. Their gradient is zero, so zero they stay."""

    def pack(self, matrix: Tensor) -> Tensor:
        packed = matrix.new_zeros((self.trials, aligned(self.inputs + 1), aligned(self.outputs)), dtype=torch.float32)
        packed[:, : self.inputs + 1, : self.outputs] = matrix
        return packed

    def unpack(self, packed: Tensor) -> Tensor:
        return packed[:, : self.inputs + 1, : self.outputs].clone(memory_format=torch.contiguous_format)

    def product(self, inputs: Tensor, mask: WeightMask | None = None, *, bias: bool = True) -> Tensor:
        inputs = inputs.expand(self.trials, -1, self.inputs)
        if mask is not None:
            return masks.forward(inputs, self.weights, mask, self.precision, bias=bias)[
                ..., : self.outputs
            ].contiguous()
        values = factor(inputs, self.weights.shape[1], self.precision, narrow=True)
        outputs = multiply(values, self.weights, self.precision)[..., : self.outputs]
        return outputs + self.weights[:, self.inputs, None, : self.outputs] if bias else outputs.contiguous()

    def backward(
        self,
        inputs: Tensor,
        gradient: Tensor,
        update: Update,
        need: Need,
        mask: WeightMask | None = None,
        squares: Self | None = None,
    ) -> Tensor | None:
        (height, width), examples, precision = self.weights.shape[1:], gradient.shape[1], self.precision
        # Kernels index their arguments unchecked, and `expand` refuses a wrong shape.
        inputs, gradient = (
            inputs.expand(self.trials, examples, self.inputs),
            gradient.expand(self.trials, -1, self.outputs),
        )
        left = factor(inputs, height, precision, constant=1.0, narrow=mask is None)
        right = factor(gradient, width, precision, narrow=mask is None)
        result = None
        if need and mask is None:
            result = multiply(right, self.weights, precision, transposed=True)
        elif need and mask is not None:
            result = masks.backward(gradient, self.weights, mask, precision, self.inputs)
        state, of_squares = [self.weights, *self.moments], None if squares is None else squares.weights
        update_weights((left, right), state, of_squares, update, self.inputs, precision, mask)
        return None if result is None else result[..., : self.inputs].contiguous()

    def limit(self, max_norm: Tensor) -> None:
        limit_norms(self.weights, self.inputs, max_norm)


KERNELS = Kernels("cuda", PaddedLinear, draws.uniform, draws.drop)
