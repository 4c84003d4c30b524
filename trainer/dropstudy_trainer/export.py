"""A trained network in the terms of a plain `torch.nn.Sequential`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dropstudy_trainer.activations import ACTIVATIONS
from dropstudy_trainer.network import State
from dropstudy_trainer.spec import Architecture


def sequential_weights(state: State, trial: int, architecture: Architecture) -> dict[str, NDArray[Any]]:
    """The state dict of `Linear`, then `BatchNorm1d` if there is one, then the activation's modules, and so on."""
    arrays = {name: tensor[trial].cpu().numpy() for name, tensor in state.items()}
    modules: list[dict[str, NDArray[Any]]] = []
    for n in range(len(architecture.hidden) + 1):
        if n:
            modules += [{} for _ in ACTIVATIONS[architecture.activation].modules]
        modules.append({"weight": arrays[f"linear.{n}"][:-1].T, "bias": arrays[f"linear.{n}"][-1]})
        if f"norm.{n}" in arrays:
            values = [*arrays[f"norm.{n}"], *arrays[f"statistics.{n}"], np.array(0)]
            names = ["weight", "bias", "running_mean", "running_var", "num_batches_tracked"]
            modules.append(dict(zip(names, values, strict=True)))
    return {f"{n}.{name}": array.copy() for n, module in enumerate(modules) for name, array in module.items()}
