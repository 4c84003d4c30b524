"""`dropstudy dataset`: add, list, show and delete tables of one's own."""

from __future__ import annotations

import argparse
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dropstudy.cli.options import Commands, Handler, add_command, add_reading, given, settings_from
from dropstudy.cli.output import print_table
from dropstudy.cli.place import add_store_or_server, connect, open_store, uses_server

if TYPE_CHECKING:
    from dropstudy.client import About

_MOST_COLUMNS = 40


def register(commands: Commands) -> None:
    about = "add, list, show or delete tables of your own"
    actions = add_command(commands, "dataset", about, None).add_subparsers(
        title="commands", metavar="COMMAND", required=True
    )

    def action(name: str, about: str, handler: Handler) -> argparse.ArgumentParser:
        parser = add_command(actions, name, about, handler)
        if handler in (show, delete):
            parser.add_argument("name", metavar="NAME")
        if handler is not delete:
            parser.add_argument("--json", action="store_true", help="print JSON")
        add_store_or_server(parser)
        return parser

    parser = action("add", "add a table, or replace the one of its name", add)
    parser.add_argument("file", type=Path, metavar="FILE", help="CSV, TSV, Parquet, xlsx or NPZ")
    parser.add_argument("--label", required=True, metavar="COLUMN", help="the column to predict")
    parser.add_argument("--name", help="what studies call it (default: the file's name)")
    for name, effect in {
        "ignore": "leave out",
        "categorical": "take as categories",
        "numeric": "take as numbers",
    }.items():
        parser.add_argument(
            f"--{name}", action="append", metavar="COLUMN", help=f"a column to {effect}; may be repeated"
        )
    parser.add_argument("--split", metavar="COLUMN", help="a column that says train, validation or test")
    parser.add_argument("--test", type=Path, metavar="FILE", help="a separate file of test rows")
    parser.add_argument("--seed", type=int, help="of the splits (default: 0)")
    parser.add_argument("--scaling", choices=("columns", "shared"), help="default: shared for images, else columns")
    add_reading(parser)
    action("list", "list the tables that were added", list_datasets)
    action("show", "show how a table was understood", show)
    action("delete", "remove a table; studies that used it stay whole", delete)


def add(options: argparse.Namespace) -> int:
    from dropstudy.tables.options import Options

    name = options.name or re.sub(r"[^A-Za-z0-9._-]+", "-", options.file.stem).strip("._-")[:100] or "table"
    arguments = given(options, [*Options.model_fields, "test"])
    if uses_server(options):
        about = connect(options).add_dataset(name, options.file, **arguments)
    else:
        from dropstudy.datasets import add_dataset

        about = add_dataset(name, options.file, store=settings_from(options).store, **arguments)
    _print(about, options.json)
    if not options.json:
        run = "submit --watch" if uses_server(options) else "run"
        print(f"\nTo compare the schemes on it: dropstudy {run} compare-schemes --set dataset={name}")
    return 0


def list_datasets(options: argparse.Namespace) -> int:
    found: list[Any]
    if uses_server(options):
        found = connect(options).request("GET", "/datasets").json()
    else:
        found = [about.model_dump(mode="json") for about in open_store(options).datasets.all()]
    if options.json:
        print(json.dumps(found))
    else:
        keys = ("name", "rows", "features", "classes", "label")
        print_table(keys, [[about[key] for key in keys] for about in found])
    return 0


def show(options: argparse.Namespace) -> int:
    if uses_server(options):
        _print(connect(options).dataset(options.name), options.json)
    else:
        _print(open_store(options).datasets.about(options.name).model_dump(mode="json"), options.json)
    return 0


def delete(options: argparse.Namespace) -> int:
    (connect(options).delete_dataset if uses_server(options) else open_store(options).datasets.delete)(options.name)
    print(f"Deleted {options.name}.")
    return 0


def _print(about: About, as_json: bool) -> None:
    if as_json:
        print(json.dumps(about))
        return
    print("{name}: {rows:,} rows, {features:,} features and {classes:,} classes.".format_map(about))
    print("Splits: {train:,} training, {validation:,} validation and {test:,} test rows.".format_map(about["splits"]))
    print("Always answering the commonest class gets {majority_error:.1%} of the test rows wrong.\n".format_map(about))
    columns = about["columns"]
    if len(columns) > _MOST_COLUMNS:
        columns = sorted(columns, key=lambda column: column["kind"] == "numeric")[:_MOST_COLUMNS]
    keys = ("name", "kind", "missing", "values")
    print_table(("column", *keys[1:]), [[column[key] for key in keys] for column in columns])
    if more := len(about["columns"]) - len(columns):
        print(f"… and {more:,} more, which --json shows.")
    print_table((), [[note] for note in [""] * bool(about["notes"]) + about["notes"]])
