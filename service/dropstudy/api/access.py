"""Who may call: this machine alone, or anyone with the token. Never a page from another site."""

import ipaddress
import secrets
from collections.abc import Sequence
from urllib.parse import urlsplit

from fastapi import Depends, Response, params
from fastapi.security import HTTPBearer
from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from dropstudy.api.problems import respond
from dropstudy.settings import Settings
from dropstudy_trainer.errors import SpecError

PUBLIC_PATHS = {"/", "/health", "/docs", "/openapi.json"}
"""These need no token, so they must show nothing of any study."""
PUBLIC_PREFIXES: tuple[str, ...] = ("/static/",)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def declared(settings: Settings) -> Sequence[params.Depends]:
    """Gives the OpenAPI page its field for the token. `Guard` does the checking."""
    return [Depends(HTTPBearer(auto_error=False))] if settings.token else []


class Guard:
    """Runs before routing, so that no route can be left unguarded by mistake."""

    def __init__(self, app: ASGIApp, token: SecretStr | None) -> None:
        self._app = app
        self._token = token.get_secret_value().encode() if token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._refusal(scope["path"], Headers(scope=scope))
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, path: str, headers: Headers) -> Response | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        # A site that points its own name at 127.0.0.1 gets past a browser's checks, but shows in Host.
        if not self._token and not is_loopback(_hostname(host)):
            return respond(403, SpecError("Host", "must be a loopback address unless DROPSTUDY_TOKEN is set", host))
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            return respond(403, SpecError("Origin", "must be this server", origin))
        if self._token and path not in PUBLIC_PATHS and not path.startswith(PUBLIC_PREFIXES):
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not secrets.compare_digest(given.strip().encode("latin-1"), self._token):
                error = SpecError("Authorization", "must be 'Bearer' and the server's DROPSTUDY_TOKEN")
                return respond(401, error, {"WWW-Authenticate": "Bearer"})
        return None


def _hostname(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
