"""`dropstudy model`, `dropstudy augment` and `dropstudy predict`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dropstudy.cli.options import Commands, Handler, add_command, add_reading, given
from dropstudy.cli.output import ROW_SUFFIXES, check_output, write, write_rows
from dropstudy.cli.place import add_store_or_server, connect, open_store, uses_server
from dropstudy_trainer.errors import SpecError, nearest

if TYPE_CHECKING:
    import pyarrow as pa

    from dropstudy.models.shelf import Shelf


def register(commands: Commands) -> None:
    def of_a_trial(name: str, about: str, handler: Handler) -> argparse.ArgumentParser:
        parser = add_command(commands, name, about, handler)
        parser.add_argument("id", metavar="ID", help="the study's id")
        parser.add_argument(
            "trial", nargs="?", default="best", metavar="TRIAL_ID", help="default: the best on validation"
        )
        add_store_or_server(parser)
        return parser

    parser = of_a_trial("model", "save a trial's trained network, with its preprocessing and class names", model)
    parser.add_argument("--output", type=Path, metavar="FILE", help="default: ID-TRIAL_ID.safetensors")

    parser = of_a_trial("augment", "write back-projected examples x* of a trial's training split", augment)
    about = "a .parquet, a .npz, or a .png of x beside x* (default: ID-TRIAL_ID-augmented.parquet)"
    parser.add_argument("--output", type=Path, metavar="FILE", help=about)
    parser.add_argument("--copies", type=int, metavar="N", help="how many x* of each example (default: 1)")
    parser.add_argument("--originals", action="store_true", help="also write x, as copy 0")
    parser.add_argument("--rows", type=int, metavar="N", help="use only the first rows of the training split")
    parser.add_argument("--steps", type=int, metavar="N", help="of the descent (default: 20)")
    parser.add_argument(
        "--input", type=float, metavar="RATE", help="the share of inputs dropped (default: the trial's)"
    )
    parser.add_argument("--hidden", type=float, metavar="RATE", help="the share of hidden units dropped (likewise)")
    parser.add_argument("--seed", type=int, help="of the masks (default: 0)")

    about = "classify raw rows with a saved model"
    parser = add_command(commands, "predict", about, predict)
    parser.add_argument("model", type=Path, metavar="MODEL", help="a file from `dropstudy model`")
    parser.add_argument("rows", type=Path, metavar="ROWS", help="a table or an NPY file, in the data set's own units")
    parser.add_argument("--output", type=Path, metavar="FILE", help="a .parquet, .csv or .json (default: print CSV)")
    parser.add_argument("--label", metavar="COLUMN", help="the true classes; the error is reported")
    parser.add_argument("--keep", action="append", default=[], metavar="COLUMN", help="copy this column, such as an id")
    parser.add_argument("--probabilities", action="store_true", help="add a column for each class")
    add_reading(parser)


def model(options: argparse.Namespace) -> int:
    path = _writable(options, ".safetensors")
    if uses_server(options):
        parts = connect(options).trial_file(options.id, "models", options.trial)
    else:
        parts = _shelf(options).request(options.id, options.trial).follow()
    return _save(parts, path, "Its weights were not kept, so it is trained again")


def augment(options: argparse.Namespace) -> int:
    path = _writable(options, "-augmented.parquet")
    asked = given(options, ("copies", "originals", "rows", "steps", "input", "hidden", "seed"))
    asked["format"] = path.suffix.lower()[1:]
    if uses_server(options):
        parts = connect(options).trial_file(options.id, "augmented", options.trial, asked)
    else:
        from dropstudy.models.augmented.options import Augmenting

        parts = _shelf(options).augmented(options.id, options.trial, Augmenting.of(asked)).follow()
    return _save(parts, path, "Making the examples")


def _shelf(options: argparse.Namespace) -> Shelf:
    from dropstudy.models.shelf import Shelf

    return Shelf(open_store(options))


def _writable(options: argparse.Namespace, ending: str) -> Path:
    check_output(path := options.output or Path(f"{options.id}-{options.trial}{ending}"))
    return path


def _save(parts: Iterator[float | bytes], path: Path, doing: str) -> int:
    told = False
    for part in parts:
        if isinstance(part, bytes):
            write(part, path)
        elif part and (sys.stderr.isatty() or not told):
            told = True
            print(f"\r{doing}: {part:4.0%}" if sys.stderr.isatty() else f"{doing}.", end="", file=sys.stderr)
    print(end="\n" * told, file=sys.stderr)
    print(path)
    return 0


def predict(options: argparse.Namespace) -> int:
    import pyarrow as pa

    from dropstudy.models.file import Model
    from dropstudy.models.rows import read_rows
    from dropstudy.tables.options import Reading

    check_output(options.output, ROW_SUFFIXES)
    trained = Model.load(options.model)
    keep, reading = [*options.keep, *filter(None, [options.label])], Reading.of(given(options, Reading.model_fields))
    raw, kept = read_rows(options.rows, trained.encoding, trained.features, keep, reading)
    chances = trained.probabilities(raw)
    if trained.looks_scaled(raw):
        print(
            "dropstudy: warning: these rows look scaled to 0-1 already, but the model takes raw ones", file=sys.stderr
        )
    columns = {"prediction": pa.array(trained.class_names).take(chances.argmax(1)), "confidence": chances.max(1)}
    if options.probabilities:
        columns |= {f"probability.{name}": chances[:, n] for n, name in enumerate(trained.class_names)}
    if options.label:
        truth = _classes(kept[options.label], trained.class_names, numbered=not trained.encoding)
        if known := int((truth >= 0).sum()):
            wrong = int((truth != chances.argmax(1))[truth >= 0].sum())
            print(f"Error: {wrong / known:.2%} ({wrong} of {known} rows)", file=sys.stderr)
    table = pa.table({f"input.{name}" if name in columns else name: value for name, value in kept.items()} | columns)
    write_rows(table, options.output, curves=True)
    return 0


def _classes(labels: pa.Array, names: list[str], numbered: bool) -> Any:
    """A label is a class's name or, if `numbered` and the names are not numbers themselves, its number. None is -1."""
    import numpy as np
    import pyarrow as pa

    from dropstudy.tables.values import spelled, texts

    numbered &= not any(name.lstrip("-").isdigit() for name in names)
    known = {"": -1} | {str(n): n for n in range(len(names) * numbered)} | {name: n for n, name in enumerate(names)}
    text = texts(spelled(pa.chunked_array([labels])))
    for label in set(text.distinct.to_pylist()) - known.keys():
        raise SpecError("--label", f"is not a class of the model; {nearest(label, names)}", label)
    return np.array([known[label] for label in text.distinct.to_pylist()], int)[text.codes]
