"""Runs a kernel on several threads. Kernels split their work so that the number of threads changes no result."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

import torch

WORK_PER_THREAD = 20_000_000
"""Dense multiply-adds below which waking a thread costs more than it saves."""

_pool: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("pool", default=None)


@contextmanager
def cpu_threads(count: int) -> Iterator[None]:
    """Compute on this many threads, with denormals flushed: decaying momentum makes them, and they are very slow."""
    previous = torch.get_num_threads()
    torch.set_num_threads(1)  # The order of torch's own sums depends on its thread count.
    torch.set_flush_denormal(True)
    with ThreadPoolExecutor(max(1, count - 1), initializer=torch.set_flush_denormal, initargs=(True,)) as pool:
        token = _pool.set((pool, count))
        try:
            yield
        finally:
            _pool.reset(token)
            torch.set_flush_denormal(False)
            torch.set_num_threads(previous)


def launch(kernel: Callable[..., None], work: int, *arguments: object) -> None:
    """Call `kernel(*arguments, thread, threads)` once on each thread that the work justifies."""
    pool = _pool.get()
    if pool is None or (threads := min(pool[1], work // WORK_PER_THREAD)) < 2:
        return kernel(*arguments, 0, 1)
    others = [pool[0].submit(kernel, *arguments, thread, threads) for thread in range(1, threads)]
    kernel(*arguments, 0, threads)
    for other in others:
        other.result()
