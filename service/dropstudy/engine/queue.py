"""The trials that an engine's studies still need, grouped so that a stack can be taken at once. Does no I/O."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice

from dropstudy.engine.policy import Policy
from dropstudy.store import Cell
from dropstudy_trainer import data, sizing
from dropstudy_trainer.spec import TrialSpec


@dataclass(eq=False, slots=True)
class Kind:
    """What the trials of a stack have in common."""

    spec: TrialSpec
    fingerprint: str
    shape: data.Shape
    work: float
    most: int = sizing.MOST_TRIALS
    """Falls when a stack runs out of memory."""


@dataclass(eq=False, slots=True)
class Trial:
    id: str
    cell: TrialSpec
    """With the trial's own fold."""
    seed: int
    kind: Kind
    position: int = 0
    """Of its latest checkpoint."""
    progress: float = 0.0
    studies: list[Line] = field(default_factory=list)
    most: int = sizing.MOST_TRIALS
    """Falls when its stack fails, until the trial at fault is alone."""
    errors: int = 0
    deaths: int = 0
    group: Hashable = None
    """The key under which it waits, or None while it is in training, here or in another engine."""

    @property
    def spec(self) -> TrialSpec:
        return self.cell.with_seed(self.seed)


@dataclass(eq=False, slots=True)
class _Group:
    kind: Kind
    trials: dict[str, Trial] = field(default_factory=dict)
    plan: tuple[int, int] = (0, 0)
    """The most that a stack may hold and the number of workers, when `size` was chosen."""
    size: int = 0


@dataclass(eq=False)
class Line:
    """One study's place in the queue."""

    id: str
    policy: Policy
    pending: dict[str, Trial] = field(default_factory=dict)
    work: float = 0.0
    """Of the pending trials."""
    groups: dict[Hashable, _Group] = field(default_factory=dict)
    used: float = 0.0
    """Seconds of workers' time that it has had."""


def trials_of(cells: Iterable[Cell], positions: Mapping[str, int]) -> dict[str, Trial]:
    kinds: dict[Hashable, Kind] = {}

    def kind_of(spec: TrialSpec, fingerprint: str) -> Kind:
        if (kind := kinds.get(key := (sizing.stack_key(spec), fingerprint))) is None:
            shape = data.shape(spec.dataset)
            kind = kinds[key] = Kind(spec, fingerprint, shape, sizing.work(spec, shape))
        return kind

    trials = {}
    for cell, fingerprint, seeds, ids in cells:
        folds = [cell.with_seed(fold) for fold in range(cell.dataset.folds or 0)] or [cell]
        own = [kind_of(spec, fingerprint) for spec in folds]
        for seed, trial in zip(seeds, ids, strict=True):
            fold = seed % len(folds)
            trials[trial] = Trial(trial, folds[fold], seed, own[fold], positions.get(trial, 0))
    return trials


class Queue:
    """A trial that several studies want is one object, which waits in each of their lines."""

    def __init__(self) -> None:
        self.lines: dict[str, Line] = {}
        self.trials: dict[str, Trial] = {}
        self._elsewhere: set[Trial] = set()

    def add(self, line: Line, trials: Iterable[Trial]) -> None:
        self.lines[line.id] = line
        for new in trials:
            trial = self.trials.setdefault(new.id, new)
            trial.studies.append(line)
            line.pending[trial.id] = trial
            line.work += trial.kind.work
            if trial is new:
                self.put_back(trial)
            elif trial.group:
                self._enter(line, trial)

    def settle(self, trial: Trial) -> list[Line]:
        """Take out a trial that has a row, and return the studies that wanted it."""
        lines = list(trial.studies)
        for line in lines:
            self._withdraw(line, trial)
        return lines

    def remove(self, line: Line) -> None:
        """Take out a study, and those of its trials that no other study wants."""
        for trial in list(line.pending.values()):
            self._withdraw(line, trial)
        self.lines.pop(line.id, None)

    def take(self, line: Line, workers: int, gpu_bytes: int | None) -> list[Trial]:
        """The line's next stack. Trials with a checkpoint go first, so that few checkpoints exist at a time."""
        resumable = (group for group in line.groups.values() if next(iter(group.trials.values())).position)
        group = next(resumable, None) or next(iter(line.groups.values()))
        kind, first = group.kind, next(iter(group.trials.values()))
        most = min(sizing.stack_size(kind.spec, kind.shape, gpu_bytes), kind.most, first.most)
        if group.plan != (most, workers):
            share = len(group.trials) * kind.work / max(line.work, kind.work)
            group.plan, group.size = (most, workers), _even_size(len(group.trials), most, math.ceil(workers * share))
        stack = list(islice(group.trials.values(), group.size))
        for trial in stack:
            self._hold(trial)
        return stack

    def put_back(self, trial: Trial) -> None:
        trial.group = (trial.kind, trial.position, trial.most)
        for line in trial.studies:
            self._enter(line, trial)

    def leave_to_others(self, ids: Collection[str], positions: Mapping[str, int]) -> None:
        """Hold back the trials that other engines are training, and release those that they no longer are."""
        for trial in [trial for trial in self._elsewhere if trial.id not in ids]:
            self._elsewhere.remove(trial)
            trial.position = positions.get(trial.id, 0)
            self.put_back(trial)
        for trial in filter(None, map(self.trials.get, ids)):
            if trial.group:
                self._hold(trial)
                self._elsewhere.add(trial)

    @property
    def waiting(self) -> int:
        """An upper bound, since a shared trial counts once for each study."""
        return sum(len(group.trials) for line in self.lines.values() for group in line.groups.values())

    @property
    def elsewhere(self) -> Collection[Trial]:
        return self._elsewhere

    def _enter(self, line: Line, trial: Trial) -> None:
        if trial.group not in line.groups:
            line.groups[trial.group] = _Group(trial.kind)
        line.groups[trial.group].trials[trial.id] = trial

    def _leave(self, line: Line, trial: Trial) -> None:
        if trial.group:
            del line.groups[trial.group].trials[trial.id]
            if not line.groups[trial.group].trials:
                del line.groups[trial.group]

    def _hold(self, trial: Trial) -> None:
        for line in trial.studies:
            self._leave(line, trial)
        trial.group = None

    def _withdraw(self, line: Line, trial: Trial) -> None:
        self._leave(line, trial)
        del line.pending[trial.id]
        line.work -= trial.kind.work
        trial.studies.remove(line)
        if not trial.studies:
            del self.trials[trial.id]
            self._elsewhere.discard(trial)


def _even_size(trials: int, most: int, workers: int) -> int:
    """The stack size that gives each worker the same number of stacks, and as few as possible."""
    rounds = math.ceil(trials / (most * workers))
    return math.ceil(trials / (rounds * workers))
