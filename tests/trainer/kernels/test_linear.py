"""Each implementation of the linear layer against autograd in float64."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from dropstudy_trainer.kernels import plain
from dropstudy_trainer.kernels.cpu import threads
from dropstudy_trainer.kernels.cpu.layer import PanelLinear
from dropstudy_trainer.kernels.interface import Need, Stream, Update, WeightMask, rounded
from dropstudy_trainer.optimizers import sgd
from dropstudy_trainer.streams import root_keys

TRIALS = 2
KEYS = torch.from_numpy(root_keys(range(TRIALS)))
NUMBERS = torch.tensor([[0.1, 0.9, 0.01, 1.0], [0.3, 0.0, 0.0, 1.0]])
WIDTHS = st.integers(1, 300) | st.sampled_from([15, 16, 17, 47, 48, 63, 64, 65, 96, 128, 256, 257])
MASKS = st.none() | st.builds(
    WeightMask,
    st.just(Stream(KEYS, 3)),
    st.sampled_from([[0.1, 0.8], [0.0, 0.5]]).map(lambda rates: torch.tensor(rates).view(-1, 1, 1)),
    st.booleans(),
    st.booleans(),
)


def operands(examples, inputs, outputs, density, seed=0):
    generator = torch.Generator().manual_seed(seed)
    shapes = [(examples, inputs), (examples, outputs), (inputs + 1, outputs), (inputs + 1, outputs)]
    batch, *others = (torch.randn(TRIALS, *shape, generator=generator) for shape in shapes)
    return batch * (torch.rand(batch.shape, generator=generator) < density), *others


def assert_close(actual, expected):
    torch.testing.assert_close(actual.double(), expected.detach(), rtol=1e-4, atol=2e-4)


@settings(max_examples=120, deadline=None, derandomize=True)
@given(st.integers(1, 40), WIDTHS, WIDTHS, st.sampled_from([0, 0.02, 0.2, 0.6, 1]), st.sampled_from(Need), MASKS)
def test_outputs_gradients_and_update_match_autograd(kernels, examples, inputs, outputs, density, need, mask):
    batch, gradient, matrix, velocity = operands(examples, inputs, outputs, density)
    x, w = batch.double().requires_grad_(), matrix.double().requires_grad_()
    gains = torch.ones(1, 1, 1, 1) if mask is None else plain.weight_gains(mask, range(examples), inputs, outputs)
    expected = (torch.nn.functional.pad(x, (0, 1), value=1)[..., None] * gains * w[:, None]).sum(2)
    expected.backward(gradient.double())
    rate, momentum, decay, _ = NUMBERS.double().T[..., None, None]
    new_velocity = momentum * velocity + w.grad + decay * w

    layer = kernels.linear([matrix, velocity])
    assert_close(layer.product(batch, mask), expected)
    assert torch.equal(layer.unpack(layer.weights), matrix), "a forward pass changes no parameter"
    of_inputs = layer.backward(batch, gradient, Update(sgd, NUMBERS), need, mask)
    if need:
        wanted = (batch != 0) | (need == Need.EVERYWHERE)
        assert_close(of_inputs * wanted, x.grad * wanted)
    assert_close(layer.unpack(layer.moments[0]), new_velocity)
    assert_close(layer.unpack(layer.weights), w - rate * new_velocity)


def test_trials_can_share_their_inputs(kernels):
    batch, _, matrix, _ = operands(7, 100, 70, 0.1)
    expected = batch[:1].double() @ matrix[:, :-1].double()
    assert_close(kernels.linear([matrix]).product(batch[:1], bias=False), expected)


def test_limit_shortens_only_the_long_columns(kernels):
    matrix = operands(1, 30, 70, 1)[2]
    layer = kernels.linear([matrix])
    layer.limit(torch.tensor([5.5, torch.inf]))
    matrix[0, :-1] = matrix[0, :-1].renorm(2, 1, 5.5)
    assert_close(layer.unpack(layer.weights), matrix.double())


@pytest.mark.parametrize("precision", ["tf32", "bfloat16"])
def test_reduced_precision_rounds_only_the_factors(kernels, precision):
    batch, gradient, matrix, velocity = operands(9, 100, 70, 0.3)
    x, w, g = (rounded(each, precision).double() for each in (batch, matrix[:, :-1], gradient))
    layer = kernels.linear([matrix, velocity * 0], precision)
    assert_close(layer.product(batch), x @ w + matrix[:, -1:])
    assert_close(layer.backward(batch, gradient, Update(sgd, NUMBERS), Need.EVERYWHERE), g @ w.mT)
    assert_close(layer.unpack(layer.moments[0])[1, :-1], (x.mT @ g)[1])


def test_nan_is_not_taken_for_zero(kernels):
    batch, _, matrix, _ = operands(3, 200, 70, 0.05)
    batch[0, 1, 77] = torch.nan
    assert kernels.linear([matrix]).product(batch).isnan().all(2).tolist() == [[False, True, False], [False] * 3]


@pytest.mark.parametrize("density", [0.1, 1])
@pytest.mark.parametrize("inputs", [30, 128, 333])
def test_threads_change_no_bit(monkeypatch, density, inputs):
    monkeypatch.setattr(threads, "WORK_PER_THREAD", 1)
    batch, gradient, matrix, velocity = operands(23, inputs, 150, density)

    def computed(count):
        with threads.cpu_threads(count):
            layer = PanelLinear([matrix, velocity])
            of_inputs = layer.backward(batch, gradient, Update(sgd, NUMBERS), Need.AT_NON_ZEROS)
            layer.limit(torch.tensor([3.0, 9.0]))
            return [of_inputs, layer.weights, layer.product(batch)]

    assert all(map(torch.equal, computed(1), computed(3)))
