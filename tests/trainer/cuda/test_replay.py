"""A replayed step trains exactly as a direct one."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from dropstudy_trainer import data, loop, stack
from dropstudy_trainer.initial import initial_state
from dropstudy_trainer.kernels import is_out_of_memory
from dropstudy_trainer.kernels.cuda.cublas import PLAIN
from dropstudy_trainer.network import Network
from dropstudy_trainer.replay import Replayed
from dropstudy_trainer.schemes import BUILT_IN
from dropstudy_trainer.site import Moment

pytestmark = pytest.mark.usefixtures("graphs")


@pytest.fixture
def network(make_spec, device):
    spec = make_spec()
    state = initial_state(spec.architecture, (5, 12, 9, 3), torch.tensor([[1, 2]], device=device), PLAIN)
    return Network([spec], state, PLAIN, trainable=True)


def frozen_step(device, key, examples=4):
    """A step that changes no weight."""
    moment = Moment(torch.tensor([[key, 0]], device=device), torch.zeros(1, 1, 1, device=device))
    labels = torch.zeros(1, examples, dtype=torch.int64, device=device)
    return torch.ones(1, examples, 5, device=device), labels, moment, torch.zeros(1, 4, device=device)


def train(spec, device):
    outcomes = loop.train([spec, spec.with_seed(1)], data.load(spec.dataset), str(device))
    return [({k: v for k, v in each.measures.items() if k != "train_seconds"}, each.weights) for each in outcomes]


@pytest.mark.parametrize("scheme", [*BUILT_IN, {"name": "projection", "per_layer": True, "steps": 2}], ids=str)
def test_whole_runs_match(make_spec, device, monkeypatch, scheme):
    """With a short last batch, a refit that rebuilds the network, and on a worker's thread."""
    monkeypatch.setattr(loop, "check_kernels", lambda *_: None)
    spec = make_spec(scheme, batch_norm=True, epochs=2, batch_size=500, refit_epochs=1, max_norm=0.6, optimizer="adam")
    with ThreadPoolExecutor(1) as worker:
        replayed = worker.submit(train, spec, device).result()
    monkeypatch.setattr(stack, "stepper", lambda network, device: network.step)
    for (measures, weights), (expected, expected_weights) in zip(replayed, train(spec, device), strict=True):
        assert measures == expected
        assert all((weights[name] == expected_weights[name]).all() for name in expected_weights)


def test_noise_is_fresh_and_earlier_losses_stay(network, device):
    step, keys = Replayed(network.step, device), (1, 2, 3, 2)
    losses = [step(*frozen_step(device, key)) for key in keys]
    assert all(map(torch.equal, losses, [network.step(*frozen_step(device, key)) for key in keys]))
    assert not torch.equal(losses[1], losses[2])


def test_python_runs_only_for_a_new_shape_and_the_arguments_are_left_alone(network, device):
    sizes = []

    def counted(inputs, *others):
        sizes.append(inputs.shape[1])
        return network.step(inputs, *others)

    step, first = Replayed(counted, device), frozen_step(device, 7)
    step(*first)
    for examples in (4, 3, 4, 3, 3):
        step(*frozen_step(device, 1, examples))
    assert sizes == [4, 4, 3, 3]
    assert first[2].keys.tolist() == [[7, 0]]


def test_graphs_go_with_their_stack_without_the_garbage_collector(make_spec, device):
    spec = make_spec(epochs=3, batch_size=1000)
    run = loop.Run([spec, spec.with_seed(1)], data.load(spec.dataset), str(device))
    gc.disable()
    try:
        for leave in (lambda: (run.drop(0), run.advance(0)), lambda: vars(run).clear()):
            run.advance(0), run.advance(0)
            held = [weakref.ref(recording.graph) for recording in run._stack._step._recordings.values()]
            leave()
            assert [each() for each in held] == [None, None]
    finally:
        gc.enable()


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
        torch.AcceleratorError("CUDA error: out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("Triton Error [CUDA]: out of memory"),
    ],
    ids=["allocator", "runtime", "cublas", "triton"],
)
def test_running_out_of_memory_while_recording(make_spec, device, monkeypatch, error):
    spec, calls, real = make_spec(epochs=1), [], Network.step
    run = loop.Run([spec], data.load(spec.dataset), str(device))

    def failing(*arguments):
        calls.append(real(*arguments))
        if len(calls) == 2:
            raise error
        return calls[-1]

    with monkeypatch.context() as patch:
        patch.setattr(run._stack._step, "_step", failing.__get__(run._stack.network))
        with pytest.raises(MemoryError, match="A stack of 1 does not fit"):
            run.advance(0)
    assert gc.isenabled()
    assert loop.train([spec], data.load(spec.dataset), str(device))[0].status == "finished"


def test_only_errors_that_come_of_memory_count_as_such():
    error = RuntimeError("CUDA error: operation failed due to a previous error during capture")
    assert not is_out_of_memory(error)
    error.__context__ = torch.OutOfMemoryError()
    assert is_out_of_memory(error)
    with pytest.raises(RuntimeError) as raised:
        torch.empty(2**60, dtype=torch.int8)
    assert is_out_of_memory(raised.value)
