"""Further ways to score a trained network. Each turns a block of inputs into logits."""

from collections.abc import Callable
from itertools import count

import torch
from torch import Tensor

from dropstudy_trainer.kernels.interface import Stream
from dropstudy_trainer.network import Network
from dropstudy_trainer.schemes import DropWeights
from dropstudy_trainer.site import Moment, Site, to_normal
from dropstudy_trainer.streams import Keys, Purpose, child_keys

Predictor = Callable[[Tensor], Tensor]

SAMPLED_ELEMENTS = 2**16
"""On a CPU, `sampling` works through this many pre-activations at a time, which stay in the cache for all draws."""


def binary(network: Network, keys: Keys, progress: Tensor, samples: int) -> Predictor:
    """Section 4.4 of Konda et al.: a hidden unit gives 1 if it is positive, and otherwise 0."""

    def predict(values: Tensor) -> Tensor:
        for index, layer in enumerate(network.layers[:-1]):
            values = network.normalise(index, layer.product(values)).gt_(0)
        return network.layers[-1].product(values)

    return predict


def sampling(network: Network, keys: Keys, progress: Tensor, samples: int) -> Predictor:
    """Wan et al.: a masked layer passes on its mean activation over Gaussians with the mask's mean and variance.

    Each unit has its own standard draws, which all examples share: a prediction then depends on no other example.
    """
    moment = Moment(torch.from_numpy(child_keys(keys, Purpose.SAMPLING)).to(progress.device), progress)

    def predict(inputs: Tensor) -> Tensor:
        for index, layer in enumerate(network.layers[:-1]):
            mean = network.normalise(index, layer.product(inputs))
            mask = network.scheme.on_weights(Site(network, moment, index, inputs))
            if not isinstance(mask, DropWeights):
                inputs = network.activation.apply(mean)
                continue
            energy = layer.with_weights(layer.weights.square()).product(inputs.square(), bias=mask.bias)
            deviation = energy.mul_(mask.rate / (1 - mask.rate)).sqrt_()
            if index in network.norms:
                deviation *= network.norms[index].fixed()[0]
            draws = to_normal(network.kernels.uniform(Stream(moment.keys, index), samples, layer.outputs))
            inputs = _mean_activation(network, mean, deviation, draws)
        return network.layers[-1].product(inputs)

    return predict


def _mean_activation(network: Network, mean: Tensor, deviation: Tensor, draws: Tensor) -> Tensor:
    total, each_draw = torch.zeros_like(mean), draws.split(1, dim=1)
    rows = max(1, SAMPLED_ELEMENTS // draws[:, 0].numel()) if mean.device.type == "cpu" else mean.shape[1]
    for sums, centre, width in zip(*(each.split(rows, dim=1) for each in (total, mean, deviation)), strict=True):
        values = torch.empty_like(sums)
        for draw in each_draw:
            sums += network.activation.apply(torch.mul(width, draw, out=values).add_(centre))
    return total.div_(len(each_draw))


def monte_carlo(network: Network, keys: Keys, progress: Tensor, samples: int) -> Predictor:
    """The mean of the class probabilities from several passes under the training noise."""
    blocks = count()

    def predict(inputs: Tensor) -> Tensor:
        passes = child_keys(keys[None], Purpose.MONTE_CARLO, next(blocks), torch.arange(samples)[:, None].numpy())
        total = inputs.new_zeros(())
        for pass_keys in torch.from_numpy(passes).to(inputs.device):
            total = total + network.outputs(inputs, Moment(pass_keys, progress))[-1].softmax(2)
        return (total / samples).log()

    return predict


MODES = {"binary": binary, "sampling": sampling, "monte_carlo": monte_carlo}
