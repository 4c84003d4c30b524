"""Batched products at the precision that a trial asks for, whatever the process has been told elsewhere."""

import threading

import torch
from torch import Tensor

from dropstudy_trainer.kernels import plain

_setting = threading.Lock()


def multiply(left: Tensor, right: Tensor, *, tf32: bool = False) -> Tensor:
    """torch has one switch for the process, which a user's code or NVIDIA's containers may have set to TF32."""
    matmul = torch.backends.cuda.matmul
    with _setting:
        previous, matmul.fp32_precision = matmul.fp32_precision, "tf32" if tf32 else "ieee"
        try:
            return torch.bmm(left, right)
        finally:
            matmul.fp32_precision = previous


class _Linear(plain.DenseLinear):
    def multiply(self, left: Tensor, right: Tensor) -> Tensor:
        return multiply(self._rounded(left), self._rounded(right))


PLAIN = plain.KERNELS._replace(linear=_Linear)
"""The plain kernels, for a GPU that Triton cannot drive."""
