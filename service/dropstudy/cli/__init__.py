"""The command line. A command's module imports what is slow inside its handler, so that `--help` is instant."""

import argparse
import gc
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version

from dropstudy.cli import datasets, models, paper, plan, remote, report, run, serve
from dropstudy_trainer.errors import SpecError

COMMANDS = [run, plan, serve, remote, datasets, models, report, paper]
"""Each has `register(commands)`, which adds a parser whose default `handler` returns the exit code."""


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dropstudy", description="Find which noise, and how much of it, to train a network with."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('dropstudy')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        command.register(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = command_line().parse_args(arguments)
    gc.set_threshold(100_000)  # At Python's 700, collections add a quarter to imports and to expanding a large grid.
    for number in (signal.SIGINT, signal.SIGTERM):  # A shell starts background commands with SIGINT ignored.
        signal.signal(number, signal.default_int_handler)
    try:
        return int(options.handler(options))
    except (SpecError, OSError) as error:
        print(f"dropstudy: {error}", file=sys.stderr)
        return 2 if isinstance(error, SpecError) else 1
    except KeyboardInterrupt:
        return 130
