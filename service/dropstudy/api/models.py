"""The routes for trained models, and for the examples that they make."""

import asyncio
import math
import time
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, Field

from dropstudy.api.inputs import StudyId, TheService
from dropstudy.models.augmented.options import Augmenting
from dropstudy.models.jobs import Job

router = APIRouter(prefix="/studies", tags=["models"])

Trial = Annotated[str, Path(description="A `trial_id`, or `best`.", examples=["best"])]
Wait = Annotated[float | None, Field(ge=0, le=1e6, description="Answer 202 after this many seconds.")]
_BYTES = "application/octet-stream"
_POLL_SECONDS = 0.02
_BLOCK_BYTES = 2**22


class Working(BaseModel):
    """The file is being made. Ask again within two minutes, or that stops."""

    trial_id: str
    progress: float


class AugmentingQuery(Augmenting):
    wait: Wait = None


_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"content": {_BYTES: {}}},
    202: {"content": {"application/json": {"schema": Working.model_json_schema()}}},
}


@router.get("/{id}/models/{trial}", response_class=Response, responses=_RESPONSES)
async def get_model(service: TheService, id: StudyId, trial: Trial, request: Request, wait: Wait = None) -> Response:
    """A safetensors file with the network, its preprocessing and its class names. One not kept is trained again."""
    return await _file(await run_in_threadpool(service.models.request, id, trial), ".safetensors", request, wait)


@router.get("/{id}/augmented/{trial}", response_class=Response, responses=_RESPONSES)
async def get_augmented(
    service: TheService, id: StudyId, trial: Trial, request: Request, query: Annotated[AugmentingQuery, Query()]
) -> Response:
    """Back-projected examples x* of the training split, with their labels, in the data set's own units."""
    options = Augmenting.model_validate(query.model_dump(exclude={"wait"}))
    job = await run_in_threadpool(service.models.augmented, id, trial, options)
    return await _file(job, f"-augmented.{options.format}", request, query.wait)


async def _file(job: Job, ending: str, request: Request, wait: float | None) -> Response:
    deadline = time.monotonic() + (math.inf if wait is None else wait)
    while (content := job.result(0)) is None:
        if time.monotonic() >= deadline or await request.is_disconnected():
            waiting = Working(trial_id=job.trial, progress=round(job.progress, 4))
            return JSONResponse(waiting.model_dump(), 202, {"Retry-After": "1"})
        await asyncio.sleep(_POLL_SECONDS)
    headers = {
        "Content-Disposition": f'attachment; filename="{job.trial}{ending}"',
        "Content-Length": str(len(content)),
    }
    blocks = (content[start : start + _BLOCK_BYTES] for start in range(0, len(content), _BLOCK_BYTES))
    return StreamingResponse(blocks, headers=headers, media_type="image/png" if ending.endswith("png") else _BYTES)
