"""Routes for whoever keeps the server running."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import get_args

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from pydantic import BaseModel

from dropstudy.api.inputs import TheService
from dropstudy.api.problems import respond
from dropstudy.service import Service
from dropstudy.store import Status
from dropstudy_trainer.errors import SpecError

router = APIRouter(tags=["status"])


class Health(BaseModel):
    """Studies are accepted even while there are no workers; they wait."""

    status: str
    workers: int


@router.get("/health", response_model=Health)
async def get_health(service: TheService) -> Health | Response:
    """200 while studies are accepted."""
    if not service.engine.alive:
        return respond(503, SpecError("engine", "has stopped; restart the server"))
    return Health(status="ok", workers=len(service.engine.scheduler.workers))


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def get_metrics(service: TheService) -> Response:
    """Gauges and counters for Prometheus."""
    registry = CollectorRegistry()
    registry.register(_Metrics(service))
    ProcessCollector(registry=registry)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


class _Metrics(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        engine, records = self._service.engine, self._service.studies()
        studies = dict.fromkeys(get_args(Status), 0) | Counter(record.status for record in records)
        active = [record.trials for record in records if record.active]
        trials = {"queued": sum(n.queued for n in active), "running": sum(n.running for n in active)}
        stacks = [bool(worker.stack) for worker in list(engine.scheduler.workers.values())]
        workers = {"busy": sum(stacks), "idle": len(stacks) - sum(stacks)}
        yield _family(GaugeMetricFamily, "studies", "Studies in the store.", "status", studies)
        yield _family(GaugeMetricFamily, "trials", "Trials that active studies still need.", "state", trials)
        yield _family(GaugeMetricFamily, "workers", "This server's workers.", "state", workers)
        yield _family(CounterMetricFamily, "rows", "Rows that this server stored.", "status", engine.books.rows_stored)
        yield _family(CounterMetricFamily, "deaths", "Processes that ended unasked.", "process", engine.crew.deaths)


def _family(
    kind: type[GaugeMetricFamily | CounterMetricFamily], name: str, about: str, label: str, values: Mapping[str, int]
) -> Metric:
    family = kind(f"dropstudy_{name}", about, labels=[label])
    for key, value in list(values.items()):
        family.add_metric([key], value)
    return family
