"""Batch normalisation for a stack, as `torch.nn.BatchNorm1d` does it for one network."""

from collections.abc import Callable

import torch
from torch import Tensor

from dropstudy_trainer.kernels.interface import Update

EPSILON = 1e-5
MOMENTUM = 0.1


class BatchNorm:
    def __init__(self, affine: list[Tensor], statistics: Tensor) -> None:
        """Tensors are shaped (trials, 2, units): scale and shift, then their moments; running mean and variance."""
        self.affine, *self.moments = (each.clone() for each in affine)
        self.statistics = statistics.clone()

    def fixed(self) -> tuple[Tensor, Tensor]:
        """The scale and shift that the layer comes to outside training."""
        scale = self.affine[:, :1] / (self.statistics[:, 1:] + EPSILON).sqrt()
        return scale, self.affine[:, 1:] - scale * self.statistics[:, :1]

    def train(self, values: Tensor, update: Update) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """The outputs, and a function that takes their gradient back and updates the scale and shift."""
        count, mean = values.shape[1], values.mean(1, keepdim=True)
        centred = values.sub_(mean)
        variance = centred.square().mean(1, keepdim=True)
        if count > 1:  # The last batch of an epoch may hold one example, which has no variance to learn from.
            batch = torch.cat([mean, variance * (count / (count - 1))], dim=1)
            self.statistics.mul_(1 - MOMENTUM).add_(batch.mul_(MOMENTUM))
        deviation = variance.add_(EPSILON).sqrt_()
        normal, (scale, shift) = centred.div_(deviation), self.affine.split(1, dim=1)

        def backward(gradient: Tensor) -> Tensor:
            of_scale, of_shift = (gradient * normal).sum(1, keepdim=True), gradient.sum(1, keepdim=True)
            result = gradient.sub_(normal.mul_(of_scale / count).add_(of_shift / count)).mul_(scale / deviation)
            update.apply(self.affine, torch.cat([of_scale, of_shift], dim=1), self.moments)
            return result

        return (normal * scale).add_(shift), backward
