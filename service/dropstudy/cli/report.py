"""`dropstudy report`."""

import argparse
from collections.abc import Mapping
from pathlib import Path

from dropstudy.cli.options import Commands, add_command
from dropstudy.cli.output import check_output, write
from dropstudy.cli.place import add_store_or_server, connect, open_store, uses_server
from dropstudy.errors import NotFoundError
from dropstudy_trainer.errors import nearest


def register(commands: Commands) -> None:
    about = "write a study's findings and charts to one HTML file"
    parser = add_command(commands, "report", about, report)
    parser.add_argument("study", nargs="?", metavar="ID_OR_NAME", help="by default, the newest study")
    parser.add_argument("--output", type=Path, metavar="FILE", help="default: ID-report.html")
    add_store_or_server(parser)


def report(options: argparse.Namespace) -> int:
    check_output(options.output or Path("ID-report.html"), (".html", ".htm"))
    study, content = _from_server(options) if uses_server(options) else _from_store(options)
    path = options.output or Path(f"{study}-report.html")
    write(content, path)
    print(path)
    return 0


def _from_store(options: argparse.Namespace) -> tuple[str, bytes]:
    from dropstudy.web import pages
    from dropstudy.web.analysed import Analysed

    store = open_store(options)
    records = sorted(store.studies.all(), key=lambda record: record.created_at, reverse=True)
    study = _choose({record.id: record.name for record in records}, options.study)
    return study, pages.report(Analysed(store, store.studies.get(study))).encode()


def _from_server(options: argparse.Namespace) -> tuple[str, bytes]:
    from dropstudy.client import study_path

    with connect(options) as client:
        records = client.request("GET", "/studies").json()
        study = _choose({record["id"]: record["name"] for record in records}, options.study)
        return study, client.request("GET", study_path(study, "report")).content


def _choose(names: Mapping[str, str], wanted: str | None) -> str:
    """`names` is by id, newest first. Of several studies with one name, the newest is meant."""

    if not names:
        raise NotFoundError("study", "there are no studies in this store")
    if wanted in names or wanted is None:
        return wanted or next(iter(names))
    for study, name in names.items():
        if name == wanted:
            return study
    raise NotFoundError("study", f"no study has this id or name; {nearest(wanted, set(names.values()))}", wanted)
