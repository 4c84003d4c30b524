"""Arrays that are slow to derive, kept on disk. Anything here may be deleted, and nothing fails without it."""

import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

log = logging.getLogger(__name__)


def cache_folder() -> Path:
    """`DROPSTUDY_CACHE`, or the platform's folder for the user's caches."""
    return Path(os.environ.get("DROPSTUDY_CACHE") or user_cache_path("dropstudy")).expanduser().absolute()


def cached(kind: str, key: object, compute: Callable[[], NDArray[Any]], keep: int) -> NDArray[Any]:
    """What `compute` gives, computed once for each `key` among all processes. The newest `keep` of a kind stay."""
    path = cache_folder() / kind / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.npy"
    if (array := _read(path)) is not None:
        return array
    from filelock import FileLock

    with ExitStack() as held:
        with suppress(OSError):  # An unusable cache is reported when the write fails.
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(path.with_suffix(".lock")))
        if (array := _read(path)) is None:
            array = compute()
            _write(path, array)
            _evict(path.parent, keep)
        return array


def _read(path: Path) -> NDArray[Any] | None:
    try:
        return np.asarray(np.load(path, mmap_mode="r"))
    except (OSError, ValueError, EOFError):
        return None


def _write(path: Path, array: NDArray[Any]) -> None:
    partial = path.with_suffix(f".{os.urandom(6).hex()}.partial")
    try:
        with partial.open("wb") as file:
            np.save(file, array)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        log.warning(
            "Cannot keep derived data in %s (%s). Set DROPSTUDY_CACHE to a writable folder.", path.parent, error
        )
    finally:
        with suppress(OSError):
            partial.unlink()


def _evict(folder: Path, keep: int) -> None:
    """A process that has an evicted array mapped goes on reading it."""
    with suppress(OSError):
        arrays = [*folder.glob("*.npy"), *folder.glob("*.partial")]
        for path in sorted(arrays, key=lambda path: path.stat().st_mtime_ns)[:-keep]:
            path.unlink()
            path.with_suffix(".lock").unlink(missing_ok=True)
