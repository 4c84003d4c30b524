"""Runs a workload through `dropstudy run` and through a baseline, one after the other, and compares them.

dropstudy starts with an empty store and with warm caches of data and kernels. Run it on an otherwise idle machine.
"""

import argparse
import json
import os
import shlex
import statistics
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyarrow.parquet as pq
from guarded import guarded

from dropstudy.study import expand, read_definition
from dropstudy.study.overrides import changed
from dropstudy_trainer import data
from dropstudy_trainer.errors import SpecError

HERE = Path(__file__).parent
SAMPLE_SECONDS = 0.5


@dataclass
class Side:
    rows: list[dict]
    wall_seconds: float
    peak_bytes: int

    @property
    def train_seconds(self):
        return sum(row["train_seconds"] for row in self.rows)

    def error(self, column):
        """The mean over all trials, and the deviation between the seeds of a cell, pooled over the cells."""
        cells = defaultdict(list)
        for row in self.rows:
            if row.get(column) is not None:
                fields = ("dataset", "architecture", "scheme", "noise", "training")
                cells[str([value for name, value in row.items() if name.startswith(fields)])].append(100 * row[column])
        errors = [error for cell in cells.values() for error in cell]
        variances = [statistics.variance(cell) for cell in cells.values() if len(cell) > 1]
        spread = f" ± {statistics.mean(variances) ** 0.5:.2f}" if variances else ""
        lost = f" ({len(self.rows) - len(errors)} diverged)" if len(errors) < len(self.rows) else ""
        return (f"{statistics.mean(errors):.2f}{spread}" if errors else "none") + lost


def watch_memory(root, peaks, done):
    """Records each process's highest resident memory, which includes the pages of data that it shares."""
    while not done.wait(SAMPLE_SECONDS):
        with suppress(psutil.Error):
            for process in [root, *root.children(recursive=True)]:
                with suppress(psutil.Error, OSError, IndexError):
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    kind = "worker" if process.name().startswith("ray::") else "other"
                    peaks[kind] = max(peaks.get(kind, 0), 1024 * int(status.split("VmHWM:")[1].split()[0]))


def measure(command, environment):
    """The command's output, its wall time, and the peak memory of its largest Ray worker or, without Ray, process."""
    peaks, done, started = {}, threading.Event(), time.perf_counter()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = psutil.Popen(command, env=environment, stdout=output, stderr=errors)
        threading.Thread(target=watch_memory, args=(process, peaks, done), daemon=True).start()
        code = process.wait()
        seconds = time.perf_counter() - started
        done.set()
        output.seek(0)
        errors.seek(0)
        if code:
            sys.exit(f"{shlex.join(map(str, command))} failed:\n{output.read()[-2000:]}{errors.read()[-4000:]}")
        return output.read(), seconds, peaks.get("worker", peaks.get("other", 0))


def run_dropstudy(study):
    with tempfile.TemporaryDirectory() as name:
        file, store, output = (Path(name, part) for part in ("study.json", "store", "rows.parquet"))
        file.write_text(json.dumps(study))
        command = [sys.executable, "-m", "dropstudy", "run", file, "--store", store, "--output", output]
        _, seconds, peak = measure(command, os.environ | {"RAY_ADDRESS": ""})
        return Side(pq.read_table(output).to_pylist(), seconds, peak)


def run_baseline(study, script, no_ray):
    with guarded() as (environment, folder):
        (file := folder / "study.json").write_text(json.dumps(study))
        output, seconds, peak = measure(
            [sys.executable, script, file, *["--no-ray"] * no_ray], os.environ | environment
        )
    result = next(line for line in reversed(output.splitlines()) if line.startswith('{"rows"'))
    return Side(json.loads(result)["rows"], seconds, peak)


def warm_up(study):
    """Fills the caches of data and of compiled kernels, with a sliver of the same study."""
    cells = expand(study).cells
    for dataset in {cell.dataset for cell in cells}:
        data.load(dataset)
    run_dropstudy(changed(study, ["dataset.train_size=200", "training.epochs=2", "seeds=1"]))


def report(name, sides):
    lines = {
        "Trials": lambda side: len(side.rows),
        "Training time, s": lambda side: f"{side.train_seconds:.2f}",
        "Wall time, s": lambda side: f"{side.wall_seconds:.2f}",
        "Validation error, %": lambda side: side.error("validation_error"),
        "Test error, %": lambda side: side.error("test_error"),
        "Peak worker memory, MB": lambda side: f"{side.peak_bytes / 1e6:.0f}",
    }
    print(f"{name:<24}", *(f"{label:>18}" for label in sides))
    for label, value in lines.items():
        print(f"{label:<24}", *(f"{value(side):>18}" for side in sides.values()))
    print("± is the standard deviation between the seeds of a cell.")
    if len(sides) == 2:
        ours, theirs = sides.values()
        training, wall = theirs.train_seconds / ours.train_seconds, theirs.wall_seconds / ours.wall_seconds
        print(f"Baseline time over dropstudy's: {training:.2f}x in training, {wall:.2f}x in wall time")


def parse_options():
    names = ", ".join(path.stem for path in sorted(HERE.glob("workloads/*.json")))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", help=f"a study file, or one of {names}")
    parser.add_argument("--baseline", type=Path, default=HERE / "stock.py", help="a script that acts as stock.py does")
    for option, what in (("--set", "both sides"), ("--baseline-set", "the baseline only")):
        parser.add_argument(
            option, action="append", default=[], metavar="PATH=VALUE", help=f"change a field for {what}"
        )
    parser.add_argument("--only", choices=["dropstudy", "baseline"], help="run just this side")
    parser.add_argument("--no-ray", action="store_true", help="pass --no-ray to the baseline")
    parser.add_argument("--no-warm-up", action="store_true", help="take the caches as they are")
    return parser.parse_args()


def main():
    options = parse_options()
    shipped = HERE / "workloads" / f"{options.workload}.json"
    study = changed(read_definition(str(shipped) if shipped.is_file() else options.workload), options.set)
    sides = {}
    if options.only != "baseline":
        if not options.no_warm_up:
            warm_up(study)
        sides["dropstudy"] = run_dropstudy(study)
    if options.only != "dropstudy":
        sides["baseline"] = run_baseline(changed(study, options.baseline_set), options.baseline, options.no_ray)
    report(study["name"], sides)


if __name__ == "__main__":
    try:
        main()
    except (SpecError, data.DataError) as error:
        sys.exit(str(error))
