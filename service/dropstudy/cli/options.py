"""Options that several commands share."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from dropstudy.settings import Settings

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Handler = Callable[[argparse.Namespace], int]
"""Returns the exit code."""


def add_command(commands: Commands, name: str, about: str, handler: Handler | None) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=about, description=f"{about[0].upper()}{about[1:]}.")
    parser.set_defaults(handler=handler, command=name)
    return parser


def add_study(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", metavar="STUDY", help="a JSON or YAML file, or a ready-made study such as demo")
    parser.add_argument(
        "--scale", type=float, metavar="SHARE", help="keep this share of the epochs, the widths and the training rows"
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="PATH=VALUE",
        help="change a field, as in seeds=5; may be repeated",
    )


def definition_from(options: argparse.Namespace) -> dict[str, Any]:
    from dropstudy.study import read_definition
    from dropstudy.study.overrides import changed

    scale = {} if options.scale is None else {"scale": dict.fromkeys(("epochs", "width", "data"), options.scale)}
    return changed(read_definition(options.study) | scale, options.set)


def add_store(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--store", metavar="DIR_OR_URI", help="where results are kept (default: $DROPSTUDY_STORE or ./dropstudy-store)"
    )


def add_engine(parser: argparse.ArgumentParser) -> None:
    add_store(parser)
    parser.add_argument(
        "--gpus", type=float, metavar="SHARE", help="GPU share of each worker, 0 to 1 (default: 1 if there are GPUs)"
    )
    parser.add_argument("--workers", type=int, metavar="N", help="the most workers to use (default: all that fit)")


def add_reading(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--missing", action="append", metavar="VALUE", help="stands for a missing one; may be repeated")
    parser.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, if it is ambiguous")
    parser.add_argument("--encoding", help="of a text file (default: utf-8)")
    parser.add_argument("--sheet", help="of a workbook")


def given(options: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    """Those of these options that the user gave."""
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}


def settings_from(options: argparse.Namespace) -> Settings:
    from dropstudy.settings import Settings

    return Settings.load(**given(options, ("store", "gpus", "workers")))
