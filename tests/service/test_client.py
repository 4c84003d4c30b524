"""The Python door, and the commands that are built on it."""

import io
import json
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest
from harness import DROPSTUDY, endless, environment, small

import dropstudy
from dropstudy.errors import NotFoundError


@pytest.fixture
def python(server, client):
    with dropstudy.Client(server.url) as connected:
        yield connected


@pytest.fixture
def command(server, client, tmp_path):
    def run(*arguments, code=0):
        variables = environment(DROPSTUDY_URL=server.url)
        done = subprocess.run([*DROPSTUDY, *arguments], env=variables, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stderr if code == 2 else done.stdout

    return run


def test_a_client_gives_data_frames(python, tmp_path, capsys):
    definition = small(rate=0.0441, seeds=3, grid={"noise.input": np.array([0, 0.25])})
    assert python.plan(definition)["to_train"] == 6
    rows = python.run(definition, progress=True)
    study = rows.attrs["study"]
    assert "100%" in (bar := capsys.readouterr().err) and "6/6 trials finished" in bar
    assert list(rows["noise.input"]) == [0] * 3 + [0.25] * 3 and len(rows["curve.train_loss"][0]) == 2
    some = python.results(study, {"noise.input": 0.25, "architecture.hidden": [16]}, ["seed"], sort=["-seed"])
    assert some.to_dict("list") == {"seed": [2, 1, 0]}
    summary = python.summary(study)
    assert list(summary["test_error.mean"]) == pytest.approx(list(rows.groupby("noise.input")["test_error"].mean()))
    assert python.model(study, tmp_path / "m").trial["noise.input"] == summary.attrs["best"]["noise.input"]
    assert python.studies().set_index("id").loc[study["id"], "trials.finished"] == 6
    python.delete(study)
    with pytest.raises(NotFoundError):
        python.study(study)


def test_a_search_is_a_data_frame_too(python):
    rows = python.run(small(rate=0.0442, search={"space": {"noise.hidden": {"low": 0, "high": 0.8}}, "trials": 4}))
    points = python.search(rows.attrs["study"])
    assert list(points["noise.hidden"]) == list(rows["noise.hidden"])
    assert list(points["error"][points["best"]]) == [rows["validation_error"].min()]


def test_refusals_and_unfinished_studies_raise(python):
    with pytest.raises(dropstudy.SpecError) as refusal:
        python.submit(small(noise={"hidden": 2}))
    assert (refusal.value.field, refusal.value.value) == ("noise.hidden", 2)
    for odd in ("", "..", "a/b"):
        with pytest.raises(NotFoundError):
            python.study(odd)
    submit = python.submit
    python.submit = lambda definition: python.cancel(submit(definition))
    with pytest.raises(dropstudy.StudyError, match="cancelled") as ended:
        python.run(endless(rate=0.0443))
    assert ended.value.rows.empty


def test_the_token_is_sent_and_a_stranger_is_named(monkeypatch):
    seen = []

    class Stranger(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers["Authorization"])
            self.send_response(200)
            self.end_headers()

    monkeypatch.setenv("DROPSTUDY_TOKEN", "secret\n")
    with HTTPServer(("127.0.0.1", 0), Stranger) as stranger:
        threading.Thread(target=stranger.handle_request).start()
        with pytest.raises(dropstudy.ServerError, match="not a dropstudy server"):
            dropstudy.Client(f"127.0.0.1:{stranger.server_port}").study("a")
    assert seen == ["Bearer secret"]
    with socket.socket() as deaf, pytest.raises(dropstudy.ServerError, match="dropstudy serve"):
        deaf.bind(("127.0.0.1", 0))
        dropstudy.Client(f"127.0.0.1:{deaf.getsockname()[1]}").studies()


def test_run_needs_no_server_and_reuses_the_store(python, server):
    definition = small(rate=0.0444, seeds=2)
    served, rows = python.run(definition), dropstudy.run(definition, server.store)
    pd.testing.assert_frame_equal(rows, served)
    assert rows.attrs["study"]["trials"]["reused"] == 2


def test_commands_take_a_study_from_plan_to_model(command, server, tmp_path):
    (tmp_path / "mine.json").write_text(
        json.dumps({k: v for k, v in small(rate=0.0445, seeds=2).items() if k != "name"})
    )
    assert "1 cell × 2 seeds = 2 trials" in command("plan", "mine.json")
    study = command("submit", "mine.json").strip()
    assert "is finished: 2 of 2" in command("watch", study)
    assert next(line for line in command("list").splitlines() if study in line).split()[3:] == [
        "finished",
        "2/2",
        "mine",
    ]
    assert list(pd.read_csv(io.StringIO(command("results", study, "--where", "seed=1")))["seed"]) == [1]
    command("results", study, "--output", "out/rows.json")
    assert json.loads((tmp_path / "out/rows.json").read_text())["total"] == 2
    assert json.loads(command("plan", "mine.json", "--store", str(server.store), "--json"))["stored"] == 2
    fetched = dropstudy.Model.load(tmp_path / command("model", study).strip())
    command("model", study, "--store", str(server.store), "--output", "read.safetensors")
    assert dropstudy.Model.load(tmp_path / "read.safetensors").trial == fetched.trial


def test_commands_cancel_and_resume(command, python):
    study = python.submit(endless(rate=0.0446))["id"]
    assert "is cancelled" in command("cancel", study)
    assert "is cancelled" in command("watch", study, code=1)
    assert "is cancelled" not in command("resume", study)
    assert "no study has this id" in command("cancel", "nope", code=2)


def test_talking_to_a_server_loads_nothing_slow():
    slow = {"pandas", "pyarrow", "optuna", "ray", "torch", "scipy", "numpy"}
    code = "import sys, dropstudy.cli; dropstudy.Client(); print(*sys.modules)"
    assert not slow & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
