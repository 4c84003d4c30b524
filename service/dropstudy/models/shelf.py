"""Hands out the model of any trial: from its kept weights, or else by training it again. Also its x*."""

import io
import logging
import mmap
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pyarrow.compute as pc

from dropstudy.errors import ConflictError, NotFoundError, StoreError
from dropstudy.models import best, child
from dropstudy.models.augmented.options import Augmenting
from dropstudy.models.file import Model
from dropstudy.models.jobs import Content, Job, Jobs
from dropstudy.store import Store, schema
from dropstudy.study.expansion import seeds_of
from dropstudy_trainer import data
from dropstudy_trainer.identity import trial_ids
from dropstudy_trainer.spec import TrialSpec

log = logging.getLogger("dropstudy")

Row = Mapping[str, Any]
_ERRORS = ("validation_error", "test_error", "validation_loss", "test_loss", "best_epoch")


class Shelf:
    """Safe to use from several threads. `best` is the seed of the best cell that did best on validation."""

    def __init__(self, store: Store) -> None:
        self._store, self._jobs = store, Jobs()

    def request(self, study: str, trial: str = "best") -> Job:
        """Makes the trial's model file. Raises `SpecError`."""
        row = self._row(study, trial)
        return self._jobs.start(_key(row), row["trial_id"], lambda job: self._model(job, study, row).to_bytes())

    def augmented(self, study: str, trial: str, options: Augmenting) -> Job:
        """Makes a file of back-projected examples. Raises `SpecError`."""
        row = self._row(study, trial)
        spec = self._spec(study, row)
        projecting, request = options.projecting(spec), {"options": options.model_dump(), "device": row["device"]}

        def work(job: Job) -> Content:
            weights, _ = self._weights(job, study, spec, row)
            with tempfile.TemporaryFile() as file:
                child.call("dropstudy.models.augmented.making", job, self._store, projecting, request, weights, file)
                file.flush()
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

        return self._jobs.start((_key(row), options), row["trial_id"], work)

    def _row(self, study: str, trial: str) -> Row:
        rows = self._store.rows(self._store.studies.stored(study).id)
        trial = self._best_trial(study) if trial == "best" else trial
        found: list[Row] = rows.filter(pc.equal(rows["trial_id"], trial)).to_pylist()
        if not found:
            raise NotFoundError("trial", "the study has no row with this trial_id", trial)
        if found[0]["status"] not in ("finished", "pruned"):
            raise ConflictError("trial", f"has no model, since it {found[0]['status']}", trial)
        return found[0]

    def _best_cells(self, study: str) -> list[list[best.Row]]:
        seeds = seeds_of(self._store.studies.definition(study))
        cells = best.cells_of(self._store, study, len(seeds))
        return best.best_cells(cells, best.rows_of(self._store, study, cells))

    def _best_trial(self, study: str) -> str:
        if len(cells := self._best_cells(study)) != 1:
            reason = "the study has several data sets" if cells else "no cell has finished all its seeds"
            raise ConflictError("trial", f"{reason}, so give a trial_id", "best")
        return str(min(cells[0], key=lambda row: best.standing([row]))["trial_id"])

    def _spec(self, study: str, row: Row) -> TrialSpec:
        return self._store.studies.cells(study, row["trial_id"])[0].spec.with_seed(row["seed"])

    def _model(self, job: Job, study: str, row: Row) -> Model:
        spec = self._spec(study, row)
        weights, measures = self._weights(job, study, spec, row)
        about = {name: value for name, value in row.items() if name in schema.definition_columns()}
        about |= {"trial_id": job.trial, "status": row["status"]} | {name: measures.get(name) for name in _ERRORS}
        about["matches_row"] = all(about[name] == row[name] for name in _ERRORS)
        return Model.of(about, weights, data.load(spec.dataset))

    def _weights(self, job: Job, study: str, spec: TrialSpec, row: Row) -> tuple[bytes, Row]:
        """With the measures of these very weights."""
        if data.fingerprint(spec.dataset) != row["data_fingerprint"]:
            raise ConflictError("dataset", "its files have changed since the trial was trained", row["dataset"])
        if row["status"] == "finished":
            with suppress(FileNotFoundError):
                return self._store.weights.load(job.trial), row
        if trial_ids(spec, row["data_fingerprint"], [spec.seed]) != [job.trial]:
            raise ConflictError("trial", "this version computes the trial differently; submit its study again")
        last_epoch = len(row["curve.validation_error"]) if row["status"] == "pruned" else None
        request, file = {"pruned_after": last_epoch, "device": row["device"]}, io.BytesIO()
        measures = child.call("dropstudy.models.retrain", job, self._store, spec, request, b"", file)
        if not (weights := file.getvalue()):
            raise ConflictError("trial", "diverged when it was trained again", job.trial)
        if all(measures.get(name) == row[name] for name in _ERRORS):
            self._keep_if_best(study, job.trial, weights)
        return weights, measures

    def _keep_if_best(self, study: str, trial: str, weights: bytes) -> None:
        try:
            if any(row["trial_id"] == trial for cell in self._best_cells(study) for row in cell):
                self._store.weights.save(trial, weights)
        except StoreError as error:
            log.warning("%s", error)


def _key(row: Row) -> tuple[str, str, int]:
    """A trial that one study pruned has other weights than it has in a study that finished it."""
    return row["trial_id"], row["status"], len(row["curve.validation_error"])
