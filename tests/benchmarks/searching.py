"""A pruned search against a grid of 64 cells over the same box, on 2,000 MNIST images.

    python tests/benchmarks/searching.py [--repeats 0 1 2 3 4] [--store DIR]

Repeat r trains under seed r, and samples under seed r. The search has every default: 40 points, TPE, median pruning.
It has reached the grid once a finished point's validation error is at most the grid's best plus its seed noise, which
is the standard deviation of that cell under five further seeds. The whole of that generation is counted. Times are
sums of `train_seconds`. With `--store`, repeats can be run one at a time, and a last call reuses their rows.
"""

import argparse
import statistics
import tempfile

from dropstudy.search.report import report
from dropstudy.service import Service
from dropstudy.settings import Settings

EPOCHS = 30
BASE = {
    "dataset": {"name": "mnist", "train_size": 2000},
    "architecture": {"hidden": [128]},
    "scheme": "dropout",
    "training": {"epochs": EPOCHS},
}
GRID = {
    "noise.input": [0, 0.2, 0.4, 0.6],
    "noise.hidden": [0, 0.2, 0.4, 0.6],
    "training.learning_rate": [0.01, 0.03, 0.1, 0.3],
}
SPACE = {path: {"low": values[0], "high": values[-1], "log": bool(values[0])} for path, values in GRID.items()}
NOISE_SEEDS = list(range(100, 105))


def finished(service, definition):
    """The id of a finished study with this definition, run now unless the store has one."""
    for record in service.studies():
        if record.status == "finished" and service.definition(record.id) == definition:
            return record.id
    *_, record = service.watch(service.submit(definition).id)
    assert record.status == "finished", record
    return record.id


def repeat(service, seed):
    def rows(**fields):
        return service.rows(finished(service, BASE | fields)).to_pylist()

    grid = rows(grid=GRID, seeds=[seed])
    best = min((row for row in grid if row["status"] == "finished"), key=lambda row: row["validation_error"])
    again = rows(grid={path: [best[path]] for path in GRID}, seeds=NOISE_SEEDS)
    noise = statistics.stdev(row["validation_error"] for row in again)
    study = finished(service, BASE | {"search": {"space": SPACE, "seed": seed}, "seeds": [seed]})
    points = report(service.store, study).searches[0].points
    goal, whole = best["validation_error"] + noise, sum(row["train_seconds"] for row in grid)
    reached = next((point.generation for point in points if point.best_error and point.best_error <= goal), None)
    spent = None if reached is None else sum(point.train_seconds for point in points if point.generation <= reached)
    return {
        "repeat": seed,
        "grid's best %": 100 * best["validation_error"],
        "seed noise": 100 * noise,
        "search's best %": 100 * points[-1].best_error,
        "pruned": sum(point.status == "pruned" for point in points),
        "grid s": whole,
        "share to reach": spent and spent / whole,
        "share of all": sum(point.train_seconds for point in points) / whole,
        "of all epochs": sum(point.epochs or EPOCHS for point in points) / (EPOCHS * len(grid)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, nargs="+", default=range(5))
    parser.add_argument("--store")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Service(Settings(store=options.store or folder)) as service:
        results = [repeat(service, seed) for seed in options.repeats]
    print(" | ".join(results[0]))
    for result in results:
        print(" | ".join("never" if value is None else f"{value:.3g}" for value in result.values()))


if __name__ == "__main__":
    main()
