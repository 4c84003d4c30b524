"""These tests run on a GPU if there is one. Otherwise Triton's interpreter and a stand-in for graphs take its place."""

import os
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from dropstudy_trainer import check, loop, replay, stack
from dropstudy_trainer.kernels.cuda.cublas import PLAIN
from dropstudy_trainer.resolve import resolve

ON_GPU = torch.cuda.is_available()
if not ON_GPU:
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads this as it is imported.


@pytest.fixture(scope="session")
def device():
    return torch.device("cuda" if ON_GPU else "cpu")


@pytest.fixture(scope="session")
def kernels():
    """The CUDA kernels."""
    pytest.importorskip("triton", None if ON_GPU else "3.7")  # Older interpreters fail on NumPy 2.4.
    from dropstudy_trainer.kernels.cuda.layer import KERNELS

    with pytest.MonkeyPatch.context() as patch:
        if not ON_GPU:
            _complete_interpreter(patch)
        yield KERNELS


def _complete_interpreter(patch):
    """It has no bfloat16 arithmetic and no TF32: give it a GPU's."""
    import triton.language as tl
    from triton.runtime import interpreter

    builder = interpreter.InterpreterBuilder
    cast, dot = builder.cast_impl, builder.create_dot

    def cast_impl(self, source, target):
        if source.dtype.scalar == tl.float32 and target.scalar == tl.bfloat16:
            data = torch.tensor(source.data).bfloat16().view(torch.uint16).numpy()
        elif source.dtype.scalar == tl.bfloat16 and target.scalar == tl.float32:
            data = (source.data.astype(np.uint32) << 16).view(np.float32)
        else:
            return cast(self, source, target)
        return interpreter.TensorHandle(data, target.scalar)

    def create_dot(self, left, right, sums, precision, *others):
        factors = [cast_impl(self, each, tl.float32) for each in (left, right)]
        for each in factors if precision.name == "TF32" else ():
            each.data = (each.data.view(np.int32) & ~0x1FFF).view(np.float32)
        return dot(self, *factors, sums, precision, *others)

    patch.setattr(builder, "cast_impl", cast_impl)
    patch.setattr(builder, "create_dot", create_dot)
    # A call within a kernel would patch the language all over again, which is most of the interpreter's time.
    patch.setattr(interpreter.InterpretedFunction, "__call__", lambda self, *a, **k: self.rewrite()(*a, **k))


@pytest.fixture(scope="session")
def make_spec():
    def make(scheme="dropout", hidden=(12, 9), activation="relu", batch_norm=False, **training):
        architecture = {"hidden": list(hidden), "activation": activation, "batch_norm": batch_norm}
        fields = {"dataset": "digits", "scheme": scheme, "noise": {"input": 0.2, "hidden": 0.3}}
        return resolve(fields | {"architecture": architecture, "training": training}).spec

    return make


class StandInGraph(TorchDispatchMode):
    """As with a CUDA graph, recording changes no tensor and leaves results undefined, and a replay runs no Python: it
    repeats the recorded operations on the same memory, with the same numbers."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def capture_begin(self, pool, capture_error_mode, **_):
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs, schema = kwargs or {}, function._schema
        given = dict(zip((each.name for each in schema.arguments), args, strict=False)) | kwargs
        written = [given[each.name] for each in schema.arguments if each.alias_info and each.alias_info.is_write]
        if written:
            self.operations.append(lambda: function(*args, **kwargs))
            return written[0]
        result = function(*args, **kwargs)
        sources = {each.untyped_storage().data_ptr() for each in tree_leaves(given) if torch.is_tensor(each)}
        if tree_leaves(result)[0].untyped_storage().data_ptr() not in sources:
            result.fill_(torch.nan if result.is_floating_point() else 0)
            self.operations.append(lambda: result.copy_(function(*args, **kwargs)))
        return result

    def replay(self):
        with torch._C.DisableTorchFunction():
            for operation in self.operations:
                operation()


@pytest.fixture
def graphs(monkeypatch):
    """Stacks and the first-use check replay their steps, even on a CPU. Gives the class of the graphs."""
    check._check.cache_clear()
    if not ON_GPU:
        monkeypatch.setattr(check, "WIDTHS", (40, 30, 20, 10))
        for name, stand_in in {
            "CUDAGraph": StandInGraph,
            "Stream": lambda device=None: object(),
            "stream": lambda stream: nullcontext(),
            "graph_pool_handle": lambda: (0, 1),
            "synchronize": lambda: None,
        }.items():
            monkeypatch.setattr(torch.cuda, name, stand_in)
        for name in ("_cuda_clearCublasWorkspaces", "_host_emptyCache"):
            monkeypatch.setattr(torch._C, name, lambda: None, raising=False)
        for module in (stack, check):
            monkeypatch.setattr(module, "stepper", lambda network, device: replay.Replayed(network.step, device))
        for module in (loop, check):
            monkeypatch.setattr(module, "kernels_for", lambda device: PLAIN)
    yield torch.cuda.CUDAGraph
    check._check.cache_clear()
