"""Studies from Python, without a server."""

import json
import os
from typing import Any

import pandas as pd

from dropstudy.client import Definition, Study, concluded, definition_of, examples, saved_model, study_id, summary_frame
from dropstudy.models.augmented.options import Augmenting
from dropstudy.models.file import Model
from dropstudy.models.shelf import Shelf
from dropstudy.progress import follow
from dropstudy.service import Service
from dropstudy.settings import Location, Settings
from dropstudy.store import Store


def run(
    definition: Definition,
    store: Location = None,
    *,
    workers: int | None = None,
    gpus: float | None = None,
    progress: bool | None = None,
    **fields: Any,
) -> pd.DataFrame:
    """Train what the store lacks, and return a row for each trial. `attrs["study"]` holds the study's record.

    `definition` is a mapping, a file or a ready-made study's name, and `fields` replace its own. Other settings are as
    for `dropstudy run`. After an interrupt, the same call goes on from the stored rows.

    Raises `SpecError`, `StoreError` and `StudyError`.
    """
    given = definition_of(definition, fields)
    settings = Settings.load(store=store, workers=workers, gpus=gpus)
    with Service(settings) as service:
        records = service.watch(service.submit(given).id)
        record = follow((record.model_dump(mode="json") for record in records), progress)
        rows = service.rows(record["id"])
    return concluded(record, rows.to_pandas())


def summary(study: Study, store: Location = None) -> pd.DataFrame:
    """As `Client.summary`."""
    from dropstudy.analysis.answer import answer
    from dropstudy.analysis.summary import summary_of

    opened = _opened(store)
    found = summary_of(opened, opened.studies.get(study_id(study)))
    return summary_frame(json.loads(answer(found, len(found.table), found.table)))


def model(study: Study, path: str | os.PathLike[str], trial: str = "best", store: Location = None) -> Model:
    """As `Client.model`."""
    return saved_model(Shelf(_opened(store)).request(study_id(study), trial).follow(), path)


def augment(study: Study, trial: str = "best", store: Location = None, **options: Any) -> pd.DataFrame:
    """As `Client.augment`."""
    asked = Augmenting.of(options | {"format": "parquet"})
    return examples(Shelf(_opened(store)).augmented(study_id(study), trial, asked).follow())


def _opened(store: Location) -> Store:
    return Store(Settings.load(store=store).store, create=False)
