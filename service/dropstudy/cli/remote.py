"""The commands that talk to a server: submit, list, watch, cancel, resume and results."""

from __future__ import annotations

import argparse
import json
import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from dropstudy.cli.options import Commands, Handler, add_command, add_study, definition_from
from dropstudy.cli.output import ROW_SUFFIXES, check_output, print_table, write, write_rows
from dropstudy.cli.place import add_server, connect
from dropstudy_trainer.errors import SpecError

if TYPE_CHECKING:
    from dropstudy.client import Client
    from dropstudy.progress import Record


def register(commands: Commands) -> None:
    def add(name: str, about: str, handler: Handler) -> argparse.ArgumentParser:
        parser = add_command(commands, name, about, handler)
        if handler not in (submit, list_studies):
            parser.add_argument("id", metavar="ID", help="the study's id")
        add_server(parser)
        return parser

    parser = add("submit", "start a study on a server, and print its id", submit)
    add_study(parser)
    parser.add_argument("--watch", action="store_true", help="then follow it to its end")
    add("list", "list a server's studies, newest first", list_studies).add_argument("--json", action="store_true")
    add("watch", "follow a server's study to its end", lambda options: watch(connect(options), options.id))
    add("cancel", "stop a server's study, and keep its rows", change)
    add("resume", "train what a server's study still lacks", change)
    parser = add("results", "fetch a study's rows from a server", results)
    parser.add_argument("--output", type=Path, metavar="FILE", help="a .parquet, .csv or .json (default: print CSV)")
    parser.add_argument(
        "--where", action="append", default=[], metavar="COLUMN=VALUE", help="a filter; may be repeated"
    )
    parser.add_argument("--columns", metavar="A,B", help="names, or patterns with *")
    parser.add_argument("--sort", metavar="A,B", help="columns to sort by; --sort=-A reverses")


def submit(options: argparse.Namespace) -> int:
    client = connect(options)
    record = client.submit(definition_from(options))
    print(record["id"], flush=True)
    return watch(client, record["id"]) if options.watch else 0


def list_studies(options: argparse.Namespace) -> int:
    from dropstudy.progress import duration

    records = connect(options).request("GET", "/studies").json()
    if options.json:
        print(json.dumps(records))
        return 0
    lines = []
    for record in records:
        created = datetime.fromisoformat(record["created_at"]).astimezone().strftime("%Y-%m-%d %H:%M")
        left = "" if record["seconds_left"] is None else duration(record["seconds_left"])
        trials = "{finished}/{total}".format_map(record["trials"])
        lines.append((record["id"], created, record["status"], trials, left, record["name"]))
    print_table(("id", "created", "status", "trials", "left", "name"), lines)
    return 0


def watch(client: Client, study: str) -> int:
    from dropstudy.client import study_path
    from dropstudy.progress import follow, logged

    try:
        record = follow(client.watch(study) if sys.stderr.isatty() else logged(client.watch(study)), shown=None)
    except KeyboardInterrupt:
        print(f"The study goes on. To stop it: dropstudy cancel {study}", file=sys.stderr)
        raise
    if record["trials"]["finished"]:
        print(client.request("GET", study_path(study, "summary"), params={"limit": 0}).json()["message"])
    _report(record)
    return 0 if record["status"] == "finished" else 1


def change(options: argparse.Namespace) -> int:
    _report(getattr(connect(options), options.command)(options.id))
    return 0


def results(options: argparse.Namespace) -> int:
    from dropstudy.client import study_path

    check_output(options.output, ROW_SUFFIXES)
    if unpaired := [text for text in options.where if "=" not in text]:
        raise SpecError("--where", "must be COLUMN=VALUE", unpaired[0])
    kind = options.output.suffix.lower()[1:] if options.output else "csv"
    columns = options.columns or (None if kind != "parquet" else "*")
    query = [tuple(part.strip() for part in text.split("=", 1)) for text in options.where]
    query += [("format", "csv" if kind == "csv" else "parquet"), ("columns", columns), ("sort", options.sort)]
    content = connect(options).request("GET", study_path(options.id, "results"), params=query).content
    if kind == "json":  # The API's JSON comes in pages, which shift while a study runs.
        import pyarrow as pa
        import pyarrow.parquet

        write_rows(pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read(), options.output, curves=True)
    else:
        write(content, options.output)
    return 0


def _report(record: Record) -> None:
    counts = "{finished} of {total} trials finished".format_map(record["trials"])
    print(f"Study {record['id']} ({record['name']!r}) is {record['status']}: {counts}.")
    if record["message"]:
        print(f"dropstudy: {record['message']}", file=sys.stderr)
