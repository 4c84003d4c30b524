"""Counts the kinds of work in a trial. Its time is the sum of each count times a price, which `model` learns."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from dropstudy_trainer import data
from dropstudy_trainer.spec import DatasetSpec

Counts = defaultdict[str, float]
Columns = Mapping[str, Any]
"""A trial's definition, as in a result row."""

FIRST_PRICES = {
    "step": 60e-6,  # One layer of one step, shared by a stack.
    "noisy_step": 20e-6,
    "epoch": 300e-6,
    "input": 1e-9,  # One feature of one example.
    "unit": 2e-9,
    "draw": 1e-9,
    "normal_draw": 6e-9,
    "batch_norm": 4e-9,
    "weight": 0.15e-9,  # One weight in one step.
    "uncached_weight": 0.25e-9,
    "adam": 0.5e-9,
    "max_norm": 0.2e-9,
    "first_product": 25e-12,  # One multiply-add, forward or backward.
    "hidden_product": 25e-12,
    "dense_product": 25e-12,
    "masked_product": 60e-12,
    "jittered_product": 25e-12,
    "descent_product": 25e-12,
    "descent_unit": 3e-9,
    "descent_step": 150e-6,
    "scored_product": 25e-12,
    "scored_input": 0.4e-9,
    "scored_unit": 1.5e-9,
    "copied_weight": 2e-9,
}
"""Seconds, roughly, on one AVX2 core. They are only where the fit starts."""

THREADED_GAIN = 0.8
"""Work in the kernels speeds up by this power of the number of threads."""
_THREADED = [name for name in FIRST_PRICES if name.endswith("_product")] + ["weight", "uncached_weight", "adam"]
_NON_ZERO_INPUTS = {"mnist": 0.19, "fashion_mnist": 0.5, "digits": 0.51}
_SPARSE_PRICE = 1.7
"""Of a multiply-add on the sparse path against the dense one. The kernels take whichever is cheaper."""
_WORK_PER_THREAD = 20_000_000
_DESCENT_ROWS = 250
_CACHED_WEIGHTS = 1_000_000
_DROPPING = ("dropout", "random_dropout", "annealed_dropout")
_GAUSSIAN = ("gaussian", "gaussian_dropout", "pgn")


class Workload(NamedTuple):
    """One trial, and how it is run."""

    columns: Columns
    stack: int = 1
    threads: float = 1.0


class _Layer(NamedTuple):
    inputs: int
    outputs: int
    clean: float
    """The share of its inputs that are not zero."""
    noisy: float

    @property
    def weights(self) -> int:
        tile = 16 if self.outputs <= 16 else 64
        return (self.inputs + 1) * tile * math.ceil(self.outputs / tile)

    def products(self, density: float) -> float:
        return self.weights * min(1.0, _SPARSE_PRICE * density)


def shape_of(columns: Columns) -> data.Shape:
    return data.shape(DatasetSpec.of_row(columns))


def useful_threads(load: Workload) -> float:
    """The kernels wake a thread only for a large enough product."""
    if load.threads <= 1:
        return 1.0
    largest = max(layer.weights for layer in _layers(load.columns)) * (load.columns["training.batch_size"] + 20)
    return float(min(load.threads, max(1, largest // _WORK_PER_THREAD)))


def training(load: Workload) -> Counts:
    """What `train_seconds` covers: every epoch with its validation."""
    columns, shape, layers = load.columns, shape_of(load.columns), _layers(load.columns)
    epochs, refits, batch = (columns[f"training.{key}"] for key in ("epochs", "refit_epochs", "batch_size"))
    passes = (epochs, shape.train), (refits, shape.train + shape.validation)
    rows, steps = sum(n * size for n, size in passes), sum(n * math.ceil(size / batch) for n, size in passes)
    counts = _noise(columns, layers, rows, steps, load.stack)
    weights, normed = sum(layer.weights for layer in layers), bool(columns["architecture.batch_norm"])
    counts["step"] = steps * (len(layers) + 1 + 2 * normed * (len(layers) - 1)) / load.stack
    counts["epoch"] = (epochs + refits) * math.ceil(shape.train / 1000) / load.stack
    counts["input"], counts["unit"] = rows * shape.features, rows * sum(layer.outputs for layer in layers)
    counts["batch_norm"] = normed * rows * sum(columns["architecture.hidden"])
    counts["weight"] = steps * weights
    counts["uncached_weight"] = steps * max(0, weights - _CACHED_WEIGHTS)
    counts["adam"] = steps * weights * (columns["training.optimizer"] == "adam")
    counts["max_norm"] = steps * weights * bool(columns["training.max_norm"])
    counts["copied_weight"] = math.sqrt(4 * epochs) * weights  # Ever fewer epochs are the best so far.
    for index, layer in enumerate(layers):
        kind = "dense" if _SPARSE_PRICE * layer.noisy >= 1 else "hidden" if index else "first"
        counts[f"{kind}_product"] += rows * (3 if index else 2) * layer.products(layer.noisy)
    scored = epochs * shape.validation + (columns["training.average_last"] or 0) * shape.test
    counts.update(_scoring(layers, scored, load.stack))
    return _shared_out(counts, useful_threads(load))


def measuring(load: Workload) -> Counts:
    """The scoring of the trained network, which no row times."""
    columns, shape, layers = load.columns, shape_of(load.columns), _layers(load.columns)
    noisy_passes = columns.get("inference.monte_carlo.samples") or 0
    test_passes = 2 + len(columns["inference"]) + noisy_passes
    counts = _noise(columns, layers, noisy_passes * shape.test / 2, 0, load.stack)
    counts.update(_scoring(layers, shape.train + shape.validation + test_passes * shape.test, load.stack))
    counts["draw"] += (columns.get("inference.sampling.samples") or 0) * shape.test * _units(layers[1:]) / 4
    counts["copied_weight"] = 10 * sum(layer.weights for layer in layers)
    return _shared_out(counts, useful_threads(load))


def _noise(columns: Columns, layers: list[_Layer], rows: float, steps: float, stack: int) -> Counts:
    scheme, counts = columns["scheme"], defaultdict[str, float](float)
    if scheme == "projection":
        descents = rows / 2 * (1 + columns["scheme.steps"]) * (len(layers) / 2 if columns["scheme.per_layer"] else 1)
        counts["descent_product"] = descents * sum(layer.weights + layer.products(layer.clean) for layer in layers[:-1])
        counts["descent_unit"] = descents * _units(layers)
        counts["descent_step"] = descents / _DESCENT_ROWS * len(layers) / stack
    elif scheme != "none":
        counts["noisy_step"] = steps * len(layers) / stack * (1 if scheme == "dropout" else 2)
        counts["normal_draw" if scheme in _GAUSSIAN else "draw"] = rows * _units(layers)
    if scheme == "dropconnect":
        masked = [layer for layer, level in zip(layers, columns["noise.layers"], strict=False) if level]
        counts["masked_product"] = 2 * rows * sum(layer.weights * layer.noisy for layer in masked)
    if scheme == "pgn":
        counts["jittered_product"] = 3 * rows * sum(layer.products(layer.clean) for layer in layers[1:])
    return counts


def _scoring(layers: list[_Layer], rows: float, stack: int) -> dict[str, float]:
    products = sum(layer.products(layer.clean) for layer in layers)
    inputs, units = layers[0].inputs / stack, sum(layer.outputs for layer in layers)
    return {"scored_product": rows * products, "scored_input": rows * inputs, "scored_unit": rows * units}


def _shared_out(counts: Counts, threads: float) -> Counts:
    for name in _THREADED:
        counts[name] /= threads**THREADED_GAIN
    return counts


def _units(layers: list[_Layer]) -> int:
    return sum(layer.inputs for layer in layers) + (layers[-1].outputs if layers else 0)


def _layers(columns: Columns) -> list[_Layer]:
    shape, scheme = shape_of(columns), columns["scheme"]
    widths = [shape.features, *columns["architecture.hidden"], shape.classes]
    rectified = columns["architecture.activation"] in ("relu", "rectified_tanh")
    layers = []
    for index, level in enumerate([columns["noise.input"], *columns["noise.layers"]]):
        if index:
            clean = 0.4 if rectified else 1.0
        else:
            clean = 1.0 if columns["dataset.pca"] else _NON_ZERO_INPUTS.get(columns["dataset"], 1.0)
        noisy = clean
        if scheme in _DROPPING or (scheme == "dropconnect" and not index):
            noisy *= 1 - level / (2 if scheme in _DROPPING[1:] else 1)
        elif scheme in ("gaussian", "pgn") and level and not index:
            noisy = 1.0
        layers.append(_Layer(widths[index], widths[index + 1], clean, noisy))
    return layers
