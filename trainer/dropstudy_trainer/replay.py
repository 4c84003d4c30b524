"""How a training step is issued."""

from collections.abc import Callable

import torch
from torch import Tensor

from dropstudy_trainer.network import Network
from dropstudy_trainer.site import Moment

Step = Callable[[Tensor, Tensor, Moment, Tensor], Tensor]


def stepper(network: Network, device: torch.device) -> Step:
    return network.step
