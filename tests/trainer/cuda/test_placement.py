"""Whole runs on a pretended GPU, which refuses what a real one would: tensors of two devices in one operation."""

from collections import Counter

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from dropstudy_trainer import data, loop
from dropstudy_trainer.spec import Inference

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="a real GPU shows this in the other tests")

CPU, GPU = torch.device("cpu"), torch.device("cuda")
READS = {"item", "tolist", "nonzero", "__bool__", "__int__", "__float__", "__index__"}


def on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


class PretendedGPU(TorchFunctionMode):
    """Everything is computed on the CPU, but each storage remembers where it is meant to be."""

    def __init__(self):
        super().__init__()
        self.waits = Counter()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        if function == torch.Tensor.device.__get__:
            return GPU if on_gpu(args[0]) else CPU
        leaves = tree_leaves((args, kwargs))
        tensors = [each for each in leaves if torch.is_tensor(each)]
        there, named = any(map(on_gpu, tensors)), [each for each in leaves if isinstance(each, torch.device)]
        target = named[0] == GPU if named else there and name != "cpu" and kwargs.get("device") != "cpu"
        if name in ("to", "cpu") and target != there:
            self.waits[name] += 1
            args = (args[0].clone(), *args[1:])
        elif there:
            self.waits.update({name} & READS)
            assert name not in ("numpy", "__array__"), "NumPy cannot read a GPU's memory"
            strict = tensors[:1] if name in ("__getitem__", "__setitem__") else tensors
            assert name == "copy_" or all(on_gpu(each) or not each.dim() for each in strict), f"{name} mixes devices"
        args, kwargs = tree_map_only(torch.device, lambda _: CPU, (args, kwargs))
        result = function(*args, **kwargs)
        for each in tree_leaves(result) if target and name != "copy_" else ():
            if torch.is_tensor(each):
                each.untyped_storage().on_gpu = True
        return result


@pytest.fixture
def gpu(graphs, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "pretended")
    with PretendedGPU() as mode:
        yield mode


def test_the_pretence_refuses_what_a_gpu_would(gpu):
    with pytest.raises(AssertionError, match="mixes devices"):
        torch.ones(2).to(GPU)[:1].exp() + torch.ones(2)
    with pytest.raises(AssertionError, match="NumPy"):
        torch.ones(2, device=GPU).numpy()


@pytest.mark.parametrize("scheme", ["dropconnect", "pgn", {"name": "projection", "steps": 2}], ids=str)
def test_a_run_with_every_measure_and_a_pause(make_spec, gpu, scheme):
    spec = make_spec(scheme, (6, 5), batch_norm=True, epochs=2, batch_size=500, refit_epochs=1, max_norm=1)
    modes = tuple(Inference(name=name, samples=2) for name in ("binary", *spec.scheme.inference))
    spec = spec.model_copy(update={"inference": modes, "measures": ("responses",)})
    specs, dataset = [spec.with_seed(seed) for seed in range(3)], data.load(spec.dataset)
    run = loop.Run(specs, dataset, "cuda")
    while run.position < 3:
        run.advance(0)
    assert run.stop(0).status == "pruned"
    run = loop.Run(specs[1:], dataset, "cuda", checkpoints=[run.checkpoint(1), run.checkpoint(2)])
    run.drop(0)
    (outcome,) = run.advance(float("inf"))
    assert (outcome.status, outcome.measures["device"]) == ("finished", "pretended")


@pytest.mark.parametrize("scheme", ["annealed_dropout", "projection"])
def test_the_host_waits_for_the_gpu_a_few_times_an_epoch_and_not_at_each_step(make_spec, gpu, monkeypatch, scheme):
    monkeypatch.setattr(loop, "check_kernels", lambda *_: None)
    spec = make_spec(scheme, (6,), epochs=3, batch_size=40)
    run = loop.Run([spec], data.load(spec.dataset), "cuda")
    while run.epoch < 1:
        run.advance(0)
    gpu.waits.clear()
    while run.epoch < 2:
        run.advance(0)
    assert gpu.waits.total() < 20, gpu.waits  # The epoch has 27 steps, in two chunks.
