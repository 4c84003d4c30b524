"""Random draws as pure functions of a key and a counter.

A key is two 32-bit words, derived from a trial's seed, then a purpose, an epoch, a step and a layer. No generator
holds state, so a draw is the same in any stack, on any device and after any pause. `mix`, `derive` and `to_uniform`
use only operators on 64-bit integers, so that NumPy, torch, Numba and Triton all run this one text.
"""

import hashlib
from collections.abc import Iterable
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.int64]
"""Shaped (..., 2)."""


class Purpose(IntEnum):
    INIT = 0
    ORDER = 1
    NOISE = 2
    DATA = 3
    SAMPLING = 4
    MONTE_CARLO = 5
    RESPONSES = 6
    AUGMENT = 7


def mix(counter: Any, low: Any, high: Any) -> Any:
    """32 random bits. The words enter in different rounds, so no key's stream is a shifted copy of another's."""
    bits = ((counter ^ low) * 0x2C1B3C6D) & 0xFFFFFFFF
    bits = (((bits ^ (bits >> 15)) + high) * 0x297A2D39) & 0xFFFFFFFF
    bits = ((bits ^ (bits >> 14)) * 0x7FEB352D) & 0xFFFFFFFF
    return bits ^ (bits >> 16)


def derive(number: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """The words of a key's child."""
    return mix(2 * number, low, high), mix(2 * number + 1, low, high)


def to_uniform(bits: Any) -> Any:
    """An odd number below 2²⁴. Times `UNIFORM_STEP` it is exact in float32, and strictly between 0 and 1."""
    return (bits >> 8) | 1


UNIFORM_STEP = 2.0**-24


def root_keys(seeds: Iterable[int]) -> Keys:
    digests = b"".join(hashlib.sha256(str(seed).encode()).digest()[:8] for seed in seeds)
    return np.frombuffer(digests, "<u4").astype(np.int64).reshape(-1, 2)


def child_keys(keys: Keys, *path: int | NDArray[np.int64]) -> Keys:
    """The descendants of `keys` along a path of numbers, each of which broadcasts against the keys' leading axes."""
    low, high = keys[..., 0], keys[..., 1]
    for number in path:
        low, high = derive(np.asarray(number, np.int64), low, high)
    return np.stack([low, high], axis=-1)
