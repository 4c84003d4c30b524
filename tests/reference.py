"""What the trainer should compute, written as plainly as possible: autograd and torch.optim, in float64."""

import torch
from torch.nn import functional

from dropstudy_trainer.initial import initial_state
from dropstudy_trainer.kernels import plain
from dropstudy_trainer.kernels.interface import WeightMask
from dropstudy_trainer.network import Network
from dropstudy_trainer.resolve import resolve
from dropstudy_trainer.schemes import DropWeights, JitterWeights
from dropstudy_trainer.site import Moment, Site
from dropstudy_trainer.streams import child_keys, root_keys

ACTIVATIONS = {
    "relu": torch.relu,
    "rectified_tanh": lambda values: values.tanh().relu(),
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
}


def trial(scheme="dropout", hidden=(70, 20), noise=(0.2, 0.4), seed=0, architecture=(), training=(), **more):
    """A small spec on digits."""
    definition = {
        "dataset": "digits",
        "architecture": {"hidden": list(hidden), **dict(architecture)},
        "scheme": scheme,
        "noise": {"input": noise[0], "layers" if isinstance(noise[1], list) else "hidden": noise[1]},
        "training": {"epochs": 4, "batch_size": 50, **dict(training)},
        "seed": seed,
    }
    return resolve(definition | more).spec


def start(specs, features, classes):
    widths = (features, *specs[0].architecture.hidden, classes)
    keys = torch.from_numpy(root_keys(spec.seed for spec in specs))
    return initial_state(specs[0].architecture, widths, keys, plain.KERNELS)


def moment(specs, step=0, progress=0.0):
    keys = child_keys(root_keys(spec.seed for spec in specs), step)
    return Moment(torch.from_numpy(keys), torch.full((len(specs), 1, 1), progress))


def results(outcome):
    """An outcome's measures, without those that describe how it was computed."""
    return {name: value for name, value in outcome.measures.items() if name not in ("train_seconds", "stack_size")}


class Reference:
    """One trial. It asks the scheme for the same noise as the trainer does, and applies it literally."""

    def __init__(self, spec, state, row=0):
        self.spec, state = spec, {name: tensor[row : row + 1] for name, tensor in state.items()}
        self.sites = Network([spec], state, plain.KERNELS)
        self.state = {name: tensor[0].double().clone() for name, tensor in state.items()}
        self.parameters = {name: each.requires_grad_() for name, each in self.state.items() if "statistics" not in name}
        training, values = spec.training, self.parameters.values()
        shared = {"lr": training.learning_rate, "weight_decay": training.weight_decay}
        if training.optimizer == "adam":
            self.optimizer = torch.optim.Adam(values, betas=(training.momentum, 0.999), **shared)
        else:
            self.optimizer = torch.optim.SGD(values, momentum=training.momentum, **shared)

    def outputs(self, values, at=None, training=False):
        scheme, outputs = self.spec.scheme, []
        for n in range(len(self.spec.architecture.hidden) + 1):
            site, matrix = Site(self.sites, at, n, values.detach()[None]), self.state[f"linear.{n}"]
            values = _perturbed(values, at and scheme.on_input(site), site)
            noise, inputs = at and scheme.on_weights(site), functional.pad(values, (0, 1), value=1)
            if isinstance(noise, DropWeights):
                mask = WeightMask(site.stream(), noise.rate, noise.per_example, noise.bias)
                kept = plain.weight_gains(mask, range(len(values)), len(matrix) - 1, matrix.shape[1])[0]
                values = torch.einsum("ij,ijk->ik", inputs, kept * matrix)
            elif isinstance(noise, JitterWeights):
                spread = (values**2 @ matrix[:-1] ** 2 + 1e-8).sqrt()
                values = inputs @ matrix + noise.std[0] * spread * site.normal(matrix.shape[1])[0]
            else:
                values = inputs @ matrix
            if f"norm.{n}" in self.state:
                statistics = (each.data for each in self.state[f"statistics.{n}"])
                values = functional.batch_norm(values, *statistics, *self.state[f"norm.{n}"], training=training)
            site.values = values.detach()[None]
            values = _perturbed(values, at and scheme.on_preactivation(site), site)
            outputs.append(values := values if site.last else ACTIVATIONS[self.spec.architecture.activation](values))
        return outputs

    def step(self, inputs, labels, at):
        self.optimizer.zero_grad()
        loss = functional.cross_entropy(self.outputs(inputs.double(), at, training=True)[-1], labels)
        loss.backward()
        self.optimizer.step()
        for name, matrix in self.parameters.items():
            if self.spec.training.max_norm and name.startswith("linear"):
                matrix.data[:-1] = matrix.data[:-1].renorm(2, 1, self.spec.training.max_norm)
        return loss.item()


def _perturbed(values, noise, site):
    if not noise:
        return values
    if noise.drop is not None:
        values = values * ((plain.uniform(site.stream(), *values.shape) >= noise.drop) / (1 - noise.drop.double()))[0]
    if noise.gain is not None:
        values = values * noise.gain[0]
    return values if noise.offset is None else values + noise.offset[0]
