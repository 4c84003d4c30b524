"""`dropstudy paper`."""

import argparse
from pathlib import Path

from dropstudy.cli.options import Commands, add_command
from dropstudy.cli.output import write


def register(commands: Commands) -> None:
    about = "redraw the papers' tables and figures from result rows"
    parser = add_command(commands, "paper", about, paper)
    about = "a folder of files such as table-1.parquet, from `dropstudy run` (default: those that ship)"
    parser.add_argument("--results", type=Path, metavar="DIR", help=about)
    parser.add_argument(
        "--output", type=Path, default="paper", metavar="DIR", help="for the figures (default: ./paper)"
    )
    parser.add_argument("--format", choices=("svg", "png", "pdf"), default="svg")


def paper(options: argparse.Namespace) -> int:
    from dropstudy.analysis import images
    from dropstudy.paper import figures, tables
    from dropstudy.paper.results import Results

    results = Results(options.results)
    for title, lines in tables.TABLES.items():
        print(f"## {title}\n\n{tables.markdown(lines, results)}")
    drawn = figures.figures(results)
    for figure, image in zip(drawn, images.render([each.spec() for each in drawn], options.format), strict=True):
        write(image, path := options.output / f"{figure.name}.{options.format}")
        print(path)
    return 0
