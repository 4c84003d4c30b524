"""Starts Ray's driver in a child process that reaches nothing outside and leaves nothing behind."""

import fcntl
import logging
import os
import secrets
import shutil
import site
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from dropstudy.engine.messages import CRASHED, Command, Event, Exited
from dropstudy.settings import Settings

log = logging.getLogger("dropstudy")

_PREFIX = "dropstudy-"
_LONGEST_TEMP = 20
"""Ray's sockets lie deep inside the scratch folder, and a socket's path is limited to about 100 bytes."""
_GRACE_SECONDS = 2
_PATH_VARIABLES = ("DROPSTUDY_DATA", "DROPSTUDY_CACHE", "NUMBA_CACHE_DIR")
_DRIVER_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:0/",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Under `uv run`, Ray would take our scratch folder for the project.
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),  # The store is the record, not Tune's snapshots.
    "TUNE_MAX_PENDING_TRIALS_PG": "256",
}


def guard(folder: Path) -> dict[str, str]:
    """The variables under which a Ray head listens on loopback only, needs a token and calls no outside address.

    A head asks cloud metadata services where it runs, even with usage statistics off, unless it finds a cluster
    configuration in its home folder. So it gets a home of its own in `folder`, and keeps the user's caches.
    """
    home = folder / "home"
    home.mkdir(exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return _DRIVER_ENVIRONMENT | {
        "HOME": str(home),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path("~/.cache").expanduser()),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_TMPDIR": str(folder),
        "RAY_ROTATION_MAX_BYTES": str(2**22),
        "RAY_ROTATION_BACKUP_COUNT": "1",
        "RAY_task_events_report_interval_ms": "0",  # A record of every report would fill the head's memory.
        "RAY_enable_metrics_collection": "0",
        "RAY_prestart_worker_first_driver": "0",
        "RAY_enable_worker_prestart": "0",  # Tune's workers cannot use prestarted processes.
    }


def end_session(session: int) -> None:
    """Kill every other process of a session that we started. Ray's workers leave its process group, but not this."""
    deadline = time.monotonic() + 5
    while (found := _living(session)) and time.monotonic() < deadline:
        for process in found:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.01)


def _living(session: int) -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if pid != os.getpid() and os.getsid(pid) == session:
                process = psutil.Process(pid)
                if process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                    found.append(process)
    return found


class Scratch:
    """A private temporary folder. If its owner is killed, the next one to be made removes it."""

    def __init__(self) -> None:
        parent = Path(tempfile.gettempdir())
        parent = parent if len(str(parent)) <= _LONGEST_TEMP else Path("/tmp")
        for stale in parent.glob(f"{_PREFIX}*/owner.lock"):
            with suppress(OSError), stale.open() as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(stale.parent, ignore_errors=True)
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        self._lock = (self.path / "new.lock").open("w")
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        (self.path / "new.lock").rename(self.path / "owner.lock")

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self._lock.close()


class Driver:
    """The engine's end of the child process. Whichever of the two dies, the other ends all of Ray's processes."""

    def __init__(self, settings: Settings, deliver: Callable[["Driver", Event], None]) -> None:
        self._scratch = Scratch()
        self._socket, theirs = socket.socketpair()
        with theirs, (self._scratch.path / "driver.log").open("wb") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "dropstudy.engine.driver", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=self._scratch.path,  # Ray puts the driver's folder on every worker's import path.
                env=_environment(),
                start_new_session=True,
            )
        self._link = Connection(self._socket.dup().detach())
        self._link.send(settings.model_copy(update={"token": None}))
        self._listener = threading.Thread(target=self._listen, args=[deliver], name="driver", daemon=True)
        self._listener.start()

    def send(self, command: Command) -> None:
        with suppress(OSError):  # `Exited` is on its way.
            self._link.send(command)

    def stop(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
        self._listener.join(_GRACE_SECONDS)
        self._process.kill()
        self._listener.join()
        self._link.close()
        self._socket.close()

    def _listen(self, deliver: Callable[["Driver", Event], None]) -> None:
        try:
            with suppress(EOFError, OSError):
                while True:
                    deliver(self, self._link.recv())
        finally:
            self._process.kill()
            end_session(self._process.pid)
            code = self._process.wait()
            reason = f"was killed by signal {-code}" if code < 0 else f"ended: {self._last_words()}"
            self._scratch.remove()
            deliver(self, Exited(f"Ray's driver {reason}", code == CRASHED))

    def _last_words(self) -> str:
        with suppress(OSError):
            lines = (self._scratch.path / "driver.log").read_text(errors="replace").strip().splitlines()
            if lines:
                log.info("the end of the driver's log:\n%s", "\n".join(lines[-20:]))
                return lines[-1].strip()[:600]
        return "it left no message"


def _environment() -> dict[str, str]:
    environment = os.environ | _DRIVER_ENVIRONMENT
    for name in ("DROPSTUDY_TOKEN", "DROPSTUDY_STORE", "RAY_ADDRESS"):
        environment.pop(name, None)
    for name in filter(environment.get, _PATH_VARIABLES):
        environment[name] = str(Path(environment[name]).expanduser().absolute())
    if search := environment.get("PYTHONPATH"):
        environment["PYTHONPATH"] = os.pathsep.join(str(Path(part).absolute()) for part in search.split(os.pathsep))
    return environment
