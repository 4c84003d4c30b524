"""One long-lived Ray Tune loop, which places workers on the cluster, carries their reports and notices their deaths."""

import math
import time
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from dropstudy.engine.link import Link
from dropstudy.engine.messages import Capacity, Joined, Left, Refused, build
from dropstudy.engine.relay import Relay
from dropstudy.engine.worker import StudyWorker
from dropstudy.settings import Settings

_SURVEY_SECONDS = 1.0
_FIXED_CLUSTER_WAIT = 15
_AUTOSCALER_WAIT = 1800


class Cluster:
    """Tells the engine how many workers fit, and refuses a request that no node will ever meet."""

    def __init__(self, settings: Settings, relay: Relay) -> None:
        self._settings, self._relay = settings, relay
        self.gpus = _default_gpus(settings) if settings.gpus is None else settings.gpus
        self._capacity: Capacity | None = None
        self._next_survey = 0.0
        self._deadline = time.monotonic() + self._patience()

    def survey(self, workers: int) -> None:
        if time.monotonic() < self._next_survey:
            return
        self._next_survey = time.monotonic() + _SURVEY_SECONDS
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        taken = sum(node.get("CPU", 0) for node in nodes) - ray.available_resources().get("CPU", 0)
        exclusive = not self._settings.ray_address or taken <= workers
        room, most = sum(map(self._fit, nodes)), self._settings.workers
        capacity = Capacity(min(room, most or room), exclusive and (not most or most >= room))
        if capacity.workers:
            self._deadline = math.inf  # From now on, a cluster without room is busy or has lost a node.
        else:
            capacity.shortage = "a node with a CPU" + (f" and {self.gpus:g} of a GPU" if self.gpus else "")
        if time.monotonic() >= self._deadline:
            self._relay.send(Refused(f"a worker needs {capacity.shortage}, and the cluster has none"))
        elif capacity != self._capacity:
            self._relay.send(capacity)
        self._capacity = capacity

    def _fit(self, node: dict[str, float]) -> int:
        on_gpus = int(node.get("GPU", 0)) * int(1 / self.gpus + 1e-9) if self.gpus else math.inf
        return int(min(node.get("CPU", 0), on_gpus))

    def _patience(self) -> float:
        if not self._settings.ray_address:
            return 0
        if self._settings.node_wait_seconds is not None:
            return self._settings.node_wait_seconds
        return _AUTOSCALER_WAIT if _autoscaler_limits().get("GPU" if self.gpus else "CPU") else _FIXED_CLUSTER_WAIT


def _autoscaler_limits() -> dict[str, int]:
    """Ray has no public call for this. Without it, a cluster is taken to be of fixed size."""
    try:
        return ray._private.state.state.get_max_resources_from_cluster_config() or {}
    except (AttributeError, ray.exceptions.RayError):
        return {}


def _default_gpus(settings: Settings) -> float:
    if not settings.ray_address and _torch_lacks_cuda():
        return 0
    return 1 if ray.cluster_resources().get("GPU") or _autoscaler_limits().get("GPU") else 0


def _torch_lacks_cuda() -> bool:
    try:
        return version("torch").endswith("+cpu")
    except PackageNotFoundError:
        return False


class Staffing(Searcher):
    """Suggests a new Tune trial whenever the engine wants more workers than there are."""

    def __init__(self, relay: Relay, cluster: Cluster) -> None:
        super().__init__()
        self.live: set[str] = set()
        self._relay, self._cluster = relay, cluster

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        self._cluster.survey(sum(map(self._relay.has_joined, self.live)))  # Tune calls this even when it is idle.
        if len(self.live) >= self._relay.wanted:
            return None
        self.live.add(trial_id)
        return {"build": build(), "gpus": self._cluster.gpus}

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        self.live.discard(trial_id)

    def get_state(self) -> dict[str, Any]:
        return {}

    def save_to_dir(self, checkpoint_dir: str, session_str: str = "default") -> None:
        """A new driver starts afresh."""


class Withdrawing(FIFOScheduler):
    """Withdraws requests for workers that are no longer wanted, which would keep an autoscaler's nodes alive."""

    def __init__(self, relay: Relay, staffing: Staffing) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._relay, self._staffing = relay, staffing

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        pending = [trial for trial in tune_controller.get_live_trials() if trial.status == Trial.PENDING]
        for trial in pending[: max(0, len(self._staffing.live) - self._relay.wanted)]:
            tune_controller.stop_trial(trial)
        return None  # Tune starts pending trials by itself.


class Forwarding(tune.Callback):
    def __init__(self, relay: Relay) -> None:
        self._relay = relay

    def on_trial_result(self, iteration: int, trials: list[Trial], trial: Trial, result: Any, **info: Any) -> None:
        event = result.pop("event", None)  # Tune would keep it.
        if isinstance(event, Joined):
            self._relay.joined(event, result.pop("actor"))
        elif refusal := result.get("refusal"):
            self._relay.send(Refused(refusal))
        elif event:
            self._relay.report(event)

    def on_trial_complete(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._relay.left(Left(trial.trial_id))

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._relay.left(Left(trial.trial_id, _cause(trial)))


def _cause(trial: Trial) -> str:
    """Ray's account of a death runs to a page. Its last line holds the cause, unless memory ran out."""
    account = ""
    with suppress(OSError, TypeError):
        account = Path(trial.error_file).read_text(errors="replace").strip()
    if "OutOfMemoryError" in account:
        return "its worker was killed because the node ran out of memory"
    if not account or "Worker unexpectedly exits" in account:
        return "its worker was killed or crashed, perhaps for lack of memory"
    return f"its worker died: {account.splitlines()[-1][:400]}"


def run(link: Link) -> None:
    relay = Relay(link)
    cluster = Cluster(link.settings, relay)
    staffing = Staffing(relay, cluster)
    tune.Tuner(
        StudyWorker,
        tune_config=tune.TuneConfig(search_alg=staffing, scheduler=Withdrawing(relay, staffing), num_samples=-1),
        run_config=tune.RunConfig(
            name="workers",
            storage_path=str(link.scratch / "tune"),
            callbacks=[Forwarding(relay)],
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            verbose=0,
        ),
    ).fit()
