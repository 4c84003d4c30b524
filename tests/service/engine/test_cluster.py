"""An existing cluster: jobs, several nodes and declared GPUs."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from harness import DROPSTUDY, Server, comparable, descendants, environment, free_ports, small, until

from dropstudy.engine.launcher import Scratch, end_session, guard

CHECKOUT = Path(__file__).parents[3]


class Cluster:
    def __init__(self, scratch):
        port, agent = free_ports(2)
        self.url, self.variables, self.cache = f"http://127.0.0.1:{port}", guard(scratch), scratch / "cache"
        self.process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("cluster.py"), str(port), str(agent)],
            env=environment(**self.variables, DROPSTUDY_CACHE=self.cache),
            cwd=scratch,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def change(self, node):
        print(json.dumps(node), file=self.process.stdin, flush=True)
        until(lambda: self.process.stdout.readline() == "done\n")

    def workers(self):
        return descendants(self.process.pid, "ray::StudyWorker")


@pytest.fixture(scope="module")
def cluster():
    scratch = Scratch()
    started = Cluster(scratch.path)
    try:
        started.variables["RAY_ADDRESS"] = started.process.stdout.readline().strip()
        assert started.variables["RAY_ADDRESS"].startswith("127.0.0.1:")
        yield started
    finally:
        end_session(started.process.pid)
        started.process.communicate()
        scratch.remove()


def run(*command, folder, **variables):
    return subprocess.run(command, cwd=folder, env=environment(**variables), capture_output=True, text=True)


def test_fractional_gpus_pack_workers_and_a_lost_node_changes_no_row(cluster, client, tmp_path):
    """The head has a CPU and no GPU. The other node's GPU is only declared, so its workers train on the CPU."""
    definition = small(rate=0.08, hidden=[700, 700], epochs=30, seeds=3)
    cluster.change({"num_cpus": 4, "num_gpus": 1})
    settings = {"DROPSTUDY_GPUS": 0.5, "DROPSTUDY_WORKERS": 8, "DROPSTUDY_CHECKPOINT_SECONDS": 0.5}
    with Server(tmp_path / "store", tmp_path / "log", **cluster.variables | settings) as server:
        study = server.client.submit(definition)
        server.client.wait(study, lambda record: record["trials"]["running"] == 2)
        until(lambda: any((tmp_path / "store/checkpoints").glob("*")))
        assert len(cluster.workers()) == 2
        cluster.change(None)
        waiting = server.client.wait(study, lambda record: record["message"])
        assert (waiting["status"], "0.5 of a GPU" in waiting["message"]) == ("running", True)
        cluster.change({"num_cpus": 1, "num_gpus": 1})
        assert server.client.wait(study)["status"] == "finished"
        rows = server.client.rows(study)
    cluster.change(None)
    assert comparable(rows) == comparable(client.rows(client.finish(definition)["id"]))
    assert not cluster.cache.exists(), "a worker read the data set by itself"
    assert until(lambda: not cluster.workers())


def test_a_job_runs_the_built_wheel_and_the_server_shows_its_study(cluster, client, server, tmp_path):
    site, work = tmp_path / "site", tmp_path / "work"
    build = run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, folder=CHECKOUT)
    options = ("--no-deps", "--no-index", "--target", site)
    install = run(sys.executable, "-m", "pip", "install", *options, *tmp_path.glob("*.whl"), folder=tmp_path)
    assert (build.returncode, install.returncode) == (0, 0), build.stderr + install.stderr
    work.mkdir()
    (work / "study.json").write_text(json.dumps(small(name="a job", rate=0.081, seeds=3)))
    runtime = json.dumps({"working_dir": str(work), "env_vars": {"PYTHONPATH": str(site)}})
    submit = [Path(sys.executable).with_name("ray"), "job", "submit", "--runtime-env-json", runtime, "--"]
    variables = cluster.variables | {"RAY_ADDRESS": cluster.url}

    job = run(*submit, site / "bin/dropstudy", "run", "study.json", "--store", server.store, folder=work, **variables)
    assert job.returncode == 0, job.stdout + job.stderr
    record = client.get("/studies").json()[0]
    assert (record["name"], record["status"], len(client.rows(record["id"]))) == ("a job", "finished", 3)
    assert list(site.glob("dropstudy_trainer/**/*.nbi")), "the worker compiled kernels other than the wheel's"

    job = run(*submit, site / "bin/dropstudy", "run", "study.json", folder=work, **variables)
    assert (job.returncode, "would vanish with the job" in job.stdout) == (1, True)


def test_workers_of_another_version_are_refused(cluster, tmp_path):
    (tmp_path / "dropstudy-0.0.1.dist-info").mkdir()
    (tmp_path / "dropstudy-0.0.1.dist-info/METADATA").write_text("Name: dropstudy\nVersion: 0.0.1\n")
    (tmp_path / "study.json").write_text(json.dumps(small()))
    result = run(*DROPSTUDY, "run", "study.json", folder=tmp_path, PYTHONPATH=tmp_path, **cluster.variables)
    assert (result.returncode, "the driver has dropstudy 0.0.1" in result.stderr) == (1, True)
