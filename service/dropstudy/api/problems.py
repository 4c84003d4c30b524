"""The one shape of every error."""

import json
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from dropstudy.errors import ConflictError, NotFoundError, StoreError, TooLargeError
from dropstudy_trainer.errors import SpecError

_STATUS = {NotFoundError: 404, ConflictError: 409, TooLargeError: 413}


class Problem(BaseModel):
    """Why a request was refused."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    detail: str
    """The other three as a sentence."""
    field: str
    """The dotted path, parameter or header at fault."""
    rule: str
    value: Any


RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "The request was refused, and nothing has changed."},
    507: {"model": Problem, "description": "The store cannot be read or written."},
}


def respond(status: int, error: SpecError, headers: Mapping[str, str] | None = None) -> Response:
    # `json.dumps` escapes what UTF-8 cannot hold, such as half of a surrogate pair in a refused value.
    body = {"detail": str(error), "field": error.field, "rule": error.rule, "value": error.value}
    return Response(json.dumps(body, default=str), status, headers, "application/json")


def install(app: FastAPI) -> None:
    @app.exception_handler(SpecError)
    async def refused(_: Request, error: SpecError) -> Response:
        return respond(_STATUS.get(type(error), 422), error)

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        if isinstance(cause := first.get("ctx", {}).get("error"), SpecError):
            return respond(422, cause)
        field = ".".join(map(str, first["loc"][1:] or first["loc"]))
        if first["type"] == "missing":
            return respond(422, SpecError(field, "is required"))
        rule = str(cause or first["msg"]).replace("Input should", "must")
        return respond(422, SpecError(field, rule, first.get("input")))

    @app.exception_handler(ClientDisconnect)
    async def broken_off(_: Request, error: ClientDisconnect) -> Response:
        return respond(400, SpecError("body", "was cut short"))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        return respond(error.status_code, SpecError("path", error.detail.lower(), request.url.path), error.headers)

    @app.exception_handler(StoreError)
    async def unstored(_: Request, error: StoreError) -> Response:
        return respond(507, SpecError("store", str(error)))

    @app.exception_handler(Exception)
    async def unforeseen(_: Request, error: Exception) -> Response:
        return respond(500, SpecError("server", "met a fault of its own; its log has the cause"))
