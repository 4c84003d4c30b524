"""Which trials can train as one stack, how many should, and what they cost. Imports no torch."""

from collections.abc import Hashable
from itertools import pairwise
from operator import attrgetter

from dropstudy_trainer.data.dataset import Shape
from dropstudy_trainer.spec import Training, TrialSpec

CPU_STACK_BYTES = 6 * 2**20
"""A CPU stack's step should stay in one core's share of the last cache level."""
GPU_MEMORY_SHARE = 0.6
MOST_TRIALS = 256
CHUNK_ROWS = 1000
"""Scoring and projection take about this many rows at a time, and training can pause this often."""

_MAY_VARY = {"learning_rate", "momentum", "weight_decay", "schedule", "decay_start", "max_norm"}
_fixed = attrgetter(*(name for name in Training.model_fields if name not in _MAY_VARY))


def stack_key(spec: TrialSpec) -> Hashable:
    """Trials with equal keys can share a stack. Levels, seeds and the optimiser's numbers may differ within it."""
    return spec.dataset, spec.architecture, spec.scheme, spec.inference, spec.measures, _fixed(spec.training)


def widths(spec: TrialSpec, shape: Shape) -> tuple[int, ...]:
    return (shape.features, *spec.architecture.hidden, shape.classes)


def parameters(spec: TrialSpec, shape: Shape) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths(spec, shape)))


def work(spec: TrialSpec, shape: Shape) -> float:
    """Multiply-adds in a dense forward pass over every training example of every epoch: a trial's rough size."""
    training = spec.training
    rows = training.epochs * shape.train + training.refit_epochs * (shape.train + shape.validation)
    return float(rows) * parameters(spec, shape)


def memory_bytes(spec: TrialSpec, shape: Shape) -> int:
    """An upper estimate of one trial's memory, without the data: copies of its state, and activations."""
    rows = max(min(spec.training.batch_size, shape.train + shape.validation), CHUNK_ROWS)
    return 4 * (12 * parameters(spec, shape) + 10 * rows * sum(widths(spec, shape))) + 24 * shape.train


def stack_size(spec: TrialSpec, shape: Shape, gpu_bytes: int | None = None) -> int:
    """The most trials of this shape worth stacking: on a CPU, or on a GPU of which `gpu_bytes` are ours."""
    if gpu_bytes is None:
        batch = min(spec.training.batch_size, shape.train)
        fits = CPU_STACK_BYTES // (4 * (2 * parameters(spec, shape) + 3 * batch * sum(widths(spec, shape))))
    else:
        data = 4 * shape.features * (shape.train + shape.validation + shape.test)
        fits = int(gpu_bytes * GPU_MEMORY_SHARE - data) // memory_bytes(spec, shape)
    return max(1, min(fits, MOST_TRIALS))
