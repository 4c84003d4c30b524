"""The plan's estimate against the clock, on workloads that it was not fitted to.

    python tests/benchmarks/planning.py [--seed 0] [--seen 16] [--held-out 12] [--store DIR]

Workloads are drawn at random, and sized to a few seconds each. The first ones fill a store. Then all the others are
planned, before any of them runs, and each is timed from submission to its end on warm workers. The time left that a
study shows a third of the way through is checked too. With `--store`, `--held-out 0` only fills the store.
"""

import argparse
import random
import statistics
import tempfile
import time

from dropstudy.plan import plan
from dropstudy.service import Service
from dropstudy.settings import Settings
from dropstudy.study import expand
from dropstudy_trainer import data, loop
from dropstudy_trainer.schemes import BUILT_IN

SECONDS = 2.0
DATA = [
    "digits",
    "arcs",
    {"name": "mnist", "train_size": 3000},
    {"name": "mnist", "train_size": 10_000},
    {"name": "fashion_mnist", "train_size": 5000},
    {"name": "mnist", "train_size": 5000, "pca": 100},
]
HIDDEN = [[12], [64], [64, 32], [200], [256, 128], [128, 128, 128], [600, 300], [1000], [1200, 600]]


def draw(chance, scheme):
    while True:
        training = {"epochs": 2, "batch_size": chance.choice([32, 64, 100, 250])}
        training["optimizer"] = chance.choice(["sgd", "sgd", "adam"])
        architecture = {"hidden": chance.choice(HIDDEN), "activation": chance.choice(["relu", "relu", "relu", "tanh"])}
        study = {"dataset": chance.choice(DATA), "architecture": architecture, "scheme": scheme, "training": training}
        study |= {"noise": {"input": chance.choice([0, 0.2]), "hidden": chance.choice([0.2, 0.5])}}
        study["seeds"] = chance.choice([1, 2, 3, 6, 24])
        short, long = (first_guess(study, epochs) for epochs in (2, 102))
        if short < SECONDS:
            training["epochs"] = 2 + round(100 * (SECONDS - short) / (long - short))
            return study


def first_guess(study, epochs):
    longer = expand(study | {"training": study["training"] | {"epochs": epochs}})
    return plan(None, longer, Settings(), workers=2).seconds


def workloads(seed, count):
    chance = random.Random(seed)
    schemes = chance.sample(list(BUILT_IN), len(BUILT_IN))
    return [draw(chance, schemes[n % len(schemes)]) for n in range(count)]


def compile_kernels(studies):
    """A kernel is compiled once in an installation's life, which is no part of any estimate."""
    for study in studies:
        small = {"dataset": "digits", "training": study["training"] | {"epochs": 2}}
        (spec,) = expand(study | small | {"architecture": study["architecture"] | {"hidden": [32, 32]}}).cells
        loop.train([spec], data.load(spec.dataset))
        data.load(expand(study).cells[0].dataset)


def timed(service, study):
    """The wall time, and the time left that was shown after a third of it over the true one."""
    start = time.monotonic()
    shown = [(time.monotonic() - start, record) for record in service.watch(service.submit(study).id, 0.02)]
    seconds, last = shown[-1]
    assert last.status == "finished", last
    left = (record.seconds_left / (seconds - at) for at, record in shown if at > seconds / 3 and record.seconds_left)
    return seconds, next(left, None)


def summary(name, ratios):
    errors = [abs(ratio - 1) for ratio in ratios if ratio]
    within = f"{sum(error <= 0.3 for error in errors)} of {len(errors)} within 30%"
    print(f"{name}: {within}; median error {statistics.median(errors):.0%}, worst {max(errors):.0%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in {"--seed": 0, "--seen": 16, "--held-out": 12}.items():
        parser.add_argument(name, type=int, default=default)
    parser.add_argument("--store")
    options = parser.parse_args()
    seen, held_out = workloads(2 * options.seed, options.seen), workloads(2 * options.seed + 1, options.held_out)
    compile_kernels(seen + held_out)
    with tempfile.TemporaryDirectory() as folder, Service(Settings(store=options.store or folder), "server") as service:
        scheduler, deadline = service.engine.scheduler, time.monotonic() + 45
        while len(scheduler.workers) < min(4, scheduler.capacity.workers or 1):
            assert time.monotonic() < deadline, "the workers did not start"
            time.sleep(0.1)
        for study in seen:
            timed(service, study)
        plans = [plan(service.store, study, service.settings, scheduler.capacity.workers) for study in held_out]
        results = []
        for study, planned in zip(held_out, plans, strict=True):
            seconds, left = timed(service, study)
            results.append((planned.seconds / seconds, left))
            about = *(study[key] for key in ("dataset", "scheme", "seeds")), *study["architecture"].values()
            print(f"planned {planned.seconds:5.2f} s, took {seconds:5.2f} s:", *about, *study["training"].values())
    for name, ratios in zip(("Plan", "Time left"), zip(*results, strict=True), strict=False):
        summary(name, ratios)


if __name__ == "__main__":
    main()
