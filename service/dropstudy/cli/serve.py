"""`dropstudy serve`."""

import argparse
import gc
import logging
import socket
import threading
from contextlib import suppress
from importlib import import_module

from dropstudy.cli.options import Commands, add_command, add_engine, settings_from
from dropstudy_trainer.errors import SpecError

log = logging.getLogger("dropstudy")


def register(commands: Commands) -> None:
    parser = add_command(commands, "serve", "start the HTTP service", serve)
    parser.add_argument("--host", default="127.0.0.1", help="any but a loopback address needs $DROPSTUDY_TOKEN")
    parser.add_argument("--port", type=int, default=8000, help="default: 8000; 0 takes a free one")
    add_engine(parser)


def serve(options: argparse.Namespace) -> int:
    import uvicorn

    from dropstudy.api.access import is_loopback
    from dropstudy.api.app import create_app
    from dropstudy.service import Service

    settings = settings_from(options)
    if not settings.token and not is_loopback(options.host):
        raise SpecError("--host", "other machines could reach this address, so set DROPSTUDY_TOKEN", options.host)
    if not 0 <= options.port < 2**16:
        raise SpecError("--port", "must be from 0 to 65535", options.port)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    with _listen(options.host, options.port) as listener, Service(settings, role="server") as service:
        config = uvicorn.Config(create_app(service), log_config=None, access_log=False, timeout_graceful_shutdown=1)
        host = f"[{options.host}]" if ":" in options.host else options.host
        log.info("serving the store %s at http://%s:%d", service.store.files.name, host, listener.getsockname()[1])
        gc.freeze()
        threading.Thread(target=_preload, daemon=True).start()
        with suppress(KeyboardInterrupt):  # Uvicorn raises the signal again once it has stopped.
            uvicorn.Server(config).run([listener])
    return 0


def _preload() -> None:
    """What the first page would otherwise wait a second for, but `/health` need not."""
    for module in ("dropstudy.web.analysed", "dropstudy.analysis.charts", "scipy.stats"):
        import_module(module)


def _listen(host: str, port: int) -> socket.socket:
    """Bound before anything else starts, so that a port in use costs nothing."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise OSError(f"cannot listen on {host} port {port}: {error.strerror}") from None
    listener.setsockopt(
        socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
    )  # Connections inherit it; otherwise replies lag 40 ms.
    return listener
