"""Times every feature through each interface that offers it, and prints a Markdown table of seconds.

python tests/benchmarks/interfaces.py [SIZE ...] [--only WORD]

Each time is of one call. The server has warm workers, and Python has its imports; a command starts afresh.
The rows of the study that is queried are made up, since no query's cost depends on what they say.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
import pandas as pd
import psutil
from browser import chromium, new_page
from harness import DROPSTUDY, Server, environment
from made_up import store_study

import dropstudy
from dropstudy.store import Store

INTERFACES = ("HTTP", "Command, server", "Command, store", "Python, server", "Python, store", "Browser")


class Size(NamedTuple):
    cells: int
    points: int
    rows: int


SIZES = {"small": Size(12, 16, 1000), "usual": Size(600, 40, 30_000), "large": Size(6000, 400, 300_000)}


def grid(size):
    levels = [round(0.1 + 0.7 * n / size.cells, 6) for n in range(size.cells // 6)]
    return {
        "dataset": "digits",
        "architecture": {"hidden": [24, 24]},
        "training": {"epochs": 30},
        "grid": {"scheme": ["dropout", "gaussian"], "noise.input": [0, 0.1, 0.3], "noise.hidden": levels},
        "seeds": 5,
    }


def search(size):
    space = {"noise.hidden": {"low": 0, "high": 0.6}, "training.learning_rate": {"low": 0.01, "high": 0.3}}
    base = {"dataset": "digits", "architecture": {"hidden": [16]}, "training": {"epochs": 5}}
    return base | {"search": {"space": space, "trials": size.points, "generation": size.points // 4}}


def table(size):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(size.rows, 30)).round(4)).add_prefix("x")
    frame = frame.assign(**{f"kind{n}": random.choice(list("abcdefgh"), size.rows) for n in range(6)})
    return frame.assign(label=np.where(frame["x0"] + frame["x1"] > 0, "yes", "no"))


class Doors:
    """The ways in to one server and its store."""

    def __init__(self, server, browser, folder):
        self.server, self.browser, self.folder, self.store = server, browser, folder, str(server.store)
        self.client = dropstudy.Client(server.url)

    def http(self, path, method="GET", **options):
        return self.client.request(method, path, **options)

    def command(self, *arguments):
        done = subprocess.run([*DROPSTUDY, *map(str, arguments)], cwd=self.folder, env=environment(), **_CAPTURE)
        assert done.returncode == 0, done.stderr

    def remote(self, *arguments):
        self.command(*arguments, "--server", self.server.url)

    def local(self, *arguments):
        self.command(*arguments, "--store", self.store)

    def visit(self, address, awaited, act=lambda page: None):
        page = new_page(self.browser)
        page.goto(f"{self.server.url}/#{address}", wait_until="commit")
        act(page)
        page.wait_for_selector(awaited, state="attached")
        page.close()


_CAPTURE = {"capture_output": True, "text": True}


def studies(doors, size):
    """For each feature, its name and a call or None for each interface."""
    d, client, store, definition = doors, doors.client, doors.store, grid(size)
    study = store_study(Store(store), definition)
    (file := d.folder / "study.json").write_text(json.dumps(definition))
    url = f"/studies/{study}"

    def open_file(page):
        page.get_by_text("Study file").click()
        page.locator("[name=upload]").set_input_files(file)

    d.http(f"{url}/summary?limit=0")
    yield "Help", None, lambda: d.command("--help")
    yield (
        "List studies",
        lambda: d.http("/studies"),
        lambda: d.remote("list"),
        None,
        client.studies,
        None,
        lambda: d.visit("/", "table.studies"),
    )
    yield (
        "Plan",
        lambda: d.http("/studies/plan", "POST", json=definition),
        lambda: d.remote("plan", file),
        lambda: d.local("plan", file),
        lambda: client.plan(definition),
        None,
        lambda: d.visit("/new", "#plan dd:text-is('none')", open_file),
    )
    yield (
        "Submit or run a stored study",
        lambda: d.http("/studies", "POST", json=definition),
        lambda: d.remote("submit", file),
        lambda: d.local("run", file),
        lambda: client.run(definition),
        lambda: dropstudy.run(definition, store),
    )
    yield (
        "Cancel",
        lambda: d.http(f"{url}/cancel", "POST"),
        lambda: d.remote("cancel", study),
        None,
        lambda: client.cancel(study),
    )
    yield (
        "All rows",
        lambda: d.http(f"{url}/results?format=csv"),
        lambda: d.remote("results", study),
        None,
        lambda: client.results(study),
    )
    yield (
        "Summary",
        lambda: d.http(f"{url}/summary"),
        lambda: d.remote("watch", study),
        None,
        lambda: client.summary(study),
        lambda: dropstudy.summary(study, store),
        lambda: d.visit(url, ".cells"),
    )
    yield (
        "A chart as PNG; in a browser, all",
        lambda: d.http(f"{url}/charts/ranking?format=png"),
        *[None] * 4,
        lambda: d.visit(url, "main[data-drawn]"),
    )
    yield (
        "Report",
        lambda: d.http(f"{url}/report"),
        lambda: d.remote("report", study),
        lambda: d.local("report", study),
    )
    yield "Delete a study", lambda: d.http(url, "DELETE")


def searches(doors, size):
    d, found = doors, []
    yield "Run a search of tiny trials", None, None, None, lambda: found.append(d.client.run(search(size)))
    study = (found[0] if found else d.client.run(search(size))).attrs["study"]["id"]
    yield (
        "Its history",
        lambda: d.http(f"/studies/{study}/search"),
        None,
        None,
        lambda: d.client.search(study),
        None,
        lambda: d.visit(f"/studies/{study}", "main[data-drawn]"),
    )


def tables(doors, size):
    d, client, store, frame = doors, doors.client, doors.store, table(size)
    frame.to_csv(file := d.folder / "table.csv", index=False)

    def upload(page):
        page.locator("[name=file]").set_input_files(file)
        page.get_by_label("Column to predict").fill("label")
        page.get_by_role("button", name="Add the table").click()

    client.add_dataset("table", file, "label")
    yield (
        "Add a table",
        lambda: d.http("/datasets/table?label=label", "PUT", data=file.read_bytes()),
        lambda: d.remote("dataset", "add", file, "--label", "label"),
        lambda: d.local("dataset", "add", file, "--label", "label"),
        lambda: client.add_dataset("table", frame, "label"),
        lambda: dropstudy.add_dataset("table", frame, "label", store=store),
        lambda: d.visit("/datasets", "table.columns", upload),
    )
    definition = {"dataset": "table", "architecture": {"hidden": [32]}, "training": {"epochs": 2}, "seeds": 5}
    rows = client.run(definition | {"grid": {"noise.hidden": [0.1, 0.5]}})
    study, path = rows.attrs["study"]["id"], d.folder / "model.safetensors"
    best = client.summary(study).attrs["best"]["trial_ids"]
    kept, others = iter(best), iter(set(rows["trial_id"]) - set(best))
    for name, trials in {"A kept model": kept, "A model that is trained again": others}.items():
        yield (
            name,
            lambda trials=trials: d.http(f"/studies/{study}/models/{next(trials)}"),
            lambda trials=trials: d.remote("model", study, next(trials)),
            lambda trials=trials: d.local("model", study, next(trials)),
            lambda trials=trials: client.model(study, path, next(trials)),
            lambda trials=trials: dropstudy.model(study, path, next(trials), store),
        )
    model = client.model(study, path)
    yield "Predict", None, None, lambda: d.command("predict", path, file), None, lambda: model.predict(frame)
    yield (
        "Augment",
        lambda: d.http(f"/studies/{study}/augmented/best?seed=1"),
        lambda: d.remote("augment", study, "--seed", 2),
        lambda: d.local("augment", study),
        lambda: client.augment(study, seed=3),
        lambda: dropstudy.augment(study, store=store),
    )


def measure(size, browser, only, times):
    with tempfile.TemporaryDirectory() as folder, Server(f"{folder}/store", f"{folder}/log") as server:
        server.warm().client.get("/static/vega.js")
        doors = Doors(server, browser, Path(folder))
        for feature, *calls in itertools.chain(*(group(doors, size) for group in (studies, searches, tables))):
            for interface, call in zip(INTERFACES, calls, strict=False):
                if call and only.lower() in feature.lower():
                    start = time.perf_counter()
                    call()
                    times[feature][interface].append(time.perf_counter() - start)
        print(f"{size}: the server ends with {psutil.Process(server.process.pid).memory_info().rss / 1e6:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=["small", "large"], metavar="SIZE", help=", ".join(SIZES))
    parser.add_argument("--only", default="", help="time the features whose names hold this")
    options, times = parser.parse_args(), defaultdict(lambda: defaultdict(list))
    import dropstudy.analysis.answer
    import dropstudy.local  # noqa: F401

    with chromium() as browser:
        for size in options.sizes:
            measure(SIZES[size], browser, options.only, times)
    lines = [["Feature", *INTERFACES], ["---"] * (1 + len(INTERFACES))]
    lines += [[name, *(" / ".join(f"{t:.2f}" for t in own[i]) for i in INTERFACES)] for name, own in times.items()]
    print(*(f"| {' | '.join(line)} |" for line in lines), sep="\n")


if __name__ == "__main__":
    main()
