"""Training time beside the baseline, on one thread, for every scheme and for shapes that nothing was tuned to.

Each case is one short trial, so it gains nothing from stacking, and little from the sparsity that training brings.
Validation is cut to a fifth of the training rows, its share in the full data sets.
"""

import argparse
import dataclasses
import statistics

import stock

from dropstudy_trainer import data, loop
from dropstudy_trainer.data.dataset import Split
from dropstudy_trainer.resolve import resolve
from dropstudy_trainer.schemes import BUILT_IN


def case(dataset, rows, hidden, batch, activation="relu", scheme="dropout", noise=(0.2, 0.5), epochs=1, **more):
    architecture = {"hidden": hidden, "activation": activation, "batch_norm": more.pop("batch_norm", False)}
    definition = {
        "dataset": {"name": dataset, "train_size": rows},
        "architecture": architecture,
        "scheme": scheme,
        "noise": dict(zip(("input", "hidden"), noise, strict=True)),
        "training": {"epochs": epochs, "batch_size": batch, "schedule": "constant"} | more,
    }
    return resolve(definition).spec


SHAPES = [
    case("mnist", 4000, [1024, 1024, 1024], 256),
    case("mnist", 8000, [4096], 2000, "tanh"),
    case("mnist", 600, [300, 100], 1, learning_rate=0.001),
    case("mnist", 1000, [2000, 2000], 8, optimizer="adam"),
    case("mnist", 5000, [1000, 500, 250, 250, 250], 100, scheme="gaussian", batch_norm=True, optimizer="adam"),
    case("mnist", 4000, [513, 257], 37, "sigmoid", "none"),
    case("fashion_mnist", 8000, [2048, 512], 1024, scheme="none"),
    case("fashion_mnist", 4000, [1500, 700], 64, "rectified_tanh", "random_dropout"),
    case("fashion_mnist", 4000, [1024, 1024], 512, "tanh", "gaussian_dropout", optimizer="adam"),
    case("cifar10", 4000, [1000], 128, "sigmoid", learning_rate=0.003),
    case("cifar10", 4000, [17], 50, learning_rate=0.003),
    case("digits", 1000, [32] * 8, 16, epochs=5),
    case("digits", 1000, [200, 200], 1000, "tanh", "pgn", epochs=40),
    case("digits", 1000, [], 32, noise=(0.2, 0), epochs=20),
    case("digits", 1000, [48, 24], 32, batch_norm=True, epochs=10),
    case("arcs", 5000, [12], 100, scheme="none", epochs=10),
]
SCHEMES = [
    *(
        case("mnist", 5000, [800, 800], 100, scheme=name)
        for name in BUILT_IN
        if name not in ("dropconnect", "projection")
    ),
    # The same mean rates as dropout above.
    case("mnist", 5000, [800, 800], 100, scheme={"name": "random_dropout", "low": 0.1}, noise=(0.3, 0.9)),
    case("mnist", 200, [800, 800], 100, scheme="dropconnect"),
    case("mnist", 2000, [800, 800], 100, scheme="projection", epochs=2),
    case("digits", 1000, [32, 32], 32, scheme="projection", epochs=6),
]


def describe(spec):
    architecture, training = spec.architecture, spec.training
    words = [spec.dataset.name, "-".join(map(str, architecture.hidden)) or "linear", architecture.activation]
    words += ["batch norm"] * architecture.batch_norm + [f"batch {training.batch_size}", training.optimizer]
    return ", ".join([*words, f"{spec.scheme.name} {spec.noise.input:g}/{spec.noise.hidden:g}"])


def compare(spec, repeats, baseline=stock.train):
    dataset = data.load(spec.dataset)
    held_out = Split(*(array[: dataset.shape.train // 5] for array in dataset.validation))
    dataset = dataclasses.replace(dataset, validation=held_out, test=held_out)
    pairs = [(loop.train([spec], dataset)[0].measures, baseline(spec, dataset)) for _ in range(repeats)]
    ours, theirs = (statistics.median(row["train_seconds"] for row in side) for side in zip(*pairs, strict=True))
    print(f"| {describe(spec)} | {theirs:.3f} | {ours:.3f} | {theirs / ours:.1f}x |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["shapes", "schemes"])
    parser.add_argument("--repeats", type=int, default=3, help="the median is reported")
    options = parser.parse_args()
    print("| Trial | Baseline, s | dropstudy, s | Ratio |\n|---|---|---|---|")
    for spec in SHAPES if options.table == "shapes" else SCHEMES:
        compare(spec, options.repeats)


if __name__ == "__main__":
    main()
