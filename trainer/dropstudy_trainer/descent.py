"""Projects dropout back into the input: finds x* whose clean activations imitate those of x under dropout."""

from collections.abc import Sequence

import torch
from torch import Tensor

from dropstudy_trainer.kernels.interface import Linear
from dropstudy_trainer.network import Network
from dropstudy_trainer.site import Chunk

BLOCK_ROWS = 250
"""On a CPU, examples descend this many at a time, which keeps their activations in the cache."""


def project(chunk: Chunk, goals: Sequence[Sequence[float]], steps: int, *, from_clean: bool) -> list[Tensor]:
    """One x* for each goal, which lists the weights of the hidden layers in the loss."""
    network = chunk.network
    masked, *targets = _under_dropout(chunk)
    start = chunk.inputs if from_clean else masked
    transposed = [_transposed(network, layer) for layer in network.layers[:-1]]
    rows = BLOCK_ROWS if start.device.type == "cpu" else start.shape[1]
    results, losses = [], []
    for weights in goals:
        blocks = zip(*(each.split(rows, dim=1) for each in (start, *targets)), strict=True)
        found = [_descend(_Loss(network, transposed, weights, aims), inputs, steps) for inputs, *aims in blocks]
        stars, first, last = (torch.cat(parts, dim=1) for parts in zip(*found, strict=True))
        results.append(stars)
        losses.append(torch.stack([last, first]).double().sum((2, 3)))
    final, initial = torch.stack(losses).sum(0)
    chunk.ratios["projection_residual"] = final, initial
    return results


def _under_dropout(chunk: Chunk) -> list[Tensor]:
    """The inputs, then each hidden layer's activations."""
    network, values, dropped = chunk.network, chunk.inputs, []
    for index, layer in enumerate(network.layers):
        site = chunk.site(index, values)
        dropped.append(network.kernels.drop(values, site.level, site.stream()))
        if not site.last:
            values = network.activation.apply(network.normalise(index, layer.product(dropped[-1])))
    return dropped


def _transposed(network: Network, layer: Linear) -> Linear:
    """The weights are frozen, so the way back is a forward product too, and skips the gradient's zeros."""
    matrix = layer.unpack(layer.weights)[:, :-1].mT
    return network.kernels.linear([torch.nn.functional.pad(matrix, (0, 0, 0, 1))], layer.precision)


class _Loss:
    """Each example's weighted sum, over layers, of the mean squared distance from its targets."""

    def __init__(
        self, network: Network, transposed: list[Linear], weights: Sequence[float], targets: list[Tensor]
    ) -> None:
        self.network, self._transposed, self._targets = network, transposed, targets
        depth = max(index for index, weight in enumerate(weights) if weight) + 1
        self._weights = [weights[index] / targets[index].shape[2] for index in range(depth)]
        self._layers: list[tuple[Tensor, Tensor]] = []

    def at(self, products: Tensor) -> Tensor:
        """The loss, given the first layer's products, which are overwritten."""
        network, values, total = self.network, products, torch.zeros_like(products[..., :1])
        self._layers = []
        for index, weight in enumerate(self._weights):
            values = network.layers[index].product(values) if index else values
            values = network.activation.apply(network.normalise(index, values))
            error = values - self._targets[index]
            total += weight * torch.linalg.vector_norm(error, dim=2, keepdim=True).square_()
            self._layers.append((values, error))
        return total

    def gradient(self, wanted: Tensor) -> Tensor:
        """With respect to the inputs, at the last point. Examples that are not wanted get zeros, which cost nothing."""
        above = None
        for index, (values, error) in reversed(list(enumerate(self._layers))):
            gradient = error.mul_(wanted * (2 * self._weights[index]))
            gradient = self.network.activation.backward(gradient if above is None else gradient.add_(above), values)
            if index in self.network.norms:
                gradient *= self.network.norms[index].fixed()[0]
            above = self._transposed[index].product(gradient, bias=False)
        assert above is not None
        return above


def _descend(loss: _Loss, start: Tensor, steps: int) -> tuple[Tensor, Tensor, Tensor]:
    """x*, and the losses at its start and end. A step that raises an example's loss is undone, and its size halved.

    The first layer is affine, so its products move along with x*, and a step that is tried again costs none.
    """
    first_layer, inputs = loss.network.layers[0], start.clone()
    products = first_layer.product(inputs)
    first = last = loss.at(products.clone())
    size, moved = torch.ones_like(first), torch.ones_like(first, dtype=torch.bool)
    gradient, direction = torch.zeros_like(inputs), torch.zeros_like(products)
    for _ in range(steps):
        if moved.device.type != "cpu" or moved.any():  # On a GPU, asking would stall every step.
            fresh = loss.gradient(moved.to(size.dtype))
            stayed = (~moved).to(size.dtype)
            direction = first_layer.product(fresh, bias=False).addcmul_(direction, stayed)
            gradient = fresh.addcmul_(gradient, stayed)
        tried = loss.at(torch.addcmul(products, size, direction, value=-1))
        moved = tried <= last
        inputs.addcmul_(size * moved, gradient, value=-1)
        products.addcmul_(size * moved, direction, value=-1)
        last, size = torch.where(moved, tried, last), torch.where(moved, size, size / 2)
    return inputs, first, last
