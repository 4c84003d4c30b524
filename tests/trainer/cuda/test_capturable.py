"""Every scheme's step can be recorded. The meta device holds no values, so any wait for one raises an error."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from dropstudy_trainer.initial import initial_state
from dropstudy_trainer.kernels.cuda.cublas import PLAIN
from dropstudy_trainer.network import Network
from dropstudy_trainer.schemes import BUILT_IN
from dropstudy_trainer.site import Moment

META = torch.device("meta")
SETTINGS = [
    {"activation": "relu"},
    {"activation": "rectified_tanh", "batch_norm": True, "optimizer": "adam", "precision": "bfloat16"},
    {"activation": "sigmoid", "max_norm": 1, "precision": "tf32"},
]


class Trace(TorchDispatchMode):
    """Notes each operation and launch, and refuses any that involves the host's memory."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def note(self, function, *arguments):
        for tensor in filter(torch.is_tensor, tree_leaves(arguments)):
            # A number that fills a tensor is handed to the kernel, and not copied.
            assert tensor.is_meta or (not tensor.dim() and "fill_" in str(function)), f"{function} reads the host"
        self.calls.append((function, tree_map_only(torch.Tensor, lambda each: (each.shape, each.stride()), arguments)))

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.note(function, args, kwargs)
        return function(*args, **(kwargs or {}))


def traced_steps(spec, kernels, monkeypatch):
    trace, keys = Trace(), torch.zeros(2, 2, dtype=torch.int64, device=META)
    if kernels is not PLAIN:
        from dropstudy_trainer.kernels.cuda.draws import _fill_uniform

        monkeypatch.setattr(type(_fill_uniform), "run", lambda self, *a, **k: trace.note(self, a, k))
    state = initial_state(spec.architecture, (5, 12, 9, 3), keys, kernels)
    network = Network([spec] * 2, state, kernels, trainable=True)
    inputs, progress, numbers = (torch.zeros(2, *shape, device=META) for shape in ((4, 5), (1, 1), (4,)))
    labels = keys.new_zeros(2, 4)
    for _ in range(2):
        trace.calls = []
        with trace:
            network.step(inputs, labels, Moment(keys, progress), numbers)
        yield trace.calls


@pytest.mark.parametrize("scheme", BUILT_IN)
@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: settings["activation"])
def test_a_step_never_touches_the_host_and_repeats_itself(make_spec, kernels, monkeypatch, scheme, settings):
    first, second = traced_steps(make_spec(scheme, **settings), kernels, monkeypatch)
    assert first == second != []


@pytest.mark.parametrize("scheme", ["dropconnect", "pgn", "random_dropout"])
def test_so_does_a_step_without_triton(make_spec, monkeypatch, scheme):
    first, second = traced_steps(make_spec(scheme, **SETTINGS[2]), PLAIN, monkeypatch)
    assert first == second != []


@pytest.mark.parametrize("fault", [lambda site: site.level.max().item(), lambda site: site.level * torch.ones(1)])
def test_a_scheme_that_cannot_be_recorded_is_noticed(make_spec, monkeypatch, fault):
    spec = make_spec()
    monkeypatch.setattr(type(spec.scheme), "on_input", lambda self, site: fault(site))
    with pytest.raises((AssertionError, RuntimeError), match=r"meta tensors|reads the host"):
        list(traced_steps(spec, PLAIN, monkeypatch))
