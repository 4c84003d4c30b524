"""The linear layer and the random draws: the only parts of training that have more than one implementation."""

import torch

from dropstudy_trainer.kernels import plain
from dropstudy_trainer.kernels.interface import Kernels


def kernels_for(device: torch.device) -> Kernels:
    """The fastest kernels for a device."""
    if device.type == "cpu":
        from dropstudy_trainer.kernels.cpu.layer import KERNELS

        return KERNELS
    if device.type == "cuda":
        from dropstudy_trainer.kernels.cuda.device import best_kernels

        return best_kernels(device)
    return plain.KERNELS


def is_out_of_memory(error: BaseException | None) -> bool:
    """Only torch's allocator has an error class for it. The CUDA runtime, cuBLAS and Triton say so in words.

    An error that follows from it counts too, such as that of ending a graph's recording halfway.
    """
    if error is None:
        return False
    words = ("out of memory", "CUBLAS_STATUS_ALLOC_FAILED", "can't allocate memory", "not enough memory")
    said = isinstance(error, RuntimeError) and any(each in str(error) for each in words)
    return said or isinstance(error, torch.OutOfMemoryError) or is_out_of_memory(error.__context__)
