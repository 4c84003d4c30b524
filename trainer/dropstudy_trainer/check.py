"""Before a worker trusts its fast kernels, it checks a few training steps against the plain ones."""

from functools import cache

import numpy as np
import torch

from dropstudy_trainer.initial import initial_state
from dropstudy_trainer.kernels import kernels_for, plain
from dropstudy_trainer.kernels.interface import Kernels, Stream
from dropstudy_trainer.network import Network, State
from dropstudy_trainer.replay import stepper
from dropstudy_trainer.site import Moment
from dropstudy_trainer.spec import Levels, TrialSpec
from dropstudy_trainer.streams import child_keys, root_keys

WIDTHS = (150, 130, 70, 10)
BATCH = 20
STEPS = 5
"""Enough that a GPU replays its recorded step."""
TOLERANCE = {"float32": 0.01, "tf32": 0.2, "bfloat16": 0.3}
"""Of the change in each tensor. Rounding can switch a unit on or off; a wrong kernel is off by about 1."""


class KernelError(RuntimeError):
    """The fast kernels compute something else than the plain ones on this machine."""


def check_kernels(spec: TrialSpec, device: torch.device) -> None:
    """Once in a process for each kind of step. It also compiles the kernels, so that no trial's time includes that."""
    training = {name: getattr(spec.training, name) for name in ("optimizer", "precision")}
    small = {
        "architecture": spec.architecture.model_copy(update={"hidden": WIDTHS[1:-1], "init": "he"}),
        "training": type(spec.training)(**training, max_norm=spec.training.max_norm and 1.0),
        "noise": Levels(input=0.2, layers=(0.5, 0.3)),
    }
    _check(spec.model_copy(update=small | {"seed": 0}), device)


@cache
def _check(spec: TrialSpec, device: torch.device) -> None:
    kernels, cpu = kernels_for(device), torch.device("cpu")
    keys = torch.from_numpy(root_keys(range(2)))
    start = initial_state(spec.architecture, WIDTHS, keys, plain.KERNELS)
    # From zero moments, Adam would magnify the rounding of gradients that should be zero.
    start |= {f"{name}.moment.1": torch.full_like(tensor, 1e-2) for name, tensor in start.items()}
    fast, slow = _train(spec, start, kernels, device), _train(spec, start, plain.KERNELS, cpu)
    for name, expected in slow.items():
        error = float((fast[name].cpu() - expected).norm() / (expected - start[name]).norm())
        if not error < TOLERANCE[spec.training.precision]:
            raise KernelError(
                f"The {kernels.name} kernels disagree with plain PyTorch on this machine: after {STEPS} steps of"
                f" {spec.scheme.name}, the change in {name} is off by {error:.1%}. Nothing was trained with them."
            )


def _train(spec: TrialSpec, start: State, kernels: Kernels, device: torch.device) -> State:
    network = Network([spec] * 2, {name: each.to(device) for name, each in start.items()}, kernels, trainable=True)
    step, numbers = stepper(network, device), torch.tensor([[0.01, 0.9, 0.01, 1.0]] * 2, device=device)
    labels, progress = torch.arange(2 * BATCH, device=device).view(2, -1) % WIDTHS[-1], numbers[:, :1, None].clone()
    for keys in torch.from_numpy(child_keys(root_keys(range(2))[None], np.arange(STEPS)[:, None])).to(device):
        inputs = kernels.uniform(Stream(keys, 0), BATCH, WIDTHS[0])
        inputs[0] *= inputs[0] > 0.9  # One trial for the sparse path, and one for the dense.
        step(inputs, labels, Moment(keys, progress), numbers)
    return network.state()
