"""Measures the service's latencies and growth on a real server. Run it on an otherwise idle machine."""

import argparse
import random
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import psutil

sys.path.append(str(Path(__file__).parents[1]))

from harness import Client, Server, descendants, endless, small, until

from dropstudy.service import identify
from dropstudy.store import Store, schema
from dropstudy.study import expand

LEVELS = {"from": 0, "to": 0.495, "step": 0.005}
SQUARE = {"noise.input": LEVELS, "noise.hidden": LEVELS}
"""10,000 cells."""


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def show(name, seconds):
    p95 = f", p95 {statistics.quantiles(seconds, n=20)[-1]:.3f}" if len(seconds) >= 100 else ""
    print(f"{name}: median {statistics.median(seconds):.3f} s{p95}, worst {max(seconds):.3f} ({len(seconds)} runs)")


def first_row(client, rate):
    study = client.submit(small(rate=rate, epochs=10, grid={"noise.input": [0, 0.2]}, seeds=2))
    until(lambda: client.rows(study), interval=0.01)


def latency(server):
    client = server.client
    show("first row, idle", [timed(lambda n=n: first_row(client, 0.01 + n / 1e4)) for n in range(10)])
    long, waits = client.submit(endless(seeds=4)), []
    for number in range(3):
        client.wait(long, lambda record: record["trials"]["running"] == 2)
        waits.append(timed(lambda number=number: first_row(client, 0.02 + number / 1e4)))
    show("first row, behind long trials that have just started", waits)
    client.delete(f"/studies/{long}")


def accept(server):
    client = server.client
    shapes = {"10,000 cells": {"grid": SQUARE}, "1,000 cells of 10 seeds": {"grid": _thousand(), "seeds": 10}}
    for name, shape in shapes.items():
        waits, accepted = [], []
        for _ in range(5):
            waits.append(timed(lambda s=shape, a=accepted: a.append(client.submit(small(epochs=1000, **s)))))
            client.delete(f"/studies/{accepted[-1]}")
        show(f"accept {name}", waits)
    huge = small(grid={path: {"from": 1e-4, "to": 0.1, "step": 1e-4} for path in (*SQUARE, *_OPTIMISER)})
    show("refuse 10^12 cells", [timed(lambda: client.post("/studies", json=huge)) for _ in range(5)])


def growth(server):
    client = server.client
    client.finish(small(grid=_thousand(), epochs=5, rate=0.04))
    memory, disk, definition = _memory(server), _disk(server), small(grid=SQUARE, epochs=5, rate=0.05)
    print(f"10,000 small trials: {timed(lambda: client.finish(definition)):.1f} s")
    memory, disk = (_memory(server) - memory) / 1e7, (_disk(server) - disk) / 1e7
    print(f"growth a trial: {memory:.1f} kB of memory in all processes, {disk:.2f} kB of disk")
    show("stored study of 10,000 trials", [timed(lambda: client.finish(definition)) for _ in range(5)])
    few = small(grid=_thousand(), epochs=5, rate=0.04)
    show("stored study of 1,000 trials", [timed(lambda: client.finish(few)) for _ in range(5)])


def query(server):
    """On 100,000 copies of one real row, with errors drawn at random."""
    client, definition, chance = server.client, small(grid=SQUARE, seeds=10, epochs=20), random.Random(0)
    template = client.rows(client.finish(small(epochs=20))["id"], columns="*")[0] | {"finished_at": datetime.now(UTC)}
    store, study = Store(str(server.store)), expand(definition)
    cells = identify(study.cells, study.seeds)
    for start in range(0, len(cells), 1000):
        rows = [
            common | {"seed": seed, "trial_id": trial, "test_error": chance.random()}
            for cell in cells[start : start + 1000]
            for common in [template | cell.spec.columns()]
            for seed, trial in zip(cell.seeds, cell.trial_ids, strict=True)
        ]
        store.trials.add(schema.to_table(rows))
    study = client.finish(definition)["id"]
    show("first page of 100,000 rows", [timed(lambda: client.rows(study, limit=100))])
    filters = {"1%": {"noise.input": 0.2}, "all": {"architecture.hidden": "[16]"}}
    for name, chosen in filters.items():
        page = chosen | {"sort": "test_error", "limit": 100}
        show(
            f"filtered ({name}), sorted page of 100",
            [timed(lambda p=page: client.rows(study, **p)) for _ in range(100)],
        )
    show("filtered page of 1,000", [timed(lambda: client.rows(study, seed=3)) for _ in range(100)])
    for form in ("csv", "parquet"):
        show(f"all as {form}", [timed(lambda form=form: client.get(f"/studies/{study}/results?format={form}"))])


def crowd(server):
    waits, lock = [], threading.Lock()

    def use(number):
        with Client(server.url) as client:
            study = client.submit(small(rate=0.06, epochs=20, seeds=[number, number + 1, number + 2]))
            while client.study(study)["status"] != "finished":
                wait = timed(lambda: client.rows(study))
                with lock:
                    waits.append(wait)
                time.sleep(0.1)
            assert len(client.rows(study)) == 3

    with ThreadPoolExecutor(32) as pool:
        print(f"32 clients at once: {timed(lambda: list(pool.map(use, range(32)))):.1f} s")
    show("their polls of the results", waits)


_OPTIMISER = ("training.learning_rate", "training.momentum")


def _thousand():
    return {"noise.input": LEVELS, "noise.hidden": {"from": 0, "to": 0.45, "step": 0.05}}


def _memory(server):
    family = [psutil.Process(server.process.pid), *descendants(server.process.pid)]
    return sum(process.memory_full_info().pss for process in family)


def _disk(server):
    """The store and Ray's own folders."""
    folders = (server.store, Path(descendants(server.process.pid, "engine.driver")[0].cwd()))
    return sum(path.lstat().st_blocks * 512 for folder in folders for path in folder.rglob("*"))


PARTS = {part.__name__: part for part in (latency, accept, growth, query, crowd)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    chosen = [PARTS[name] for name in parser.parse_args().parts or PARTS]
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        with Server(Path(folder, "store"), Path(folder, "log")) as running:
            print(f"server answers after {time.perf_counter() - start:.1f} s")
            running.warm()
            print(f"workers are warm after {time.perf_counter() - start:.1f} s")
            for part in chosen:
                part(running)
