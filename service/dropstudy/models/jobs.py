"""Files that take a while to make. Requests for the same one share a job."""

import mmap
import threading
import time
from collections.abc import Callable, Hashable, Iterator

from dropstudy.errors import ConflictError
from dropstudy_trainer.data import DataError

Content = bytes | mmap.mmap

MOST_JOBS = 32
KEPT_JOBS = 4
"""Of those that are done."""
ABANDONED_SECONDS = 120
"""A job that nobody has asked after for this long is stopped."""


class Job:
    def __init__(self, trial: str) -> None:
        self.trial, self.progress = trial, 0.0
        self.done = threading.Event()
        self.error: Exception | None = None
        self._asked_at = time.monotonic()
        self._content: Content | None = None

    @property
    def abandoned(self) -> bool:
        return time.monotonic() - self._asked_at > ABANDONED_SECONDS

    def result(self, seconds: float) -> Content | None:
        """The file, or None if it takes longer. Raises `SpecError` and `StoreError`."""
        self._asked_at = time.monotonic() + seconds
        if self.done.wait(seconds) and self.error:
            raise self.error
        return self._content

    def follow(self) -> Iterator[float | bytes]:
        """The progress once a second, and at last the file."""
        while (content := self.result(1)) is None:
            yield self.progress
        yield bytes(content)

    def run(self, work: Callable[["Job"], Content]) -> None:
        try:
            self._content = work(self)
        except DataError as error:
            self.error = ConflictError("dataset", str(error))
        except Exception as error:
            self.error = error
        self.done.set()


class Jobs:
    """Safe to use from several threads."""

    def __init__(self) -> None:
        self._jobs: dict[Hashable, Job] = {}
        self._lock = threading.Lock()

    def start(self, key: Hashable, trial: str, work: Callable[[Job], Content]) -> Job:
        """The job with this key. One that failed is tried again."""
        with self._lock:
            if key not in self._jobs or self._jobs[key].error:
                done = [key for key, job in self._jobs.items() if job.done.is_set()]
                if len(self._jobs) - len(done) >= MOST_JOBS:
                    raise ConflictError("trial", f"{MOST_JOBS} files are being made already; try again later", trial)
                for old in done[:-KEPT_JOBS]:
                    del self._jobs[old]
                self._jobs[key] = Job(trial)
                threading.Thread(target=self._jobs[key].run, args=(work,), daemon=True).start()
            return self._jobs[key]
