"""The parameters that training starts from."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch

from dropstudy_trainer.kernels.interface import Kernels, Stream
from dropstudy_trainer.network import State
from dropstudy_trainer.spec import Architecture


def initial_state(architecture: Architecture, widths: Sequence[int], keys: torch.Tensor, kernels: Kernels) -> State:
    """Weights are uniform within a bound. Biases are too under `torch`, and are otherwise zero."""
    state = {}
    for n, (inputs, outputs) in enumerate(pairwise(widths)):
        fan = {"torch": 6 * inputs, "he": inputs, "glorot": inputs + outputs}[architecture.init]
        matrix = kernels.uniform(Stream(keys, n), inputs + 1, outputs).mul_(2).sub_(1).mul_(math.sqrt(6 / fan))
        if architecture.init != "torch":
            matrix[:, -1] = 0
        state[f"linear.{n}"] = matrix
        if architecture.batch_norm and n < len(architecture.hidden):
            state[f"norm.{n}"] = matrix.new_tensor([[1], [0]]).repeat(len(keys), 1, outputs)
            state[f"statistics.{n}"] = 1 - state[f"norm.{n}"]
    return state
