"""Random draws, hashed from their counters a vector at a time."""

import numpy as np
from numpy.typing import NDArray

from dropstudy_trainer.kernels.cpu.compiling import inlined, kernel
from dropstudy_trainer.kernels.cpu.panels import Floats
from dropstudy_trainer.kernels.cpu.vector import item, put
from dropstudy_trainer.streams import UNIFORM_STEP, Keys, derive, mix, to_uniform


@inlined
def _uniform(counter: int, low: int, high: int) -> np.float32:
    return np.float32(np.int32(to_uniform(mix(counter, low, high)))) * np.float32(UNIFORM_STEP)


@kernel
def fill_uniform(keys: Keys, number: int, result: Floats) -> None:
    size = result[0].size
    for trial in range(len(keys)):
        low, high = derive(number, keys[trial, 0], keys[trial, 1])
        for counter in range(size):
            put(result, trial * size + counter, _uniform(counter, low, high))


@kernel
def fill_dropped(values: Floats, rates: Floats, keys: Keys, number: int, result: Floats) -> None:
    """`rates` splits each trial's values evenly: there is one for all, or one for each example."""
    size, runs = result[0].size, rates.shape[1]
    length = size // runs
    for trial in range(len(keys)):
        low, high = derive(number, keys[trial, 0], keys[trial, 1])
        source, target = trial % len(values) * size, trial * size
        for run in range(runs):
            rate = rates[trial, run, 0]
            scale = np.float32(1) / (np.float32(1) - rate)
            for counter in range(run * length, (run + 1) * length):
                gain = scale if _uniform(counter, low, high) >= rate else np.float32(0)
                put(result, target + counter, item(values, source + counter) * gain)


@kernel
def fill_permutations(keys: Keys, result: NDArray[np.int64]) -> None:
    """Fisher and Yates's shuffle, from the inside out."""
    for trial in range(len(keys)):
        order, low, high = result[trial], keys[trial, 0], keys[trial, 1]
        for count in range(len(order)):
            place = mix(count, low, high) * (count + 1) >> 32
            order[count] = order[place]
            order[place] = count
