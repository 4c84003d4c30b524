"""What a GPU needs before Triton can drive it. Imports Triton only to find out."""

import warnings
from functools import cache

import torch

from dropstudy_trainer.kernels.cuda import cublas
from dropstudy_trainer.kernels.interface import Kernels

OLDEST_CAPABILITY = (8, 0)


@cache
def best_kernels(device: torch.device) -> Kernels:
    if obstacle := _obstacle(device):
        warnings.warn(f"Training on {device} with the slower plain kernels: {obstacle}", stacklevel=1)
        return cublas.PLAIN
    from dropstudy_trainer.kernels.cuda.layer import KERNELS

    return KERNELS


def _obstacle(device: torch.device) -> str | None:
    if torch.version.hip or torch.cuda.get_device_capability(device) < OLDEST_CAPABILITY:
        return "the fast ones need an NVIDIA GPU of compute capability 8.0 or more"
    try:
        import triton

        triton.runtime.driver.active.get_current_target()  # Builds Triton's C module, if it is not cached.
    except Exception as error:
        return f"the fast ones need Triton, a C compiler and Python's headers ({type(error).__name__}: {error})"
    return None
