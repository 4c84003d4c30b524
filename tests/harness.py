"""Real servers and commands for tests and benchmarks. Every Ray that they start runs under the launcher's guard."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil

DROPSTUDY = [sys.executable, "-m", "dropstudy"]
VARYING = ("train_seconds", "finished_at", "stack_size", "threads", "host")
"""The columns that may differ between two trainings of one trial."""


def environment(**extra):
    """The caller's own store, token and cluster must never reach a test, and no test downloads."""
    keep = ("DROPSTUDY_DATA", "DROPSTUDY_CACHE")
    inherited = {k: v for k, v in os.environ.items() if k in keep or not k.startswith(("DROPSTUDY_", "RAY_ADDRESS"))}
    return inherited | {"DROPSTUDY_MIRROR": "off"} | {name: str(value) for name, value in extra.items()}


def small(**changes):
    """A study that trains in a blink. Give `rate` a value of its own to keep its trials apart from other tests'."""
    training = {"epochs": changes.pop("epochs", 2), "learning_rate": changes.pop("rate", 0.03)}
    base = {"name": "small", "dataset": "digits", "architecture": {"hidden": changes.pop("hidden", [16])}}
    return base | {"scheme": "dropout", "noise": {"hidden": 0.2}, "training": training} | changes


def endless(**changes):
    """A study whose trials are too wide to stack, and take hours."""
    return small(**{"name": "endless", "hidden": [1024, 512], "epochs": 100_000} | changes)


def comparable(rows):
    return [{column: value for column, value in row.items() if column not in VARYING} for row in rows]


def until(condition, seconds=120, interval=0.05):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(interval)
    return value


def free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def descendants(pid, containing=""):
    found = []
    for process in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.Error):
            if containing in " ".join(process.cmdline()) and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def survivors(processes):
    alive = []
    for process in processes:
        with suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
    return alive


class Client(httpx.Client):
    def __init__(self, url):
        super().__init__(base_url=url, timeout=60, trust_env=False)

    def submit(self, definition):
        response = self.post("/studies", json=definition)
        assert response.status_code == 201, response.text
        return response.json()["id"]

    def study(self, study):
        return self.get(f"/studies/{study}").raise_for_status().json()

    def wait(self, study, condition=lambda record: record["status"] not in ("queued", "running"), **options):
        return until(lambda: condition(record := self.study(study)) and record, **options)

    def rows(self, study, **parameters):
        return self.get(f"/studies/{study}/results", params=parameters).raise_for_status().json()["rows"]

    def finish(self, definition):
        """Submit a study and return its record once it has finished."""
        record = self.wait(self.submit(definition))
        assert record["status"] == "finished", record
        return record


class Server:
    """`dropstudy serve` on a free port, with two workers at most. Use it in a `with` block."""

    def __init__(self, store, log, *arguments, **variables):
        self.store, self.log = store, Path(log)
        self._command = [*DROPSTUDY, "serve", "--port", "0", "--store", str(store), *arguments]
        self._environment = environment(**{"DROPSTUDY_WORKERS": 2, "DROPSTUDY_GPUS": 0} | variables)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        with self.log.open("a") as log:
            start = log.tell()
            self.process = subprocess.Popen(self._command, env=self._environment, stdout=log, stderr=log)

        def address():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(rb"serving .* at (http://\S+)\n", self.log.read_bytes()[start:])

        self.url = until(address)[1].decode()
        self.client = Client(self.url)
        return self

    def stop(self, how=signal.SIGTERM):
        self.client.close()
        self.process.send_signal(how)
        return self.process.wait(60)

    def workers(self):
        return descendants(self.process.pid, "ray::StudyWorker")

    def warm(self):
        """Wait until every worker has joined."""
        wanted = min(2, psutil.cpu_count())
        until(lambda: self.client.get("/health").json()["workers"] >= wanted)
        return self
