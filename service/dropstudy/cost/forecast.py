"""Turns trials into wall time: forms stacks as the engine would, prices them, and shares them among workers."""

import heapq
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from dropstudy.cost.model import CostModel
from dropstudy.cost.terms import Columns, Workload
from dropstudy_trainer import data, sizing
from dropstudy_trainer.spec import TrialSpec

MOST_PRICED = 200
"""Of more groups than this, a sample is priced."""
MOST_AVERAGED = 32
STACK_SECONDS = 0.05
"""To hand a stack to a worker, set it up and take its rows back."""
_GOLDEN = (math.sqrt(5) - 1) / 2


class Group(NamedTuple):
    """Trials that can share stacks."""

    specs: Sequence[TrialSpec]
    """One for each trial."""
    left: float = 1.0
    """The share of their training that is still to do."""
    stacks: int | None = None
    """How many they form, if they are in training already."""


class Forecast(NamedTuple):
    train_seconds: float
    worker_seconds: float
    """With measuring and handing over."""
    seconds: float
    """Wall time."""


def groups_of(cells: Iterable[tuple[TrialSpec, int]]) -> list[Group]:
    """From cells, each with how many of its trials are to be trained."""
    groups: defaultdict[Hashable, list[TrialSpec]] = defaultdict(list)
    for spec, trials in cells:
        folds = spec.dataset.folds or 1
        for fold in range(min(folds, trials)):
            groups[sizing.stack_key(spec), fold] += [spec] * len(range(fold, trials, folds))
    return [Group(specs) for specs in groups.values()]


def forecast(model: CostModel, groups: Sequence[Group], workers: int, cores: int = 1) -> Forecast:
    """`cores` is how many threads the last stack may use once the other workers are idle."""
    if not groups:
        return Forecast(0.0, 0.0, 0.0)
    sample = [groups[index] for index in _spread(len(groups), MOST_PRICED)]
    trials, left = np.array([len(group.specs) for group in sample]), np.array([group.left for group in sample])
    counts = _stack_counts(sample, workers, model.on_gpu)
    loads = [Workload(_typical(g.specs), math.ceil(len(g.specs) / n)) for g, n in zip(sample, counts, strict=True)]
    each = model.train_seconds(loads)
    totals = trials * (left * each + model.measure_seconds(loads)) + STACK_SECONDS * np.array(counts)
    gains = np.ones(len(loads))
    if cores > 1 and not model.on_gpu:
        gains = (model.train_seconds([load._replace(threads=cores) for load in loads]) / each).clip(max=1)
    stacks = zip(np.repeat(totals / counts, counts).tolist(), np.repeat(gains, counts).tolist(), strict=True)
    scale, total = len(groups) / len(sample), float(totals.sum())
    wall = _makespan(stacks, workers) + (scale - 1) * total / workers
    return Forecast(scale * float((trials * left) @ each), scale * total, wall)


def _spread(count: int, most: int) -> list[int]:
    """Indices that fall in step with no axis of a grid. Counted from the end, they stay as a queue's front goes."""
    return sorted((count - 1 - np.argsort(np.arange(count) * _GOLDEN % 1)[:most]).tolist())


def _typical(specs: Sequence[TrialSpec]) -> Columns:
    first, *layers = np.mean([specs[index].levels for index in _spread(len(specs), MOST_AVERAGED)], axis=0).tolist()
    return specs[0].columns() | {"noise.input": first, "noise.layers": layers}


def _stack_counts(groups: Sequence[Group], workers: int, on_gpu: bool) -> list[int]:
    """A group takes as many workers as its share of the work, and gives each as few stacks as it can."""
    shapes = [data.shape(group.specs[0].dataset) for group in groups]
    works = [len(g.specs) * sizing.work(g.specs[0], shape) for g, shape in zip(groups, shapes, strict=True)]
    counts, ahead = [], sum(works)
    for group, shape, work in zip(groups, shapes, works, strict=True):
        most = sizing.MOST_TRIALS if on_gpu else sizing.stack_size(group.specs[0], shape)
        share, trials = math.ceil(workers * work / max(ahead, work)), len(group.specs)
        counts.append(group.stacks or min(trials, share * math.ceil(trials / (most * share))))
        ahead -= work
    return counts


def _makespan(stacks: Iterable[tuple[float, float]], workers: int) -> float:
    """Each stack goes to the first free worker. What the last one does alone takes `gain` times as long."""
    ends = [(0.0, 1.0)] * workers
    for seconds, gain in stacks:
        heapq.heapreplace(ends, (ends[0][0] + seconds, gain))
    (last, gain), (before, _) = [*heapq.nlargest(2, ends), (0.0, 1.0)][:2]
    return before + (last - before) * gain
