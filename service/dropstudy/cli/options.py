"""Options that several commands share."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from dropstudy.settings import Settings

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_study(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", metavar="STUDY", help="a JSON or YAML file, or a ready-made study such as demo")
    parser.add_argument(
        "--scale", type=float, metavar="SHARE", help="keep this share of the epochs, the widths and the training rows"
    )
    parser.add_argument(
        "--set", action="append", default=[], metavar="PATH=VALUE", help="change a field, as in seeds=5; may be repeated"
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


def settings_from(options: argparse.Namespace) -> Settings:
    from dropstudy.settings import Settings

    return Settings.load(**{name: getattr(options, name, None) for name in ("store", "gpus", "workers")})
