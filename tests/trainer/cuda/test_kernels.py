"""Each Triton kernel against the plain kernels in float64. `audited` makes the comparison at every call."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from dropstudy_trainer.kernels import plain
from dropstudy_trainer.kernels.audit import audited
from dropstudy_trainer.kernels.interface import Need, Stream, Update, WeightMask, rounded
from dropstudy_trainer.optimizers import OPTIMIZERS

# The interpreter warns of NaN even in the lanes that are masked off.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

PRECISIONS = ["float32", "tf32", "bfloat16"]
WORDS = st.integers(0, 2**32 - 1) | st.sampled_from([0, 2**31, 2**32 - 1])


class Case:
    """A layer of two trials, with arguments for it."""

    def __init__(self, kernels, device, examples, inputs, outputs, optimizer="sgd", precision="float32"):
        generator = torch.Generator().manual_seed(inputs)
        shapes = [(examples, inputs), (examples, outputs), *[(inputs + 1, outputs)] * 3]
        self.values, self.gradient, weights, *moments = (
            torch.randn(2, *shape, generator=generator).to(device) for shape in shapes
        )
        rule, count = OPTIMIZERS[optimizer]
        self.layer = audited(kernels).linear([weights, *(each.abs() + 0.1 for each in moments[:count])], precision)
        self.update = Update(rule, torch.tensor([[0.1, 0.9, 0.01, 1.5], [0.3, 0.5, 0.2, 3.0]], device=device))
        self.stream = Stream(torch.tensor([[1, 2**32 - 1], [2**31, 77]], device=device), 1025)

    def mask(self, per_example=True, bias=False, rates=(0.1, 0.8)):
        return WeightMask(self.stream, self.values.new_tensor(rates).view(2, 1, 1), per_example, bias)

    def step(self, mask=None, **options):
        outputs = self.layer.product(self.values, mask)
        assert outputs.is_contiguous()
        assert self.layer.backward(self.values, self.gradient, self.update, Need.EVERYWHERE, mask, **options).any()
        for packed in (self.layer.weights, *self.layer.moments):
            assert torch.equal(packed, self.layer.pack(self.layer.unpack(packed))), "the padding must stay zero"


@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=3), st.integers(0, 70_000), st.data())
def test_draws_and_dropout_match_bit_for_bit(kernels, device, keys, number, data):
    rows, columns = data.draw(st.integers(1, 18)), data.draw(st.integers(1, 260))
    stream, there = Stream(torch.tensor(keys), number), Stream(torch.tensor(keys, device=device), number)
    draws = plain.uniform(stream, rows, columns)
    assert torch.equal(kernels.uniform(there, rows, columns).cpu(), draws)
    values = draws[: data.draw(st.sampled_from([1, None]))].log()
    # A rate that equals a draw keeps it.
    for rate in (draws[:, :1, :1], draws[:, :, -1:], torch.zeros(len(keys), 1, 1)):
        dropped = kernels.drop(values.to(device), rate.to(device), there)
        assert torch.equal(dropped.cpu(), plain.drop(values, rate, stream))


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_step_across_several_tiles(kernels, device, precision, optimizer):
    sizes = (19, 130, 70) if optimizer == "sgd" else (131, 40, 9)
    Case(kernels, device, *sizes, optimizer, precision).step()


@pytest.mark.parametrize("sizes", [(1, 1, 1), (16, 15, 16), (2, 16, 17), (3, 5, 130)], ids=str)
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_sizes_at_the_edges_of_the_padding(kernels, device, sizes, precision):
    Case(kernels, device, *sizes, precision=precision).step()


@pytest.mark.parametrize(
    ("sizes", "per_example", "bias", "optimizer", "precision"),
    [
        ((66, 33, 5), True, False, "sgd", "float32"),
        ((5, 6, 66), True, True, "adam", "float32"),
        ((6, 16, 7), False, True, "sgd", "tf32"),
        ((3, 15, 16), False, False, "adam", "bfloat16"),
        ((1, 1, 9), True, True, "sgd", "float32"),
    ],
)
def test_dropconnect(kernels, device, sizes, per_example, bias, optimizer, precision):
    case = Case(kernels, device, *sizes, optimizer, precision)
    case.step(case.mask(per_example, bias))


def test_dropconnect_at_the_extreme_rates(kernels, device):
    case = Case(kernels, device, 4, 9, 8)
    mask = case.mask(rates=(0, 1 - 2**-24))
    outputs = case.layer.product(case.values, mask)
    torch.testing.assert_close(outputs[0], case.layer.product(case.values)[0])
    assert torch.equal(outputs[1], case.layer.unpack(case.layer.weights)[1, -1].expand(4, -1))
    case.step(mask)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_shared_and_strided_inputs_without_the_bias(kernels, device, precision):
    case = Case(kernels, device, 6, 9, 7, precision=precision)
    for mask in (None, case.mask(bias=True)):
        assert case.layer.product(case.values.mT.contiguous().mT[1:, ::2], mask, bias=False).shape == (2, 3, 7)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_the_gradient_through_squared_weights(kernels, device, precision):
    case = Case(kernels, device, 6, 9, 7, "adam", precision)
    squares = case.layer.with_weights(case.layer.weights.square())
    squares.leave_gradient(case.values.square(), case.gradient, Need.AT_NON_ZEROS)
    case.step(squares=squares)


@pytest.mark.parametrize("limits", [(8.4, torch.inf), (0.5, 100.0)])
def test_max_norm(kernels, device, limits):
    layer = Case(kernels, device, 1, 70, 40).layer
    before = layer.unpack(layer.weights)
    layer.limit(before.new_tensor(limits))
    after = layer.unpack(layer.weights)
    assert after[0, :-1].norm(dim=0).max().item() == pytest.approx(limits[0])
    assert torch.equal(after[1], before[1])


@pytest.mark.parametrize("precision", PRECISIONS)
def test_factors_are_rounded_as_the_cpu_emulates_and_keep_nan(kernels, device, precision):
    from dropstudy_trainer.kernels.cuda.factors import factor

    ties = [0x3F801000, 0x3F803000, 0x3F808000, 0x3F818000, 0x3F800FFF, -0x407FF000, 0x7F800000]
    values = torch.tensor([[[*ties, 0x7FFFFFFF]]], dtype=torch.int32).view(torch.float32)
    made = factor(values.to(device), 16, precision, constant=1.0).cpu()
    assert torch.equal(made[..., :7], rounded(values[..., :7], precision))
    assert made[0, 0, 7].isnan()
    assert made[0, 0, 8:].tolist() == [1] + [0] * 7


@pytest.mark.parametrize("masked", [False, True])
def test_a_diverged_trial_leaves_its_neighbour_alone(kernels, device, masked):
    results = []
    for poison in (1, torch.nan):
        case = Case(kernels, device, 5, 9, 7)
        layer = kernels.linear([case.layer.unpack(each) for each in (case.layer.weights, *case.layer.moments)])
        for tensor in (layer.weights, case.values, case.gradient):
            tensor[1] *= poison
        mask = case.mask() if masked else None
        outputs = layer.product(case.values, mask)
        passed = layer.backward(case.values, case.gradient, case.update, Need.EVERYWHERE, mask)
        results.append([outputs[0], passed[0], layer.weights[0]])
    assert all(map(torch.equal, *results))


def test_inputs_of_the_wrong_width_are_refused(kernels, device):
    layer = kernels.linear([torch.zeros(2, 10, 4, device=device)])
    with pytest.raises(RuntimeError, match="size"):
        layer.product(torch.zeros(2, 3, 8, device=device))


def test_offsets_past_32_bits(kernels, device):
    """Only the two trials' own pages are ever touched."""
    from dropstudy_trainer.kernels.cuda.factors import factor

    if device.type == "cuda" and torch.cuda.mem_get_info()[0] < 2**34:
        pytest.skip("needs 16 GiB")
    try:
        values = torch.empty(2**31 + 64, device=device).as_strided((3, 2, 4), (2**30, 4, 1))
    except RuntimeError:
        pytest.skip("cannot reserve 8 GiB of addresses")
    values.copy_(torch.arange(24).view(3, 2, 4))
    assert factor(values, 16, "float32")[..., :4].flatten().tolist() == list(range(24))
