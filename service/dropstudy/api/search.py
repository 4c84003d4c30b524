"""Routes for searches and plans."""

from fastapi import APIRouter

from dropstudy.api.inputs import DEFINITION_BODY, Definition, StudyId, TheService
from dropstudy.plan import Plan
from dropstudy.search.shapes import SearchReport

router = APIRouter(prefix="/studies", tags=["studies"])


@router.post("/plan", openapi_extra=DEFINITION_BODY)
def plan_study(service: TheService, definition: Definition) -> Plan:
    """How many trials a study has, how many are stored already, and how long the rest would take. Trains nothing."""
    return service.plan(service.expand(definition))


@router.get("/{id}/search")
def get_search(service: TheService, id: StudyId) -> SearchReport:
    """The history, best point, Pareto front and importances of each search. Also answers while the study runs."""
    from dropstudy.search.report import report  # Optuna would slow the server's start.

    return report(service.store, id)
