"""Each activation, with its gradient in terms of its output."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

_aten = torch.ops.aten


class Activation(NamedTuple):
    apply: Callable[[Tensor], Tensor]
    """Works in place."""
    backward: Callable[[Tensor, Tensor], Tensor]
    """(gradient of the outputs, outputs) -> gradient of the inputs."""


def _relu_backward(gradient: Tensor, outputs: Tensor) -> Tensor:
    result: Tensor = _aten.threshold_backward.grad_input(gradient, outputs, 0, grad_input=gradient)
    return result


ACTIVATIONS = {
    "relu": Activation(torch.relu_, _relu_backward),
    "rectified_tanh": Activation(
        lambda values: values.tanh_().relu_(),
        lambda gradient, outputs: _relu_backward(_aten.tanh_backward.default(gradient, outputs), outputs),
    ),
    "tanh": Activation(torch.tanh_, _aten.tanh_backward.default),
    # torch's own sigmoid rounds the last few elements of a tensor differently, which would tie a trial to its stack.
    "sigmoid": Activation(lambda values: values.neg_().exp_().add_(1).reciprocal_(), _aten.sigmoid_backward.default),
}
