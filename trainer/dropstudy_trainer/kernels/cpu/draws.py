"""Random draws, hashed from their counters a vector at a time."""

import numpy as np
from numpy.typing import NDArray

from dropstudy_trainer.kernels.cpu.compiling import kernel
from dropstudy_trainer.kernels.cpu.memory import item, load, put, store
from dropstudy_trainer.kernels.cpu.panels import LINE, Floats
from dropstudy_trainer.kernels.cpu.vector import keep, lane_numbers, to_floats
from dropstudy_trainer.streams import UNIFORM_STEP, Keys, derive, mix, to_uniform


@kernel
def fill_uniform(keys: Keys, number: int, result: Floats) -> None:
    size = result[0].size
    whole = size - size % LINE
    for trial in range(len(keys)):
        low, high = derive(number, keys[trial, 0], keys[trial, 1])
        for counter in range(0, whole, LINE):
            draws = to_uniform(mix(lane_numbers(LINE) + counter, low, high))
            store(result, trial * size + counter, to_floats(draws) * UNIFORM_STEP)
        for counter in range(whole, size):
            put(result, trial * size + counter, to_uniform(mix(counter, low, high)) * UNIFORM_STEP)


@kernel
def fill_dropped(values: Floats, rates: Floats, keys: Keys, number: int, result: Floats) -> None:
    """`rates` splits each trial's values evenly: there is one for all, or one for each example."""
    size, runs = result[0].size, rates.shape[1]
    length = size // runs
    for trial in range(len(keys)):
        low, high = derive(number, keys[trial, 0], keys[trial, 1])
        source, target = trial % len(values) * size, trial * size
        for run in range(runs):
            rate, start = rates[trial, run, 0], run * length
            scale, threshold = np.float32(1) / (np.float32(1) - rate), int(np.ceil(rate / UNIFORM_STEP))
            for counter in range(start, start + length if length < LINE else 0):
                kept = to_uniform(mix(counter, low, high)) >= threshold
                put(result, target + counter, item(values, source + counter) * scale if kept else 0)
            for unaligned in range(start, start + length if length >= LINE else 0, LINE):
                counter = min(unaligned, start + length - LINE)  # The last vector overlaps the one before.
                draws = to_uniform(mix(lane_numbers(LINE) + counter, low, high))
                store(result, target + counter, keep(load(values, source + counter, LINE) * scale, draws, threshold))


@kernel
def fill_permutations(keys: Keys, result: NDArray[np.int64]) -> None:
    """Fisher and Yates's shuffle, from the inside out."""
    for trial in range(len(keys)):
        order, low, high = result[trial], keys[trial, 0], keys[trial, 1]
        for count in range(len(order)):
            place = mix(count, low, high) * (count + 1) >> 32
            order[count] = order[place]
            order[place] = count
