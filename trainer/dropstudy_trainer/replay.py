"""How a training step is issued. A GPU records its launches once, as a CUDA graph, and then replays them."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor

from dropstudy_trainer.network import Network
from dropstudy_trainer.site import Moment

Step = Callable[[Tensor, Tensor, Moment, Tensor], Tensor]


def stepper(network: Network, device: torch.device) -> Step:
    return Replayed(network.step, device) if device.type == "cuda" else network.step


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    arguments: list[Tensor]
    """The graph reads these very tensors. The keys are among them, so each replay draws fresh noise."""
    losses: Tensor


class Replayed:
    """A step with one graph for each shape of batch. The graphs and their memory go when this does."""

    def __init__(self, step: Step, device: torch.device) -> None:
        self._step, self._stream = step, torch.cuda.Stream(device)
        # Graphs can share scratch memory, since they never overlap and their losses are copied out at once.
        self._pool = torch.cuda.graph_pool_handle()
        self._recordings: dict[torch.Size, _Recording] = {}

    def __call__(self, inputs: Tensor, labels: Tensor, moment: Moment, numbers: Tensor) -> Tensor:
        given = [inputs, labels, *moment, numbers]
        if (recording := self._recordings.get(inputs.shape)) is None:
            return self._first_step([each.clone(memory_format=torch.contiguous_format) for each in given])
        for argument, value in zip(recording.arguments, given, strict=True):
            argument.copy_(value)
        recording.graph.replay()
        return recording.losses.clone()

    def _first_step(self, arguments: list[Tensor]) -> Tensor:
        """Recording runs nothing, so the step is made directly first.

        That is also the warm-up: it compiles and loads the kernels, and gives this thread its cuBLAS handle.
        """
        inputs, labels, keys, progress, numbers = arguments
        losses, graph = self._step(inputs, labels, Moment(keys, progress), numbers), torch.cuda.CUDAGraph()
        with (
            torch.cuda.stream(self._stream),  # Selects the device, and restores the stream even if recording fails.
            _undisturbed(),
            torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"),
        ):
            recorded = self._step(inputs, labels, Moment(keys, progress), numbers)
        self._recordings[inputs.shape] = _Recording(graph, arguments, recorded)
        return losses


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Keeps a recording independent of other graphs.

    Destroying one would spoil a recording under way, so the garbage collector waits. And torch keeps a cuBLAS workspace
    for each stream, which it frees along with any graph of that stream. Dropping the workspaces before and after, as
    `torch.compile` does, puts this graph's in its own pool and leaves nothing that would keep the pool alive.
    """
    collecting = gc.isenabled()
    gc.disable()
    try:
        torch._C._cuda_clearCublasWorkspaces()
        yield
    finally:
        torch._C._cuda_clearCublasWorkspaces()
        if collecting:
            gc.enable()
