"""Does what needs torch in a child process, so that torch never loads in a server.

The child reads a request in JSON, and then any bytes that go with it, from standard input. It writes lines of JSON to
standard output: its progress, and then the outcome, which a file follows. It ends when nobody reads them any more.
"""

import gc
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from importlib import import_module
from typing import IO, Any

from dropstudy.errors import ConflictError
from dropstudy.models.jobs import Job
from dropstudy.settings import cores
from dropstudy.store import Store
from dropstudy_trainer import data
from dropstudy_trainer.spec import TrialSpec

AT_ONCE = 2
_slots = threading.Semaphore(AT_ONCE)


def call(
    module: str, job: Job, store: Store, spec: TrialSpec, request: dict[str, Any], given: bytes, out: IO[bytes]
) -> Any:
    """Run the function `work` of `module`, copy its file to `out`, and return its outcome. Raises `ConflictError`."""
    request = request | {"store": store.files.location, "spec": spec.model_dump(mode="json")}
    command, pipe = [sys.executable, "-P", "-m", __name__, module], subprocess.PIPE
    with _slots, tempfile.TemporaryFile() as errors:
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors) as child:
            assert child.stdin and child.stdout
            with suppress(BrokenPipeError), child.stdin:
                child.stdin.write(json.dumps(request).encode() + b"\n" + given)
            for message in map(json.loads, child.stdout):
                if "outcome" in message:
                    shutil.copyfileobj(child.stdout, out)
                    break
                job.progress = message["progress"]
                if job.abandoned:
                    child.kill()
        if not child.returncode:
            return message["outcome"]
        errors.seek(0)
        cause = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
    raise ConflictError("trial", f"could not be worked on: {cause or f'code {child.returncode}'}", job.trial)


class Parent:
    """The child's view of the process that started it."""

    def __init__(self, out: IO[bytes]) -> None:
        import torch

        self.request = json.loads(sys.stdin.buffer.readline())
        self.given, self.spec = sys.stdin.buffer.read(), TrialSpec.model_validate(self.request["spec"])
        self.store = Store(self.request["store"]) if self.spec.dataset.content else None
        self.dataset = data.load(self.spec.dataset)
        self.device = "cuda" if self.request["device"] != "cpu" and torch.cuda.is_available() else "cpu"
        self.threads = min(4, cores())
        self._out = out

    def progress(self, share: float) -> None:
        self._say({"progress": share})

    def conclude(self, outcome: Any = None) -> IO[bytes]:
        """Gives the place to write the file to."""
        self._say({"outcome": outcome})
        return self._out

    def _say(self, message: dict[str, Any]) -> None:
        self._out.write(json.dumps(message).encode() + b"\n")
        self._out.flush()


def _serve(module: str) -> None:
    with os.fdopen(os.dup(1), "wb") as channel:
        os.dup2(2, 1)  # Whatever a library prints must not get among the messages.
        gc.disable()  # Collecting among torch's modules, and taking them down at the end, would add a second.
        work = import_module(module).work
        gc.freeze()
        gc.enable()
        work(Parent(channel))
    os._exit(0)


if __name__ == "__main__":
    _serve(sys.argv[1])
