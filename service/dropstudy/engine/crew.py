"""Keeps a driver and the right number of workers alive while there is work, and gives up when none will start."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable

from dropstudy.engine.launcher import Driver
from dropstudy.engine.messages import Capacity, Event, Exited, Joined, Left, Prefetch, Refused, Report, Want
from dropstudy.engine.scheduler import Ended, Scheduler
from dropstudy.settings import Settings

log = logging.getLogger("dropstudy")

WARM_WORKERS = 4
"""A server keeps this many on an embedded Ray. On a cluster, others can use what an idle worker holds."""
IDLE_SECONDS = 30
MOST_FALSE_STARTS = 10
"""Workers or drivers that were killed in a row before any worker joined."""
MOST_CRASHED_STARTS = 2
EMBEDDED_START_SECONDS = 600
"""Ray tries for ever to start a worker that cannot be. On a cluster, a long wait may only be a queue."""


class ClusterError(RuntimeError):
    """No study can run at present."""


class Crew:
    def __init__(
        self, settings: Settings, scheduler: Scheduler, warm: bool, deliver: Callable[[Driver, Event], None]
    ) -> None:
        self.deaths: Counter[str] = Counter(worker=0, driver=0)
        self._settings, self._scheduler, self._deliver = settings, scheduler, deliver
        self._warm = warm and not settings.ray_address
        self._driver: Driver | None = None
        self._wanted = 0
        self._needed_at = 0.0
        self._false_starts = 0.0
        self._gave_up = False
        self._first_worker_due = math.inf

    def handle(self, source: Driver, event: Event) -> list[Ended]:
        """Raises `ClusterError`."""
        scheduler = self._scheduler
        if source is not self._driver:
            return []
        if warning := getattr(event, "warning", None):
            log.warning("%s", warning)
        match event:
            case Report(worker=name, failure=failure) if name in scheduler.workers:
                if failure:
                    log.warning("a stack failed on worker %s: %s", name, failure.reason)
                return scheduler.report(event)
            case Joined():
                log.info("worker %s joined on %s", event.worker, event.host)
                self._false_starts, self._first_worker_due = 0, math.inf
                scheduler.join(event)
            case Left(worker=name, reason=str(reason)):
                log.warning("worker %s is lost; %s", name, reason)
                self.deaths["worker"] += 1
                if name in scheduler.workers:
                    return scheduler.leave(name, reason)
                self._count_false_start(reason, 1 / max(1, self._wanted))
            case Capacity():
                scheduler.capacity = event
            case Refused(reason):
                self._give_up(reason)
            case Exited(reason, crashed):
                log.warning("%s", reason)
                self.deaths["driver"] += 1
                ended = [end for name in list(scheduler.workers) for end in scheduler.leave(name, reason)]
                self.stop()
                if not ended:
                    self._count_false_start(reason, MOST_FALSE_STARTS / MOST_CRASHED_STARTS if crashed else 1)
                return ended
        return []

    def direct(self) -> None:
        """Send every order that is due. Raises `ClusterError`."""
        scheduler = self._scheduler
        demand = scheduler.demand
        if not self._driver and not scheduler.closing and (demand or (self._warm and not self._gave_up)):
            self._launch()
        if not self._driver:
            return
        if time.monotonic() > self._first_worker_due:
            self._give_up(f"the embedded Ray started no worker in {EMBEDDED_START_SECONDS} s")
        orders = scheduler.orders()
        wanted = self._workers_for(demand)
        if wanted >= self._wanted:
            self._needed_at = time.monotonic()
        # Workers go only after a lull, so that the next study, or a search's next generation, finds them warm.
        if wanted > self._wanted or time.monotonic() - self._needed_at > IDLE_SECONDS:
            if not wanted:
                log.info("nothing to train; leaving Ray")
                return self.stop()
            self._wanted = wanted
            self._driver.send(Want(wanted))
        for order in orders + scheduler.retire(keep=self._wanted):
            self._driver.send(order)

    def stop(self) -> None:
        if self._driver:
            self._driver.stop()
        self._driver, self._wanted = None, 0
        self._scheduler.workers.clear()
        self._scheduler.capacity = Capacity()

    def _launch(self) -> None:
        log.info("connecting to Ray at %s" if self._settings.ray_address else "starting %s Ray",
                 self._settings.ray_address or "an embedded")  # fmt: skip
        self._gave_up = False
        self._first_worker_due = time.monotonic() + (math.inf if self._settings.ray_address else EMBEDDED_START_SECONDS)
        try:
            self._driver = Driver(self._settings, self._deliver)
        except OSError as error:
            self._give_up(f"cannot start Ray's driver: {error}")
        if self._driver and (trial := next(iter(self._scheduler.queue.trials.values()), None)):
            self._driver.send(Prefetch(trial.cell.dataset, trial.kind.fingerprint))

    def _workers_for(self, demand: int) -> int:
        room = max(1, self._scheduler.capacity.workers)
        if self._settings.ray_address:
            room *= 2  # Requests that do not fit are what makes an autoscaler add nodes.
        return min(max(demand, WARM_WORKERS if self._warm else 0), room, self._settings.workers or room)

    def _count_false_start(self, reason: str, weight: float) -> None:
        self._false_starts += weight
        if self._false_starts >= MOST_FALSE_STARTS:
            self._give_up(f"no worker could be started; {reason}")

    def _give_up(self, reason: str) -> None:
        self.stop()
        self._false_starts, self._gave_up = 0, True
        raise ClusterError(reason)
