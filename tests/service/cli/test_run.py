"""`dropstudy run`, as a user starts it."""

import ipaddress
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import psutil
import pytest
from harness import DROPSTUDY, descendants, endless, environment, small, survivors, until

from dropstudy.store import Store


def command(folder, definition, *arguments):
    (folder / "study.json").write_text(json.dumps(definition))
    return [*DROPSTUDY, "run", folder / "study.json", "--workers", "1", *arguments]


def run(folder, definition, *arguments, **variables):
    arguments = command(folder, definition, *arguments)
    return subprocess.run(arguments, cwd=folder, env=environment(**variables), capture_output=True, text=True)


@contextmanager
def started(arguments, folder, env):
    process = subprocess.Popen(arguments, cwd=folder, env=env, stderr=subprocess.PIPE, text=True)
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


def training(folder):
    """The record of the study that runs in the folder's default store, once it has trained for a while."""
    store = Store(str(folder / "dropstudy-store"))
    return until(lambda: next((record for record in store.studies.all() if record.seconds_left), None))


def test_help_loads_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *DROPSTUDY[1:], "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "serve" in result.stdout
    assert "argparse" in imported
    assert not imported & {"torch", "ray", "pyarrow", "fastapi"}


def test_a_client_command_loads_no_validator_and_no_arrays(server):
    arguments = [sys.executable, "-X", "importtime", *DROPSTUDY[1:], "plan", "demo", "--server", server.url]
    result = subprocess.run(arguments, env=environment(), capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "24 trials" in result.stdout
    assert not imported & {"pydantic", "numpy", "pyarrow"}


def test_under_uv_run_and_held_to_one_core_a_trial_uses_one_thread(tmp_path):
    """Ray changes how it starts workers when an ancestor's command line begins with `uv run`."""
    (tmp_path / "study.json").write_text(json.dumps(small(hidden=[1000, 1000])))
    held = f"taskset -c {min(os.sched_getaffinity(0))} {shlex.join(DROPSTUDY)}"
    (tmp_path / "run").write_text(f"{held} run study.json --output rows.csv; exit $?")
    subprocess.run(["uv", "run"], executable="sh", cwd=tmp_path, env=environment(), check=True, timeout=200)
    assert list(pd.read_csv(tmp_path / "rows.csv")["threads"]) == [1]


def test_a_stored_study_starts_no_ray_and_the_server_lists_it(client, server, tmp_path):
    definition = small(name="[bold]x", rate=0.051, grid={"noise.input": [0, 0.25]}, seeds=2)
    rows = client.rows(client.finish(definition)["id"])
    arguments = ("--store", server.store, "--output", "out/rows.parquet")
    result = run(tmp_path, definition, *arguments, RAY_ADDRESS="no cluster has this address")
    assert result.returncode == 0, result.stderr
    assert re.search(r"0\.25 +2 +[\d.]+% +[\d.]+%", result.stdout)
    assert "'[bold]x'" in result.stdout
    assert list(pd.read_parquet(tmp_path / "out/rows.parquet")["test_error"]) == [row["test_error"] for row in rows]
    newest = client.get("/studies").json()[0]
    assert (newest["owner"]["role"], newest["status"], newest["trials"]["reused"]) == ("run", "finished", 4)


@pytest.mark.parametrize(
    ("definition", "arguments", "variables", "message"),
    [
        (small(noise={"hidden": 2}), [], {}, "noise.hidden"),
        (small(dataset="mnist"), [], {"DROPSTUDY_DATA": "empty"}, "empty/mnist"),
        (small(), ["--output", "rows.xlsx"], {}, "must end in"),
        (small(), ["--store", "session_1/runtime_resources/store"], {}, "vanish"),
        (small(), [], {"DROPSTUDY_GPUS": "many"}, "DROPSTUDY_GPUS"),
        (small(), [], {"RAY_ADDRESS": "ray://127.0.0.1:1"}, "ray job submit"),
    ],
)
def test_bad_input_is_named_before_anything_starts(tmp_path, definition, arguments, variables, message):
    result = run(tmp_path, definition, *arguments, **variables)
    assert (result.returncode, message in result.stderr, "Traceback" in result.stderr) == (2, True, False)


def test_a_gpu_that_the_machine_lacks_fails_the_study_with_that_reason(tmp_path):
    result = run(tmp_path, small(), "--gpus", "1", CUDA_VISIBLE_DEVICES="")
    assert (result.returncode, "1 of a GPU" in result.stderr) == (1, True)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_command(tmp_path, how):
    with started(command(tmp_path, endless()), tmp_path, environment()) as process:
        record = training(tmp_path)
        family = descendants(process.pid)
        scratch = Path(descendants(process.pid, "engine.driver")[0].cwd())
        process.send_signal(how)
        code = process.wait(30)
    store = Store(str(tmp_path / "dropstudy-store"))
    assert len(family) >= 4
    assert store.studies.get(record.id).status == "interrupted"
    if how == signal.SIGINT:
        assert (code, survivors(family), len(store.checkpoints.positions())) == (130, [], 1)
    assert until(lambda: not survivors(family) and not scratch.exists(), seconds=10)


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_the_embedded_ray_listens_on_loopback_only_and_calls_nothing_outside(tmp_path):
    """With none of Ray's variables set and an empty home folder, so that the launcher's guard is all there is."""
    (home := tmp_path / "home").mkdir()
    env = {name: value for name, value in environment(HOME=home).items() if not name.startswith("RAY_")}
    calls = "trace=connect,sendto,sendmsg,sendmmsg"
    trace = ["strace", "-f", "--seccomp-bpf", "-qq", "-s0", "-e", calls, "-e", "signal=none", "-o", tmp_path / "trace"]
    with started([*trace, *command(tmp_path, endless())], tmp_path, env) as process:
        training(tmp_path)
        sockets = [found for member in descendants(process.pid) for found in member.net_connections()]
        worker = descendants(process.pid, "raylet/raylet")[0].environ()
        psutil.Process(process.pid).children()[0].terminate()
        process.wait(30)
    listening = {found.laddr.ip for found in sockets if found.status in (psutil.CONN_LISTEN, psutil.CONN_NONE)}
    called = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', (tmp_path / "trace").read_text()))
    for addresses in (listening, called):
        assert addresses
        assert [a for a in addresses if not ipaddress.ip_address(a.removeprefix("::ffff:")).is_loopback] == []
    assert "htons(53)" not in (tmp_path / "trace").read_text()
    assert (worker["RAY_AUTH_MODE"], len(worker["RAY_AUTH_TOKEN"])) == ("token", 64)
    assert not (home / ".ray").exists()
