"""The linear layer and the random draws: the only parts of training that have more than one implementation."""

import torch

from dropstudy_trainer.kernels import plain
from dropstudy_trainer.kernels.interface import Kernels


def kernels_for(device: torch.device) -> Kernels:
    """The fastest kernels for a device."""
    if device.type == "cpu":
        from dropstudy_trainer.kernels.cpu.layer import KERNELS

        return KERNELS
    return plain.KERNELS
