"""The route for trained models."""

import asyncio
import math
import time
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from dropstudy.api.inputs import StudyId, TheService

router = APIRouter(prefix="/studies", tags=["models"])

_BYTES = "application/octet-stream"
_POLL_SECONDS = 0.02


class Retraining(BaseModel):
    """The model is being trained again. Ask again within two minutes, or that stops."""

    trial_id: str
    progress: float


@router.get(
    "/{id}/models/{trial}",
    response_class=Response,
    responses={
        200: {"content": {_BYTES: {}}},
        202: {"content": {"application/json": {"schema": Retraining.model_json_schema()}}},
    },
)
async def get_model(
    service: TheService,
    id: StudyId,
    trial: Annotated[str, Path(description="A `trial_id`, or `best`.", examples=["best"])],
    request: Request,
    wait: Annotated[float | None, Query(ge=0, le=1e6, description="Answer 202 after this many seconds.")] = None,
) -> Response:
    """A safetensors file with the network, its preprocessing and its class names. One not kept is trained again."""
    job = await run_in_threadpool(service.models.request, id, trial)
    deadline = time.monotonic() + (math.inf if wait is None else wait)
    while (content := job.result(0)) is None:
        if time.monotonic() >= deadline or await request.is_disconnected():
            waiting = Retraining(trial_id=job.trial, progress=round(job.progress, 4))
            return JSONResponse(waiting.model_dump(), 202, {"Retry-After": "1"})
        await asyncio.sleep(_POLL_SECONDS)
    headers = {"Content-Disposition": f'attachment; filename="{job.trial}.safetensors"'}
    return Response(content, headers=headers, media_type=_BYTES)
