"""Times the page of a large study in headless Chromium, with an empty browser cache each time.

python tests/benchmarks/dashboard.py [--trials 10000] [--repeats 5]

The rows are made up, since the page's cost does not depend on what they say.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from browser import chromium, new_page
from harness import Server
from made_up import store_study

from dropstudy.store import Store

STAGES = {"findings and table": ".cells", "first chart": ".plot svg", "every chart": "main[data-drawn]"}


def definition(trials, seeds):
    levels = {"noise.input": 50, "noise.hidden": trials // seeds // 50}
    return {
        "name": f"{trials // seeds:,} cells × {seeds} seeds",
        "dataset": "digits",
        "architecture": {"hidden": [32, 32]},
        "training": {"epochs": 20},
        "grid": {axis: [round(0.8 * n / count, 6) for n in range(count)] for axis, count in levels.items()},
        "seeds": seeds,
    }


def visit(browser, url):
    """Seconds from the start of navigation to each stage."""
    page = new_page(browser)
    page.goto(url, wait_until="commit")
    times = [
        page.wait_for_function(f"() => document.querySelector('{s}') && performance.now()") for s in STAGES.values()
    ]
    seconds = [each.json_value() / 1000 for each in times]
    page.close()
    assert not page.complaints, page.complaints
    return seconds


def show(label, seconds):
    print(f"{label:<48}", *(f"{stage} {each:.2f} s" for stage, each in zip(STAGES, seconds, strict=True)), sep="  ")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        studies = [definition(options.trials, seeds) for seeds in (1, 5)]
        ids = [store_study(Store(f"{folder}/store"), study) for study in studies]
        with Server(f"{folder}/store", f"{folder}/log") as server, chromium() as browser:
            server.warm().client.get("/static/vega.js")  # Bundled once for each installation.
            time.sleep(5)  # Workers that have joined are still loading torch.
            show("the first page that this server shows", visit(browser, f"{server.url}/#/studies/{ids[0]}"))
            for study, key in zip(studies, ids, strict=True):
                visits = [visit(browser, f"{server.url}/#/studies/{key}") for _ in range(options.repeats)]
                show(f"{study['name']}, median of {options.repeats}", map(statistics.median, zip(*visits, strict=True)))


if __name__ == "__main__":
    main()
