"""Before a worker trusts its fast kernels and its replayed step, it checks them on a small network."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import torch
from torch import Tensor

from dropstudy_trainer.initial import initial_state
from dropstudy_trainer.kernels import kernels_for
from dropstudy_trainer.kernels.audit import KernelError, audited, compare
from dropstudy_trainer.kernels.interface import Kernels, Stream
from dropstudy_trainer.network import Network, State
from dropstudy_trainer.replay import Replayed, stepper
from dropstudy_trainer.schemes import BUILT_IN
from dropstudy_trainer.site import Moment
from dropstudy_trainer.spec import DatasetSpec, Levels, TrialSpec
from dropstudy_trainer.streams import child_keys, root_keys

__all__ = ["KernelError", "check_kernels"]

WIDTHS = (150, 130, 70, 10)
"""Each but the last spans more than one tile of the kernels, and ends inside one."""
BATCH = 20
REPLAYED_BATCHES = (BATCH, BATCH, 7, BATCH, 7)
REPLAY_TOLERANCE = 0.05
"""A replay runs the same kernels, and should be exact. A step lost or made twice is off by 0.2 or more."""


def check_kernels(spec: TrialSpec, device: torch.device, features: int | None = None) -> None:
    """Once in a process for each kind of step. It also compiles the kernels, so that no trial's time includes that.

    A plug-in scheme may count on the size of an image, so its network gets the data's number of `features`.
    """
    features = WIDTHS[0] if features is None or spec.scheme.name in BUILT_IN else features
    training = {name: getattr(spec.training, name) for name in ("optimizer", "precision")}
    small = {
        "dataset": DatasetSpec(name=""),
        "architecture": spec.architecture.model_copy(update={"hidden": WIDTHS[1:-1], "init": "he"}),
        "training": type(spec.training)(**training, max_norm=spec.training.max_norm and 1.4),
        "noise": Levels(input=0.2, layers=(0.5, 0.3)),
    }
    _check(spec.model_copy(update=small | {"seed": 0, "inference": (), "measures": ()}), device, features)


@cache
def _check(spec: TrialSpec, device: torch.device, features: int) -> None:
    kernels = kernels_for(device)
    try:
        start = _check_calls(spec, audited(kernels), device, features)
        _check_replay(spec, start, kernels, device, features)
    except KernelError as error:
        raise KernelError(
            f"The {kernels.name} kernels disagree with plain PyTorch on this machine: in a step of {spec.scheme.name},"
            f" {error}. Nothing was trained with them."
        ) from None


def _check_calls(spec: TrialSpec, kernels: Kernels, device: torch.device, features: int) -> State:
    """Make a step and score a batch. Returns the state that they started from."""
    keys = torch.from_numpy(root_keys(range(2))).to(device)
    start = initial_state(spec.architecture, (features, *WIDTHS[1:]), keys, kernels)
    # Zero moments would hide the momentum, and Adam would magnify the rounding of gradients that should be zero.
    start |= {
        f"{name}.moment.{k}": (tensor.abs() + 0.1) * size
        for name, tensor in start.items()
        for k, size in enumerate((1e-3, 1e-4))
    }
    network = Network([spec] * 2, start, kernels, trainable=True)
    arguments = next(_steps(kernels, device, features))
    network.step(*arguments)
    network.outputs(arguments[0][1:])
    return start


def _check_replay(spec: TrialSpec, start: State, kernels: Kernels, device: torch.device, features: int) -> None:
    # Should cuBLAS round otherwise in a graph, a smooth activation keeps the difference small.
    spec = spec.model_copy(update={"architecture": spec.architecture.model_copy(update={"activation": "tanh"})})
    replayed = Network([spec] * 2, start, kernels, trainable=True)
    if not isinstance(step := stepper(replayed, device), Replayed):
        return
    direct = Network([spec] * 2, start, kernels, trainable=True)
    for got, expected in [(step(*each), direct.step(*each)) for each in _steps(kernels, device, features)]:
        compare("the loss of a replayed step", got, expected, REPLAY_TOLERANCE)
    state = replayed.state()
    for name, expected in direct.state().items():
        compare(f"the change in {name} over replayed steps", state[name], expected, REPLAY_TOLERANCE, start[name])


def _steps(kernels: Kernels, device: torch.device, features: int) -> Iterator[tuple[Tensor, Tensor, Moment, Tensor]]:
    """Arguments that all differ from step to step, and between the two trials."""
    table = child_keys(root_keys(range(2))[None], np.arange(len(REPLAYED_BATCHES))[:, None])
    rates = torch.tensor([0.9, 0.0], device=device).view(2, 1, 1)  # One trial for the sparse path, one for the dense.
    numbers = torch.tensor([[0.002, 0.9, 0.01, 1.5], [0.003, 0.5, 0.02, 2.0]], device=device)
    for index, (keys, batch) in enumerate(zip(torch.from_numpy(table).to(device), REPLAYED_BATCHES, strict=True)):
        inputs = kernels.drop(kernels.uniform(Stream(keys, 0), batch, features), rates, Stream(keys, 1)) * (1 - rates)
        labels = (torch.arange(2 * batch, device=device).view(2, -1) + index) % WIDTHS[-1]
        scaled = torch.cat([numbers[:, :1] * (1 + index), numbers[:, 1:]], dim=1)
        yield inputs, labels, Moment(keys, (rates + index) / 8), scaled
