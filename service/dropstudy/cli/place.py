"""Whether a command asks a server or reads a store."""

from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING

from dropstudy.cli.options import add_store, settings_from
from dropstudy_trainer.errors import SpecError

if TYPE_CHECKING:
    from dropstudy.client import Client
    from dropstudy.store import Store


def add_server(parser: argparse.ArgumentParser, default: str = "http://127.0.0.1:8000") -> None:
    about = f"the server (default: $DROPSTUDY_URL, or else {default}); its token goes in $DROPSTUDY_TOKEN"
    parser.add_argument("--server", "--url", metavar="URL", help=about)


def add_store_or_server(parser: argparse.ArgumentParser) -> None:
    add_store(parser)
    add_server(parser, default="none, so the store is used")


def uses_server(options: argparse.Namespace) -> bool:
    if options.server and options.store:
        raise SpecError("--server", "cannot be given with --store", options.server)
    return bool(options.server or (os.environ.get("DROPSTUDY_URL", "").strip() and not options.store))


def connect(options: argparse.Namespace) -> Client:
    from dropstudy.client import Client

    return Client(options.server)


def open_store(options: argparse.Namespace) -> Store:
    """Raises `NotFoundError`."""
    from dropstudy.store import Store

    return Store(settings_from(options).store, create=False)
