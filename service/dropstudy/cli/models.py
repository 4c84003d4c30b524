"""`dropstudy model` and `dropstudy predict`."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from dropstudy.cli.options import Commands, add_store, settings_from
from dropstudy.cli.remote import add_server, connect, existing_store, uses_server, write

if TYPE_CHECKING:
    import pyarrow as pa


def register(commands: Commands) -> None:
    about = "save a trial's trained network, with its preprocessing and class names"
    parser = commands.add_parser("model", help=about, description=f"{about.capitalize()}.")
    parser.add_argument("id", metavar="ID", help="the study's id")
    parser.add_argument("trial", nargs="?", default="best", metavar="TRIAL_ID", help="default: the best on validation")
    parser.add_argument("--output", type=Path, metavar="FILE", help="default: ID-TRIAL_ID.safetensors")
    add_store(parser)
    add_server(parser, default="none, so the store is read")
    parser.set_defaults(handler=model)

    about = "classify raw rows with a saved model"
    parser = commands.add_parser("predict", help=about, description=f"{about.capitalize()}.")
    parser.add_argument("model", type=Path, metavar="MODEL", help="a file from `dropstudy model`")
    parser.add_argument("rows", type=Path, metavar="ROWS", help="CSV, Parquet or NPY, in the data set's own units")
    parser.add_argument("--output", type=Path, metavar="FILE", help="a .parquet, .csv or .json (default: print CSV)")
    parser.add_argument("--label", metavar="COLUMN", help="the true classes; the error is reported")
    parser.add_argument("--keep", action="append", default=[], metavar="COLUMN", help="copy this column, such as an id")
    parser.add_argument("--probabilities", action="store_true", help="add a column for each class")
    parser.set_defaults(handler=predict)


def model(options: argparse.Namespace) -> int:
    path = options.output or Path(f"{options.id}-{options.trial}.safetensors")
    if options.output:  # Retraining may take hours, so a path that cannot be written must show now.
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir() or not os.access(path.parent, os.W_OK):
            raise PermissionError(f"--output must be a file that can be written to (got {str(path)!r})")
    parts = connect(options).model_file(options.id, options.trial) if uses_server(options) else _model_here(options)
    told = False
    for part in parts:
        if isinstance(part, bytes):
            write(part, path)
        elif part and (sys.stderr.isatty() or not told):
            told = True
            print(f"\rIts weights were not kept, so it is trained again: {part:.0%}", end="", file=sys.stderr)
    print(end="\n" * told, file=sys.stderr)
    print(path)
    return 0


def _model_here(options: argparse.Namespace) -> Iterator[float | bytes]:
    from dropstudy.errors import NotFoundError
    from dropstudy.models.shelf import Shelf

    if not (store := existing_store(options)):
        raise NotFoundError("--store", "there is no store here; give --store or --server", settings_from(options).store)
    job = Shelf(store).request(options.id, options.trial)
    while (content := job.result(1)) is None:
        yield job.progress
    yield content


def predict(options: argparse.Namespace) -> int:
    import pyarrow as pa

    from dropstudy import results
    from dropstudy.cli.run import check_output, write_rows
    from dropstudy.models.file import Model
    from dropstudy.models.rows import read_rows

    if options.output:
        check_output(options.output)
    trained = Model.load(options.model)
    raw, kept = read_rows(options.rows, trained.features, [*options.keep, *filter(None, [options.label])])
    chances = trained.probabilities(raw)
    if trained.looks_scaled(raw):
        print(
            "dropstudy: warning: these rows look scaled to 0-1 already, but the model takes raw ones", file=sys.stderr
        )
    columns = {"prediction": pa.array(trained.class_names).take(chances.argmax(1)), "confidence": chances.max(1)}
    if options.probabilities:
        columns |= {f"probability.{name}": chances[:, n] for n, name in enumerate(trained.class_names)}
    if options.label and len(raw):
        wrong = int((_classes(kept[options.label], trained.class_names) != chances.argmax(1)).sum())
        print(f"Error: {wrong / len(raw):.2%} ({wrong} of {len(raw)} rows)", file=sys.stderr)
    table = pa.table({f"input.{name}" if name in columns else name: value for name, value in kept.items()} | columns)
    if options.output:
        write_rows(table, options.output)
    else:
        write(results.to_csv(table), None)
    return 0


def _classes(labels: pa.Array, names: list[str]) -> list[int]:
    """A label is a class's name or, where the names are not numbers themselves, its number."""
    from dropstudy_trainer.fields import SpecError, nearest

    numbered = not any(name.lstrip("-").isdigit() for name in names)
    known = {str(n): n for n in range(len(names) * numbered)} | {name: n for n, name in enumerate(names)}
    known = {f"{text}.0": n for text, n in known.items()} | known
    try:
        return [known[str(label).strip()] for label in labels.to_pylist()]
    except KeyError as error:
        raise SpecError(
            "--label", f"is not a class of the model; {nearest(error.args[0], names)}", error.args[0]
        ) from None
