"""`dropstudy run`."""

import argparse
import logging
import sys
from pathlib import Path

from dropstudy.cli.options import Commands, add_command, add_engine, add_study, definition_from, settings_from
from dropstudy.cli.output import ROW_SUFFIXES, check_output, write_rows


def register(commands: Commands) -> None:
    about = "run a study here, or on the cluster at $RAY_ADDRESS"
    parser = add_command(commands, "run", about, run)
    add_study(parser)
    parser.add_argument("--output", type=Path, metavar="FILE", help="also write the rows to a .parquet, .csv or .json")
    add_engine(parser)


def run(options: argparse.Namespace) -> int:
    from dropstudy.cli import display
    from dropstudy.service import Service

    definition = definition_from(options)
    check_output(options.output, ROW_SUFFIXES)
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
