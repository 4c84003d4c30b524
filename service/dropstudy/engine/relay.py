"""Carries orders and reports inside the driver, and keeps their bulk (data, checkpoints, weights) from the engine."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import ray

from dropstudy.engine.link import Link, crash
from dropstudy.engine.messages import Event, Failure, Joined, Left, Order, Prefetch, Report, Start, Want
from dropstudy.errors import StoreError, explained
from dropstudy.store import Store
from dropstudy_trainer import data
from dropstudy_trainer.spec import DatasetSpec

_KEPT_DATASETS = 4


class Relay:
    """Each worker has a lane, so its messages keep their order and a slow transfer holds up no other worker."""

    def __init__(self, link: Link) -> None:
        self.wanted = 1
        """Never 0: a Tuner without trials sleeps, and does not release what its last worker held."""
        self._link = link
        self._store = Store(link.settings.store)
        self._actors: dict[str, Any] = {}
        self._lanes: dict[str, ThreadPoolExecutor] = {}
        self._datasets: dict[tuple[DatasetSpec, str], Future[Any]] = {}
        self._loader = ThreadPoolExecutor(2)
        self._lock = threading.RLock()
        threading.Thread(target=self._follow_commands, daemon=True).start()

    def __getstate__(self) -> dict[str, Any]:
        """A Tuner pickles its searcher and callbacks so that it can be restored, which ours never is."""
        return {}

    def has_joined(self, worker: str) -> bool:
        return worker in self._actors

    def joined(self, event: Joined, actor: Any) -> None:
        with self._lock:
            self._actors[event.worker], self._lanes[event.worker] = actor, ThreadPoolExecutor(1)
        self.send(event)

    def report(self, report: Report) -> None:
        self._in_lane(report.worker, lambda: self.send(self._unloaded(report)))

    def left(self, event: Left) -> None:
        with self._lock:
            self._actors.pop(event.worker, None)
            lane = self._lanes.pop(event.worker, None) or ThreadPoolExecutor(1)
        lane.submit(self.send, event)
        lane.shutdown(wait=False)

    def send(self, event: Event) -> None:
        self._link.send(event)

    def _follow_commands(self) -> None:
        while True:
            match self._link.commands.get():
                case Want(workers):
                    self.wanted = workers
                case Prefetch(dataset, fingerprint):
                    self._dataset(dataset, fingerprint)
                case Order() as order:
                    self._pass_on(order)

    def _pass_on(self, order: Order) -> None:
        def deliver() -> None:
            if order.start and (failure := self._load(order.start)):
                self.send(Report(order.worker, failure=failure))
            elif actor := self._actors.get(order.worker):
                actor.receive.remote(order)

        self._in_lane(order.worker, deliver)

    def _in_lane(self, worker: str, action: Callable[[], None]) -> None:
        def act() -> None:
            try:
                action()
            except Exception:
                crash()

        with self._lock:
            if lane := self._lanes.get(worker):
                lane.submit(act)

    def _load(self, start: Start) -> Failure | None:
        try:
            start.dataset = self._dataset(next(iter(start.specs.values())).dataset, start.fingerprint).result()
        except Exception as error:
            return Failure("data", explained(error))
        try:
            if start.position:
                start.checkpoints = self._store.checkpoints.load(list(start.specs), start.position)
        except FileNotFoundError:
            return Failure("checkpoint", "its checkpoint has been removed")
        except StoreError as error:
            return Failure("data", str(error))
        return None

    def _unloaded(self, report: Report) -> Report:
        """A checkpoint or weights that cannot be stored cost no row."""
        try:
            for trial, ending in report.ended.items():
                if ending.weights:
                    self._store.weights.save(trial, ending.weights)
            if report.checkpoints:
                self._store.checkpoints.save(report.checkpoints, report.position)
        except StoreError as error:
            report.position, report.warning = 0, str(error)
        report.checkpoints = {}
        for ending in report.ended.values():
            ending.weights = None
        return report

    def _dataset(self, spec: DatasetSpec, fingerprint: str) -> Future[Any]:
        """A reference in Ray's object store, from which every worker of a node maps the same copy."""
        with self._lock:
            future = self._datasets.pop((spec, fingerprint), None)
            if future is None or (future.done() and future.exception()):
                future = self._loader.submit(_put, spec, fingerprint)
            self._datasets[spec, fingerprint] = future
            if len(self._datasets) > _KEPT_DATASETS:
                del self._datasets[next(iter(self._datasets))]
            return future


def _put(spec: DatasetSpec, fingerprint: str) -> Any:
    dataset = data.load(spec)
    if dataset.fingerprint != fingerprint:
        raise data.DataError(f"the files of {spec.name} have changed since the study was submitted; submit it again")
    return ray.put(dataset)
