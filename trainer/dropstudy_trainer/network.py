"""A stack of multi-layer perceptrons, with their noise.

The gradient is taken by hand. Each stage of a training pass leaves a function that takes the gradient back through
it, and the linear layers update themselves as it passes. That spares autograd's overhead, which is most of a small
network's step, and no weight gradient is ever stored.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from dropstudy_trainer.activations import ACTIVATIONS
from dropstudy_trainer.batch_norm import BatchNorm
from dropstudy_trainer.kernels.interface import Kernels, Linear, Need, Update, WeightMask
from dropstudy_trainer.optimizers import OPTIMIZERS
from dropstudy_trainer.schemes import DropWeights, JitterWeights, Noise
from dropstudy_trainer.site import Moment, Site
from dropstudy_trainer.spec import TrialSpec

State = dict[str, Tensor]
"""Tensors whose first axis runs over trials. `linear.N` is a layer's matrix, `norm.N` and `statistics.N` belong to
its batch normalisation, and the optimiser's moments add `.moment.K` to their parameter's name."""

Tape = list[Callable[[Tensor], Any]]

VARIANCE_FLOOR = 1e-8
"""Keeps the gradient of a square root finite where every input of a layer is zero."""


class Network:
    def __init__(self, specs: Sequence[TrialSpec], state: State, kernels: Kernels, *, trainable: bool = False) -> None:
        """Copies `state`. A trainable network's moments start at zero unless the state has them."""
        spec, like = specs[0], state["linear.0"]
        self.kernels, self.scheme, self.depth = kernels, spec.scheme, len(spec.architecture.hidden)
        self.activation, self.rectified = ACTIVATIONS[spec.architecture.activation], spec.architecture.rectified
        self.optimizer, self.precision = OPTIMIZERS[spec.training.optimizer], spec.training.precision
        # A rate just below 1 would round up to it in float32.
        highest = 1 - 2**-24 if spec.scheme.levels_are_rates else None
        levels = like.new_tensor([(*each.levels, 0.0) for each in specs]).clamp(0, highest)
        self.levels = levels.T[:, :, None, None].contiguous().unbind()
        limits = [each.training.max_norm for each in specs]
        self._max_norm = like.new_tensor([limit or torch.inf for limit in limits]) if any(limits) else None

        def with_moments(name: str) -> list[Tensor]:
            names = [f"{name}.moment.{k}" for k in range(self.optimizer.moments if trainable else 0)]
            return [state[name], *(state.get(each, like.new_zeros(()).expand_as(state[name])) for each in names)]

        self.layers = [kernels.linear(with_moments(f"linear.{n}"), self.precision) for n in range(self.depth + 1)]
        self.norms = {
            n: BatchNorm(with_moments(f"norm.{n}"), state[f"statistics.{n}"])
            for n in range(self.depth if spec.architecture.batch_norm else 0)
        }

    def state(self, *, moments: bool = False) -> State:
        """A copy of the parameters."""
        parameters: dict[str, tuple[Callable[[Tensor], Tensor], Tensor, list[Tensor]]]
        parameters = {f"linear.{n}": (each.unpack, each.weights, each.moments) for n, each in enumerate(self.layers)}
        parameters |= {f"norm.{n}": (Tensor.clone, each.affine, each.moments) for n, each in self.norms.items()}
        state = {f"statistics.{n}": each.statistics.clone() for n, each in self.norms.items()}
        for name, (read, parameter, its_moments) in parameters.items():
            state[name] = read(parameter)
            state |= {f"{name}.moment.{k}": read(each) for k, each in enumerate(its_moments) if moments}
        return state

    def step(self, inputs: Tensor, labels: Tensor, moment: Moment, numbers: Tensor) -> Tensor:
        """Train on a batch, shaped (trials, examples, features). Returns each example's loss before the update."""
        tape: Tape = []
        logits = self._pass(inputs, moment, tape, Update(self.optimizer.rule, numbers))[-1]
        log_odds, labels = logits.log_softmax(2), labels.unsqueeze(2)
        losses = log_odds.gather(2, labels).neg_()
        gradient = log_odds.exp_().scatter_add_(2, labels, torch.full_like(losses, -1)).div_(labels.shape[1])
        for backward in reversed(tape):
            gradient = backward(gradient)
        if self._max_norm is not None:
            for layer in self.layers:
                layer.limit(self._max_norm)
        return losses

    def outputs(self, inputs: Tensor, moment: Moment | None = None) -> list[Tensor]:
        """Each hidden layer's activations, then the logits. They are free of noise unless a moment is given."""
        return self._pass(inputs, moment, [], None)

    def normalise(self, index: int, values: Tensor) -> Tensor:
        """Apply a layer's batch normalisation, if it has one, as outside training and in place."""
        if index in self.norms:
            scale, shift = self.norms[index].fixed()
            values.mul_(scale).add_(shift)
        return values

    def _pass(self, values: Tensor, moment: Moment | None, tape: Tape, update: Update | None) -> list[Tensor]:
        outputs = []
        for index, layer in enumerate(self.layers):
            site, on_weights = None, None
            need = Need.NOWHERE if index == 0 else Need.AT_NON_ZEROS if self.rectified else Need.EVERYWHERE
            if moment is not None:
                site = Site(self, moment, index, values)
                if noise := self.scheme.on_input(site):
                    values = site.values = self._perturb(noise, site, tape if need else [])
                    need = Need.EVERYWHERE if need and noise.offset is not None else need
                on_weights = self.scheme.on_weights(site)
            if site and isinstance(on_weights, JitterWeights):
                values = _jittered(layer, site, on_weights, tape, update, need)
            else:
                mask = _weight_mask(on_weights, site) if site and isinstance(on_weights, DropWeights) else None
                if update is not None:
                    tape.append(partial(layer.backward, values, update=update, need=need, mask=mask))
                values = layer.product(values, mask)
            if index in self.norms and update is not None:
                values, backward = self.norms[index].train(values, update)
                tape.append(backward)
            else:
                values = self.normalise(index, values)
            if site:
                site.values = values
                if noise := self.scheme.on_preactivation(site):
                    values = self._perturb(noise, site, tape)
            if index < self.depth:
                values = self.activation.apply(values)
                tape.append(partial(_through, self.activation.backward, values))
            outputs.append(values)
        return outputs

    def _perturb(self, noise: Noise, site: Site, tape: Tape) -> Tensor:
        values = site.values
        if noise.drop is not None:
            rate, stream = _rates(noise.drop, site, per_example=True), site.stream()
            values = self.kernels.drop(values, rate, stream)
            tape.append(lambda gradient: self.kernels.drop(gradient, rate, stream))
        if noise.gain is not None:
            values = values * noise.gain
            tape.append(partial(Tensor.mul_, other=noise.gain))
        return values if noise.offset is None else values + noise.offset


def _through(backward: Callable[[Tensor, Tensor], Tensor], outputs: Tensor, gradient: Tensor) -> Tensor:
    return backward(gradient, outputs)


def _rates(rate: Tensor, site: Site, *, per_example: bool) -> Tensor:
    """Kernels index their arguments unchecked, so what a scheme returns is checked here."""
    trials = site.level.shape[0]
    if rate.shape != (trials, 1, 1) and not (per_example and rate.shape == (trials, site.values.shape[1], 1)):
        allowed = "(trials, 1, 1)" + (" or (trials, examples, 1)" if per_example else "")
        raise ValueError(f"{site.network.scheme.name} gave rates shaped {tuple(rate.shape)}, not {allowed}")
    return rate


def _weight_mask(noise: DropWeights, site: Site) -> WeightMask:
    return WeightMask(site.stream(), _rates(noise.rate, site, per_example=False), noise.per_example, noise.bias)


def _jittered(layer: Linear, site: Site, noise: JitterWeights, tape: Tape, update: Update | None, need: Need) -> Tensor:
    """A sum of independently jittered terms is one Gaussian, so the weights' own draws are never made."""
    inputs, squares = site.values, layer.with_weights(layer.weights.square())
    energy = inputs.square()
    deviation = squares.product(energy, bias=False).add_(VARIANCE_FLOOR).sqrt_()
    draws = site.normal(layer.outputs).mul_(noise.std)

    def backward(gradient: Tensor) -> Tensor | None:
        assert update is not None
        of_energy = squares.leave_gradient(energy, (gradient * draws).div_(deviation).mul_(0.5), need)
        of_inputs = layer.backward(inputs, gradient, update, need, squares=squares)
        return None if of_inputs is None or of_energy is None else of_inputs.add_(of_energy.mul_(inputs).mul_(2))

    tape.append(backward)
    return layer.product(inputs).add_(deviation * draws)
