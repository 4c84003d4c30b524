"""What routes take from a request."""

from collections.abc import AsyncGenerator
from typing import Annotated, Any

from fastapi import Depends, Path, Request
from fastapi.concurrency import run_in_threadpool

from dropstudy.errors import TooLargeError
from dropstudy.service import Service
from dropstudy.study import EXAMPLES, StudyDefinition, parse_definition
from dropstudy.study.limits import MAX_DEFINITION_BYTES


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def body_chunks(request: Request, limit: int) -> AsyncGenerator[bytes, None]:
    """Stops reading as soon as the body is known to be over the limit."""
    size, received = int(request.headers.get("content-length", 0)), 0
    if size <= limit:
        async for chunk in request.stream():
            if (size := (received := received + len(chunk))) > limit:
                break
            yield chunk
    if size > limit:
        raise TooLargeError("body", f"must be at most {limit:,} bytes", size)


async def read_body(request: Request, limit: int) -> bytes:
    return b"".join([chunk async for chunk in body_chunks(request, limit)])


async def _definition(request: Request) -> dict[str, Any]:
    return await run_in_threadpool(parse_definition, await read_body(request, MAX_DEFINITION_BYTES))


TheService = Annotated[Service, Depends(_service)]
StudyId = Annotated[str, Path(description="The study's id.", examples=["3f9c2a71b0de"])]
Definition = Annotated[dict[str, Any], Depends(_definition)]
"""The body, read as a study file is. A route that takes one sets `openapi_extra=DEFINITION_BODY`."""

DEFINITION_BODY = {
    "requestBody": {
        "required": True,
        "description": "A study definition, in JSON or YAML.",
        "content": {
            "application/json": {
                "schema": {"$ref": "#/components/schemas/StudyDefinition"},
                "examples": {name: {"value": example} for name, example in EXAMPLES.items()},
            }
        },
    }
}


def definition_schemas() -> dict[str, Any]:
    """The OpenAPI components that `DEFINITION_BODY` refers to."""
    schema = StudyDefinition.model_json_schema(ref_template="#/components/schemas/{model}")
    return {**schema.pop("$defs", {}), "StudyDefinition": schema}
