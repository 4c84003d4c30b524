"""Runs a study from Python, without a server."""

import os

import pandas as pd

from dropstudy.client import Definition, concluded, definition_of
from dropstudy.progress import follow
from dropstudy.service import Service
from dropstudy.settings import Settings


def run(
    definition: Definition,
    store: str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    gpus: float | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Train what the store lacks, and return a row for each trial. `attrs["study"]` holds the study's record.

    `definition` is a mapping, a file or a ready-made study's name. Other settings are as for `dropstudy run`. After
    an interrupt, the same call goes on from the stored rows. Raises `SpecError`, `StoreError` and `StudyError`.
    """
    fields = definition_of(definition)
    settings = Settings.load(store=None if store is None else os.fspath(store), workers=workers, gpus=gpus)
    with Service(settings) as service:
        records = service.watch(service.submit(fields).id)
        record = follow((record.model_dump(mode="json") for record in records), progress)
        rows = service.rows(record["id"])
    return concluded(record, rows.to_pandas())
