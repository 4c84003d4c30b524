"""The driver's tie to the engine that started it, and how the driver ends."""

import ctypes
import os
import shutil
import sys
import threading
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from typing import NoReturn

from dropstudy.engine import launcher
from dropstudy.engine.messages import CRASHED, Command, Event
from dropstudy.settings import Settings

_PR_SET_CHILD_SUBREAPER = 36
_ending = threading.Lock()


class Link:
    """When the engine's end of the socket closes, however that came about, everything ends."""

    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        if sys.platform == "linux":  # Adopt Ray's orphans, since a container's first process may never reap them.
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self._connection = Connection(descriptor)
        self._lock = threading.Lock()
        self.scratch = Path.cwd()
        self.settings: Settings = self._connection.recv()
        self.commands: SimpleQueue[Command] = SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, event: Event) -> None:
        with suppress(OSError), self._lock:  # `_listen` is ending the process.
            self._connection.send(event)

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self.commands.put(self._connection.recv())
        end(0, remove=self.scratch)


def end(code: int, last_words: str = "", remove: Path | None = None) -> NoReturn:
    """End Ray's processes and this one. Nothing in them is worth a slow shutdown, since the store is the record."""
    with _ending:
        launcher.end_session(os.getpid())
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        if remove:
            shutil.rmtree(remove, ignore_errors=True)
        with suppress(OSError):
            print(last_words, file=sys.stderr, flush=True)
        os._exit(code)


def crash() -> NoReturn:
    """End on the current exception. The engine reports its last lines, and starts a new driver."""
    end(CRASHED, traceback.format_exc())
