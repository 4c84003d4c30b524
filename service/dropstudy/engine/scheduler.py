"""Which worker trains what next. Does no I/O: reports come in, and orders go out."""

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from dropstudy.engine.messages import Capacity, Curves, Ending, Failure, Joined, Order, Report, Start
from dropstudy.engine.queue import Line, Queue, Trial
from dropstudy_trainer import sizing

SLICE_SECONDS = 0.5
"""A worker reports this often."""
TURN_SECONDS = 3.0
"""A stack trains at least this long before it makes way for another study, and not if it ends as soon."""
CHECKPOINT_SHARE = 0.05
"""Checkpoints are spaced out so that they take at most this share of a worker's time."""
MOST_ERRORS = 3
MOST_DEATHS = 10
"""Of a trial's workers, since its last checkpoint."""
THREADED_PARAMETERS = 200_000
"""Smaller stacks lose more to waking threads than they gain."""
MOST_THREADS = 16


class Ended(NamedTuple):
    trial: Trial
    ending: Ending
    host: str


@dataclass(eq=False)
class Worker:
    info: Joined
    since: float = 0.0
    """When it took up its stack."""
    stack: dict[str, Trial] = field(default_factory=dict)
    order: Order | None = None
    """The one that it has yet to answer."""
    ordered_at: float = 0.0
    drop: list[str] = field(default_factory=list)
    prune: list[str] = field(default_factory=list)
    epoch: int = 0
    seconds_left: float = 0.0
    saved_at: float = 0.0
    save_seconds: float = 0.0
    saved: bool = False
    """The store has the stack as it now stands, so pausing loses nothing."""
    can_save: bool = True

    @property
    def lines(self) -> set[Line]:
        return {line for trial in self.stack.values() for line in trial.studies}


class Scheduler:
    def __init__(
        self,
        checkpoint_seconds: float,
        prunes: Callable[[Line, str, int, Curves], bool],
        keeps_weights: Callable[[Line, str], bool],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.queue = Queue()
        self.workers: dict[str, Worker] = {}
        self.capacity = Capacity()
        self.closing = False
        """Checkpoint what is worth keeping, and start nothing."""
        self._checkpoint_seconds, self._clock = checkpoint_seconds, clock
        self._prunes, self._keeps_weights = prunes, keeps_weights

    @property
    def training(self) -> list[Trial]:
        return [trial for worker in self.workers.values() for trial in worker.stack.values()]

    @property
    def demand(self) -> int:
        """How many workers there is work for."""
        return sum(bool(worker.stack) for worker in self.workers.values()) + self.queue.waiting

    def join(self, info: Joined) -> None:
        self.workers[info.worker] = Worker(info)

    def leave(self, name: str, reason: str) -> list[Ended]:
        worker = self.workers.pop(name)
        self._forget_unwanted(worker)
        return self._fail(worker, Failure("lost", reason))

    def report(self, report: Report) -> list[Ended]:
        worker, now = self.workers[report.worker], self._clock()
        order, worker.order = worker.order, None
        self._forget_unwanted(worker)
        for line in worker.lines:
            line.used += now - worker.ordered_at
        ended = [
            Ended(worker.stack.pop(trial), ending, worker.info.host)
            for trial, ending in report.ended.items()
            if trial in worker.stack
        ]
        if report.failure:
            ended += self._fail(worker, report.failure)
        elif order and order.checkpoint:
            self._checkpointed(worker, report.position, now)
        elif worker.stack:
            self._advanced(worker, report, now)
        return ended

    def orders(self) -> list[Order]:
        """One for each worker that has answered its last and has something to do."""
        ready = [worker for worker in self.workers.values() if not worker.order]
        starts = {}
        for worker in sorted(ready, key=lambda worker: bool(worker.stack)):  # Idle ones first, to spare a pause.
            self._forget_unwanted(worker)
            if worker.stack and self._must_yield(worker) and (worker.saved or self._expendable(worker)):
                self._pause(worker)
            if not worker.stack and not self.closing and (line := self._neediest(self._held())):
                starts[worker] = self._start(worker, line)
        return [self._order(worker, starts.get(worker)) for worker in ready if worker.stack or worker.drop]

    def retire(self, keep: int) -> list[Order]:
        """Orders that end idle workers, leaving at least `keep`."""
        idle = [name for name, worker in self.workers.items() if not (worker.stack or worker.order)]
        surplus = idle[: max(0, len(self.workers) - keep)]
        for name in surplus:
            del self.workers[name]
        return [Order(name, retire=True) for name in surplus]

    def _start(self, worker: Worker, line: Line) -> Start:
        rivals = sum(bool(other.groups) for other in self.queue.lines.values())
        share = math.ceil(max(self.capacity.workers, len(self.workers)) / rivals)
        stack = self.queue.take(line, share, worker.info.gpu_bytes)
        worker.stack = {trial.id: trial for trial in stack}
        worker.since = worker.saved_at = self._clock()
        worker.epoch, worker.save_seconds, worker.prune, worker.saved, worker.can_save = 0, 0.0, [], False, True
        keep = frozenset(t.id for t in stack if any(self._keeps_weights(line, t.id) for line in t.studies))
        cell_size = 0 if any(len(trial.studies) > 1 for trial in stack) else line.policy.cell_size
        specs = {trial.id: trial.spec for trial in stack}
        return Start(specs, stack[0].kind.fingerprint, stack[0].position, keep, cell_size)

    def _order(self, worker: Worker, start: Start | None) -> Order:
        order = Order(worker.info.worker, drop=worker.drop, prune=worker.prune, start=start, seconds=SLICE_SECONDS)
        worker.order, worker.ordered_at, worker.drop, worker.prune = order, self._clock(), [], []
        if worker.stack:
            interval = max(self._checkpoint_seconds, worker.save_seconds / CHECKPOINT_SHARE)
            due = worker.ordered_at - worker.saved_at >= interval or self._must_yield(worker)
            order.checkpoint = due and not worker.saved and not start
            order.threads = self._threads(worker)
            reviews = (epoch for line in worker.lines for epoch in line.policy.review_epochs if epoch > worker.epoch)
            order.review_epoch = min(reviews, default=None)
        return order

    def _advanced(self, worker: Worker, report: Report, now: float) -> None:
        gained = report.progress - next(iter(worker.stack.values())).progress
        worker.seconds_left = (1 - report.progress) * (now - worker.ordered_at) / max(gained, 1e-12)
        worker.epoch, worker.saved = report.epoch, False
        for trial in worker.stack.values():
            trial.progress = report.progress
            if trial.id in report.curves and all(
                report.epoch in line.policy.review_epochs
                and self._prunes(line, trial.id, report.epoch, report.curves[trial.id])
                for line in trial.studies
            ):
                worker.prune.append(trial.id)

    def _checkpointed(self, worker: Worker, position: int, now: float) -> None:
        worker.saved_at, worker.save_seconds = now, now - worker.ordered_at
        worker.saved = worker.can_save = bool(position)
        for trial in worker.stack.values() if position else ():
            trial.position, trial.deaths = position, 0

    # Fair sharing: a free worker goes to the study that holds the fewest, and then to the one that has had least time.

    def _held(self) -> Counter[Line]:
        return Counter(line for worker in self.workers.values() for line in worker.lines)

    def _neediest(self, held: Counter[Line]) -> Line | None:
        waiting = (line for line in self.queue.lines.values() if line.groups)
        return min(waiting, key=lambda line: (held[line], line.used), default=None)

    def _must_yield(self, worker: Worker) -> bool:
        if self.closing:
            return True
        young = self._clock() - worker.since < TURN_SECONDS
        if young or worker.seconds_left < TURN_SECONDS or worker.prune or not worker.can_save:
            return False
        if not any(line.groups for line in self.queue.lines.values() if line not in worker.lines):
            return False
        held = self._held()
        held.subtract(worker.lines)
        rival = self._neediest(held)
        # Between studies that would hold equally many, turns double in length, so a long study is paused rarely.
        return rival is not None and all(
            (held[rival], 2 * rival.used) < (held[line], line.used) for line in worker.lines
        )

    def _expendable(self, worker: Worker) -> bool:
        return self.closing and (not worker.can_save or self._clock() - worker.saved_at < TURN_SECONDS / 3)

    def _pause(self, worker: Worker) -> None:
        for trial in worker.stack.values():
            self.queue.put_back(trial)
        worker.drop += worker.stack
        worker.stack, worker.prune = {}, []

    def _forget_unwanted(self, worker: Worker) -> None:
        for trial in [trial for trial in worker.stack.values() if not trial.studies]:
            del worker.stack[trial.id]
            worker.drop.append(trial.id)

    def _threads(self, worker: Worker) -> int:
        """A large stack shares out its node's idle cores with the others there, once nothing waits for a worker."""
        if not self._threaded(worker) or any(line.groups for line in self.queue.lines.values()):
            return 1
        here = [other for other in self.workers.values() if other.info.node == worker.info.node]
        idle = (worker.info.cores if self.capacity.exclusive else len(here)) - sum(bool(w.stack) for w in here)
        return min(MOST_THREADS, 1 + max(0, idle) // sum(map(self._threaded, here)))

    @staticmethod
    def _threaded(worker: Worker) -> bool:
        if not worker.stack or worker.info.gpu_bytes is not None:
            return False
        kind = next(iter(worker.stack.values())).kind
        return sizing.parameters(kind.spec, kind.shape) * len(worker.stack) >= THREADED_PARAMETERS

    def _fail(self, worker: Worker, failure: Failure) -> list[Ended]:
        """Queue the stack again, in halves if one of its trials may be at fault. Returns those that are given up."""
        stack, worker.stack, worker.prune = list(worker.stack.values()), {}, []
        half, given_up = (len(stack) + 1) // 2, []
        for trial in stack:
            if failure.kind == "lost":
                trial.deaths += 1
                trial.most = half if trial.deaths > 2 else trial.most
            elif failure.kind == "checkpoint" and trial.position:
                trial.position = 0
            elif failure.kind == "data" or len(stack) == 1:
                trial.errors += 1
            elif failure.kind == "memory":
                trial.kind.most = half
            else:
                trial.most = half
            if trial.errors >= MOST_ERRORS or trial.deaths >= MOST_DEATHS:
                reason = f"{failure.reason} (gave up after {max(trial.errors, trial.deaths)} attempts)"
                given_up.append(Ended(trial, Ending("failed", {"error": reason}), worker.info.host))
            else:
                self.queue.put_back(trial)
        return given_up
