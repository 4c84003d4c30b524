"""The benchmarks keep working. Nothing here is timed."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from dropstudy.study import expand, read_definition
from dropstudy_trainer.schemes import BUILT_IN

HERE = Path(__file__).parent


def run(script, *arguments):
    done = subprocess.run([sys.executable, HERE / script, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("path", sorted(HERE.glob("workloads/*.json")), ids=lambda path: path.stem)
def test_workloads_are_valid(path):
    study = expand(read_definition(str(path)))
    assert len(study.cells) * len(study.seeds) == (256 if path.stem == "digits-many-small" else 2)


def test_the_baseline_learns_under_every_scheme_and_each_differs(tmp_path):
    study = {
        "dataset": "digits",
        "architecture": {"hidden": [96, 48]},
        "noise": {"input": 0.1, "hidden": 0.2},
        "training": {"epochs": 5, "optimizer": "adam", "learning_rate": 0.01, "weight_decay": 1e-4},
        "grid": {"scheme": list(BUILT_IN), "architecture.batch_norm": [False, True]},
    }
    (tmp_path / "study.json").write_text(json.dumps(study))
    rows = json.loads(run("stock.py", tmp_path / "study.json", "--no-ray"))["rows"]
    assert len({(row["sparsity.1"], row["sparsity.2"]) for row in rows}) == 2 * len(BUILT_IN)
    assert max(row["test_error"] for row in rows) < 0.2


def test_both_sides_of_a_comparison_reach_a_similar_error():
    settings = ("--set", "training.epochs=30", "--set", "grid={noise.hidden: [0.1]}")
    output = run("compare.py", "digits-many-small", *settings, "--no-ray", "--no-warm-up")
    ours, theirs = map(float, re.search(r"Test error, % +(\S+) ± \S+ +(\S+) ±", output).groups())
    assert ours == pytest.approx(theirs, abs=2)
    assert re.search(r"[\d.]+x in training, [\d.]+x in wall time", output)
