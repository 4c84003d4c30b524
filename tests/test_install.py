"""The package works once installed: from a wheel and from a git URL, with nothing taken from the checkout."""

import json
import os
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from dropstudy.study import shipped_studies

CHECKOUT = Path(__file__).parents[1]
STUDY = {
    "dataset": "digits",
    "architecture": {"hidden": [32]},
    "training": {"epochs": 15, "batch_size": 32},
    "grid": {"noise.hidden": [0, 0.2]},
}


def run(*command, cwd, **settings):
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "RAY_ADDRESS")}
    done = subprocess.run(command, cwd=cwd, env=environment | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """What a commit of the working tree would hold."""
    copy = tmp_path_factory.mktemp("repository")
    for name in ("service", "trainer", "studies"):
        shutil.copytree(CHECKOUT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for path in filter(Path.is_file, CHECKOUT.iterdir()):
        if path.name == ".gitignore" or path.suffix in (".toml", ".md"):
            shutil.copy(path, copy)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@localhost")
    for command in (["init"], ["add", "."], ["commit", "--message", "Snapshot"]):
        run(*git, *command, cwd=copy, GIT_CONFIG_GLOBAL=os.devnull)
    return copy


def wheel(repository, folder):
    """Built from the source distribution, which tests that too."""
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, cwd=repository)
    return next(folder.glob("*.whl"))


def git_url(repository, folder):
    return f"git+{repository.as_uri()}"


def install(requirement, folder):
    """A new environment that borrows this one's dependencies, but not its editable link to the checkout."""
    venv.create(folder, symlinks=True)
    (next(folder.glob("lib/*/site-packages")) / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    options = ("--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed")
    run(folder / "bin/python", "-m", "pip", "install", *options, requirement, cwd=folder)
    return folder / "bin"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_package_runs_a_study(source, repository, tmp_path):
    scripts = install(source(repository, tmp_path), tmp_path / "environment")
    code = (
        "import json, dropstudy_trainer, dropstudy.study as study;"
        "print(json.dumps([dropstudy_trainer.__file__, study.__file__, list(study.shipped_studies())]))"
    )
    *modules, studies = json.loads(run(scripts / "python", "-c", code, cwd=tmp_path))
    assert all(Path(module).resolve().is_relative_to(scripts.parent.resolve()) for module in modules)
    assert studies == list(shipped_studies())

    (tmp_path / "study.json").write_text(json.dumps(STUDY))
    run(scripts / "dropstudy", "run", "study.json", "--store", "store", "--output", "rows.parquet", cwd=tmp_path)
    rows = pq.read_table(tmp_path / "rows.parquet").to_pylist()
    assert sorted((row["noise.hidden"], row["status"]) for row in rows) == [(0, "finished"), (0.2, "finished")]
    assert all(row["test_error"] < 0.15 for row in rows)
