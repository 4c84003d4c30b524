"""`dropstudy report`."""

import argparse
from collections.abc import Mapping
from pathlib import Path

from dropstudy.cli import remote
from dropstudy.cli.options import Commands, settings_from


def register(commands: Commands) -> None:
    about = "write a study's findings and charts to one HTML file"
    parser = commands.add_parser("report", help=about, description=f"{about[0].upper()}{about[1:]}.")
    parser.add_argument("study", nargs="?", metavar="ID_OR_NAME", help="by default, the newest study")
    parser.add_argument("--output", type=Path, metavar="FILE", help="default: ID-report.html")
    remote.add_store_or_server(parser)
    parser.set_defaults(handler=report)


def report(options: argparse.Namespace) -> int:
    from dropstudy.jobs import refuse_if_temporary
    from dropstudy_trainer.fields import SpecError

    refuse_if_temporary("--output", str(options.output or "."))
    if options.output and options.output.suffix.lower() not in (".html", ".htm"):
        raise SpecError("--output", "must end in .html", str(options.output))
    study, content = _from_server(options) if remote.uses_server(options) else _from_store(options)
    path = options.output or Path(f"{study}-report.html")
    remote.write(content, path)
    print(path)
    return 0


def _from_store(options: argparse.Namespace) -> tuple[str, bytes]:
    from dropstudy.web import pages
    from dropstudy.web.analysed import Analysed
    from dropstudy_trainer.fields import SpecError

    if not (store := remote.existing_store(options)):
        raise SpecError("--store", "does not exist", settings_from(options).store)
    records = sorted(store.studies.all(), key=lambda record: record.created_at, reverse=True)
    study = _choose({record.id: record.name for record in records}, options.study)
    return study, pages.report(Analysed(store, store.studies.get(study))).encode()


def _from_server(options: argparse.Namespace) -> tuple[str, bytes]:
    from dropstudy.client import study_path

    with remote.connect(options) as client:
        records = client.request("GET", "/studies").json()
        study = _choose({record["id"]: record["name"] for record in records}, options.study)
        return study, client.request("GET", study_path(study, "report")).content


def _choose(names: Mapping[str, str], wanted: str | None) -> str:
    """`names` is by id, newest first. Of several studies with one name, the newest is meant."""
    from dropstudy.errors import NotFoundError
    from dropstudy_trainer.fields import nearest

    if not names:
        raise NotFoundError("study", "there are no studies in this store")
    if wanted in names or wanted is None:
        return wanted or next(iter(names))
    for study, name in names.items():
        if name == wanted:
            return study
    raise NotFoundError("study", f"no study has this id or name; {nearest(wanted, set(names.values()))}", wanted)
