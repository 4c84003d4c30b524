"""How the kernels are compiled, and where the machine code is kept."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, register_jitable

from dropstudy_trainer import optimizers, streams

Function = TypeVar("Function", bound=Callable[..., Any])

# No fast-math: sums keep their written order, and NaN keeps its meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_config: Any = numba.config

AVX512 = "+avx512f" in (get_host_cpu_features() if _config.CPU_FEATURES is None else _config.CPU_FEATURES)
"""Numba keeps compiled code apart by these features, so a cache that several machines share is safe."""


def _cache_folder() -> str:
    """Numba notices edits only to a kernel's own file, so the folder is named by every file that kernels inline."""
    here = Path(__file__).parent
    sources = [*sorted(here.glob("*.py")), Path(optimizers.__file__), Path(streams.__file__)]
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:12]
    return str(Path(_config.CACHE_DIR or here / "__pycache__") / digest)


_CACHE_FOLDER = _cache_folder()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the result on disk."""
    previous, _config.CACHE_DIR = _config.CACHE_DIR, _CACHE_FOLDER
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    finally:
        _config.CACHE_DIR = previous


def part(function: Function) -> Function:
    """Let kernels call a function."""
    return register_jitable(**_OPTIONS)(function)


def sweep(function: Function) -> Function:
    """As `part`, for one that allocates nothing. It counts no references, which would spill its registers."""
    return register_jitable(_nrt=False, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """As `sweep`, for one that is called from inner loops."""
    return register_jitable(_nrt=False, forceinline=True, **_OPTIONS)(function)


def instruction(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Let kernels call LLVM code. The definition is given types, and returns a signature and what emits the code."""
    return intrinsic(prefer_literal=True)(definition)


for _shared in (streams.mix, streams.derive, streams.to_uniform, optimizers.sgd, optimizers.adam, optimizers.overwrite):
    inlined(_shared)
