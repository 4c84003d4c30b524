"""`dropstudy run`."""

from __future__ import annotations

import argparse
import logging
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from dropstudy.cli.options import Commands, add_engine, add_study, definition_from, settings_from

if TYPE_CHECKING:
    import pyarrow as pa

_SUFFIXES = (".parquet", ".csv", ".json")


def register(commands: Commands) -> None:
    about = "run a study here, or on the cluster at $RAY_ADDRESS"
    parser = commands.add_parser("run", help=about, description=f"Without a server, {about}.")
    add_study(parser)
    parser.add_argument("--output", type=Path, metavar="FILE", help="also write the rows to a .parquet, .csv or .json")
    add_engine(parser)
    parser.set_defaults(handler=run)


def run(options: argparse.Namespace) -> int:
    from dropstudy.cli import display
    from dropstudy.service import Service

    definition = definition_from(options)
    if options.output:
        check_output(options.output)
    logging.basicConfig(format="%(levelname)s: %(message)s", handlers=[display.LogHandler()])
    with Service(settings_from(options)) as service:
        record = service.submit(definition)
        try:
            record = display.follow(service.watch(record.id))
        except KeyboardInterrupt:
            print("Interrupted. Results so far are kept: run the same command to go on.", file=sys.stderr)
            raise
        rows = service.rows(record.id)
    if options.output:
        write_rows(rows, options.output)
    display.conclude(record, rows, service.store.files.name)
    return 0 if record.status == "finished" else 1


def check_output(path: Path) -> None:
    """Refuse now what would otherwise fail after hours of training."""
    from dropstudy.jobs import refuse_if_temporary
    from dropstudy_trainer.fields import SpecError

    refuse_if_temporary("--output", str(path))
    if path.suffix.lower() not in _SUFFIXES:
        raise SpecError("--output", f"must end in {', '.join(_SUFFIXES)}", str(path))
    existing = next(folder for folder in path.absolute().parents if folder.exists())
    if ":/" in str(path) or path.is_dir() or not existing.is_dir() or not os.access(existing, os.W_OK):
        raise SpecError("--output", "must be a file in a local folder that can be written to", str(path))


def write_rows(rows: pa.Table, path: Path) -> None:
    """Parquet gets every column; CSV and JSON leave out the curves."""
    from dropstudy import results

    total, short = results.select(rows, results.Query())
    match path.suffix.lower():
        case ".csv":
            content = results.to_csv(short)
        case ".json":
            content = results.to_page(total, short)
        case _:
            content = results.to_parquet(rows)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
