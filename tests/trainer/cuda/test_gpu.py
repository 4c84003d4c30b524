"""What only a real GPU can show."""

import gc

import pytest
import torch

from dropstudy_trainer import data, loop
from dropstudy_trainer.kernels import kernels_for, plain
from dropstudy_trainer.kernels.interface import Need, Stream, Update, WeightMask
from dropstudy_trainer.optimizers import sgd
from dropstudy_trainer.schemes import BUILT_IN

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def train(spec, device, trials=2):
    return loop.train([spec.with_seed(seed) for seed in range(trials)], data.load(spec.dataset), device)


def reserved():
    gc.collect()
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()
    return torch.cuda.memory_reserved()


def test_the_fast_kernels_are_chosen(kernels, device):
    assert kernels_for(device) is kernels


@pytest.mark.parametrize("scheme", BUILT_IN)
def test_a_gpu_learns_as_a_cpu_does(make_spec, scheme):
    spec = make_spec(scheme, (70, 40), "tanh", epochs=4)
    for there, here in zip(train(spec, "cuda"), train(spec, "cpu"), strict=True):
        assert there.measures["curve.train_loss"] == pytest.approx(here.measures["curve.train_loss"], rel=0.01)


def test_float32_ignores_a_global_tf32_setting(make_spec):
    spec, matmul = make_spec(hidden=(256, 128), epochs=2), torch.backends.cuda.matmul
    expected = train(spec, "cuda")[0].measures["test_loss"]
    previous, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        assert train(spec, "cuda")[0].measures["test_loss"] == expected
    finally:
        matmul.fp32_precision = previous


def test_memory_returns_to_its_baseline(make_spec):
    spec = make_spec(hidden=(1000, 500), epochs=2)
    train(spec, "cuda")
    baseline = reserved()
    for _ in range(3):
        train(spec, "cuda", trials=8)
    assert reserved() <= baseline


def test_a_run_outlives_the_graphs_of_another(make_spec):
    spec = make_spec(hidden=(2000, 30), epochs=3)
    expected, run = train(spec, "cuda", trials=1)[0], loop.Run([spec], data.load(spec.dataset), "cuda")
    run.advance(0)
    train(spec, "cuda")
    reserved()
    assert run.advance(float("inf"))[0].measures["test_loss"] == expected.measures["test_loss"]


def test_a_stack_that_does_not_fit_raises_memory_error_and_a_smaller_one_trains(make_spec):
    spec = make_spec(hidden=(2000, 2000), epochs=1)
    torch.cuda.set_per_process_memory_fraction((reserved() + 2**30) / torch.cuda.mem_get_info()[1])
    try:
        with pytest.raises(MemoryError):
            train(spec, "cuda", trials=64)
        assert train(spec, "cuda")[0].status == "finished"
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("masked", [False, True])
def test_a_stack_of_more_than_2_to_the_31_weights(kernels, device, masked, precision):
    reserved()
    if torch.cuda.mem_get_info()[0] < 24 * 2**30:
        pytest.skip("needs 24 GiB")
    trials, keys = 130, torch.tensor([[3, 4]], device=device)
    weights, values = plain.uniform(Stream(keys, 0), 4096, 4096) - 0.5, plain.uniform(Stream(keys, 1), 3, 4095)
    layer = kernels.linear([weights.expand(trials, -1, -1)] * 2, precision)
    numbers = torch.full((trials, 4), 0.1, device=device)
    mask = WeightMask(Stream(keys.expand(trials, -1), 2), numbers[:, :1, None], True, True) if masked else None
    outputs = layer.product(values, mask)
    passed = layer.backward(values, outputs[:1], Update(sgd, numbers), Need.EVERYWHERE, mask)
    layer.limit(numbers[:, 0])
    for each in (outputs, passed, layer.weights, layer.moments[0]):
        torch.testing.assert_close(each[-1], each[0], rtol=1e-3, atol=1e-3)
