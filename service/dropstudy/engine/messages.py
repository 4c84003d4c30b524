"""What passes between the engine, its Ray driver and the workers. A worker answers each order with one report."""

from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, Literal

from dropstudy_trainer import schemes
from dropstudy_trainer.identity import NUMERICS
from dropstudy_trainer.spec import DatasetSpec, TrialSpec

Curves = dict[str, list[float]]
CRASHED = 70
"""The driver's exit code after an exception."""


def build() -> str:
    """What must be equal on the driver and on every worker."""
    versions = ".".join(str(schemes.version(scheme)) for _, scheme in sorted(schemes.registry().items()))
    return f"{version('dropstudy')} (numerics {NUMERICS}/{versions})"


@dataclass
class Start:
    """A stack to take up, in place of any that the worker holds."""

    specs: dict[str, TrialSpec]
    """By trial id."""
    fingerprint: str
    position: int = 0
    """Of the checkpoints to resume from, or 0 to start afresh."""
    keep_weights: frozenset[str] = frozenset()
    cell_size: int = 0
    """If not 0, the seeds of a cell, and weights are not wanted of cells that the stack itself has beaten."""
    dataset: Any = None
    """A Ray object reference, which the driver fills in."""
    checkpoints: list[bytes] | None = None
    """The driver fills these in."""


@dataclass
class Order:
    """The parts are carried out from top to bottom."""

    worker: str
    retire: bool = False
    drop: list[str] = field(default_factory=list)
    prune: list[str] = field(default_factory=list)
    start: Start | None = None
    checkpoint: bool = False
    """Save the stack instead of training it."""
    seconds: float = 0.0
    threads: int = 1
    review_epoch: int | None = None
    """Stop at the end of this epoch, and report the curves."""


@dataclass
class Ending:
    status: str
    measures: dict[str, Any]
    weights: bytes | None = None
    """The driver stores these and takes them out."""


@dataclass
class Failure:
    """The worker has lost its stack."""

    kind: Literal["error", "memory", "checkpoint", "data", "lost"]
    reason: str


@dataclass
class Report:
    worker: str
    ended: dict[str, Ending] = field(default_factory=dict)
    progress: float = 0.0
    epoch: int = 0
    curves: dict[str, Curves] = field(default_factory=dict)
    position: int = 0
    """Of the checkpoints just taken, or 0."""
    checkpoints: dict[str, bytes] = field(default_factory=dict)
    """The driver stores these and takes them out."""
    failure: Failure | None = None
    warning: str | None = None


@dataclass
class Joined:
    """A worker is ready for its first order."""

    worker: str
    node: str
    host: str
    cores: int
    """All those of its node."""
    gpu_bytes: int | None = None
    """Its share of a GPU's memory, or None if it trains on the CPU."""
    warning: str | None = None


@dataclass
class Left:
    """A worker has ended, perhaps before it joined."""

    worker: str
    reason: str | None = None
    """None if it was told to."""


@dataclass
class Capacity:
    workers: int = 0
    """How many the cluster's present nodes can hold."""
    exclusive: bool = False
    """Nobody else is using the cluster's CPUs, so a trial may borrow idle ones."""
    shortage: str | None = None
    """What the cluster lacks, if it can hold no worker."""


@dataclass
class Want:
    """The number of workers that the driver should keep or ask for."""

    workers: int


@dataclass
class Prefetch:
    dataset: DatasetSpec
    fingerprint: str


@dataclass
class Refused:
    """No study can run on this cluster, and trying again will not help."""

    reason: str


@dataclass
class Exited:
    """The driver is gone, and its workers with it."""

    reason: str
    crashed: bool = False
    """It ended on an exception of its own, such as a cluster that cannot be reached."""


Command = Order | Want | Prefetch
Event = Report | Joined | Left | Capacity | Refused | Exited
