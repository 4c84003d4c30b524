"""What the store knows about a study and about an engine, apart from rows."""

import os
import socket
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import psutil
from pydantic import BaseModel, ConfigDict, Field

from dropstudy_trainer.spec import TrialSpec

Status = Literal["queued", "running", "finished", "failed", "cancelled", "interrupted"]
Role = Literal["server", "run"]

SILENT_SECONDS = 30
"""An engine on another machine counts as dead once its heartbeat is this old."""


class Cell(NamedTuple):
    """One setting of a study, with a trial for each seed."""

    spec: TrialSpec
    fingerprint: str
    seeds: list[int]
    trial_ids: list[str]


class _Record(BaseModel):
    model_config = ConfigDict(
        frozen=True, use_attribute_docstrings=True, json_schema_serialization_defaults_required=True
    )


class Counts(_Record):
    """`total` is the sum of `queued`, `running`, `finished` and `failed`."""

    total: int = 0
    queued: int = 0
    running: int = 0
    finished: int = 0
    """Includes trials that diverged or were pruned."""
    failed: int = 0
    reused: int = 0
    """Those of `finished` that were not trained for this study."""


class Owner(_Record):
    """The engine that runs a study."""

    id: str
    role: Role


class StudyRecord(_Record):
    """A study and how far it has come."""

    id: str
    name: str
    status: Status = "queued"
    trials: Counts = Counts()
    progress: float = 0.0
    """The share of the study's training that is done, from 0 to 1."""
    seconds_left: float | None = None
    message: str | None = None
    """Why the study failed, or what it is waiting for."""
    axes: list[str] = []
    """The result columns that vary between cells."""
    created_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    ended_at: datetime | None = None
    owner: Owner

    @property
    def active(self) -> bool:
        return self.status in ("queued", "running")

    def ended(self, status: Status, message: str | None = None) -> "StudyRecord":
        trials = self.trials.model_copy(update={"queued": self.trials.queued + self.trials.running, "running": 0})
        return self.model_copy(update={"status": status, "message": message, "trials": trials, "seconds_left": None})


@cache
def _machine() -> str:
    """Equal for two processes only if each can look the other up by process id."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip() + str(Path("/proc/self/ns/pid").readlink())
    return socket.gethostname()


class Heartbeat(_Record):
    """An engine's sign of life. It also claims the trials in training, which other engines then leave alone."""

    training: list[str] = []
    at: float = Field(default_factory=time.time)
    machine: str = Field(default_factory=_machine)
    pid: int = Field(default_factory=os.getpid)

    @property
    def alive(self) -> bool:
        recent = time.time() - self.at < SILENT_SECONDS
        if self.machine != _machine():
            return recent
        try:
            process = psutil.Process(self.pid)
            same = recent or process.create_time() < self.at  # A process id can be given out again.
            return same and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False
