"""A trained network in the terms of a plain `torch.nn.Sequential`, and back."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from dropstudy_trainer.network import State
from dropstudy_trainer.spec import ACTIVATION_MODULES, Architecture


def sequential_weights(state: State, trial: int, architecture: Architecture) -> dict[str, NDArray[Any]]:
    """The state dict of `Linear`, then `BatchNorm1d` if there is one, then the activation's modules, and so on."""
    weights = {}
    for name, module, first, last in _places(architecture):
        rows = state[name][trial].cpu().numpy()
        weights[f"{module}.{first}"] = (rows[:-1].T if name.startswith("linear") else rows[0]).copy()
        weights[f"{module}.{last}"] = rows[-1].copy()
        if name.startswith("statistics"):
            weights[f"{module}.num_batches_tracked"] = np.array(0)
    return weights


def state_of(weights: Mapping[str, NDArray[Any]], architecture: Architecture) -> State:
    """A stack of the one trial that `sequential_weights` described."""
    matrices = {
        name: np.vstack([weights[f"{module}.{first}"].T, weights[f"{module}.{last}"]])
        for name, module, first, last in _places(architecture)
    }
    return {name: torch.from_numpy(matrix)[None].contiguous() for name, matrix in matrices.items()}


def _places(architecture: Architecture) -> Iterator[tuple[str, int, str, str]]:
    """Each tensor of a state, its module, and the module's names for the tensor's first rows and for its last."""
    stride = 1 + architecture.batch_norm + len(ACTIVATION_MODULES[architecture.activation])
    for n in range(len(architecture.hidden) + 1):
        yield f"linear.{n}", n * stride, "weight", "bias"
        if architecture.batch_norm and n < len(architecture.hidden):
            yield f"norm.{n}", n * stride + 1, "weight", "bias"
            yield f"statistics.{n}", n * stride + 1, "running_mean", "running_var"
