"""Gives specs the ids under which their trials are stored."""

from collections.abc import Iterable
from functools import cache

from dropstudy.store.records import Cell
from dropstudy_trainer import data
from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.identity import trial_ids
from dropstudy_trainer.spec import DatasetSpec, TrialSpec


def identify(specs: Iterable[TrialSpec], seeds: list[int]) -> list[Cell]:
    """Name the trials of each spec. May download data. Raises `SpecError`, also if the data is missing."""

    @cache
    def fingerprint(dataset: DatasetSpec) -> str:
        try:
            return data.fingerprint(dataset)
        except data.DataError as error:
            raise SpecError("dataset", str(error), dataset.name) from None

    fingerprinted = ((spec, fingerprint(spec.dataset)) for spec in specs)
    return [Cell(spec, content, seeds, trial_ids(spec, content, seeds)) for spec, content in fingerprinted]
