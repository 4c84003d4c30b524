"""Hands out the model of any trial: from its kept weights, or else by training it again."""

import json
import logging
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pyarrow.compute as pc

from dropstudy.errors import ConflictError, NotFoundError, StoreError
from dropstudy.models import best
from dropstudy.models.file import Model
from dropstudy.store import Store, schema
from dropstudy.study.expansion import parse_seeds
from dropstudy_trainer import data
from dropstudy_trainer.identity import trial_ids
from dropstudy_trainer.spec import TrialSpec

log = logging.getLogger("dropstudy")

AT_ONCE = 2
MOST_JOBS = 32
KEPT_JOBS = 4
"""Of those that are done, in memory."""
ABANDONED_SECONDS = 120
"""A job that nobody has asked after for this long is stopped."""
_ERRORS = ("validation_error", "test_error", "validation_loss", "test_loss", "best_epoch")


class Job:
    """One model in the making."""

    def __init__(self, trial: str) -> None:
        self.trial, self.progress = trial, 0.0
        self.asked_at = time.monotonic()
        self.done = threading.Event()
        self.content = b""
        self.error: Exception | None = None

    def result(self, seconds: float) -> bytes | None:
        """The model file, or None if it takes longer. Raises `SpecError` and `StoreError`."""
        self.asked_at = time.monotonic() + seconds
        if self.done.wait(seconds) and self.error:
            raise self.error
        return self.content or None


class Shelf:
    """Safe to use from several threads. Requests for one trial share a job."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._jobs: dict[str, Job] = {}
        self._lock, self._trainers = threading.Lock(), threading.Semaphore(AT_ONCE)

    def request(self, study: str, trial: str = "best") -> Job:
        """`best` is the seed of the best cell with the least validation error. Raises `SpecError`."""
        rows = self._store.rows(self._store.studies.stored(study).id)
        trial = self._best_trial(study) if trial == "best" else trial
        found = rows.filter(pc.equal(rows["trial_id"], trial)).to_pylist()
        if not found:
            raise NotFoundError("trial", "the study has no row with this trial_id", trial)
        if (row := found[0])["status"] not in ("finished", "pruned"):
            raise ConflictError("trial", f"has no model, since it {row['status']}", trial)
        key = f"{trial} {row['status']} {len(row['curve.validation_error'])}"
        with self._lock:
            if key not in self._jobs or self._jobs[key].error:
                done = [key for key, job in self._jobs.items() if job.done.is_set()]
                if len(self._jobs) - len(done) >= MOST_JOBS:
                    raise ConflictError("trial", f"{MOST_JOBS} models are being made already; try again later", trial)
                for old in done[:-KEPT_JOBS]:
                    del self._jobs[old]
                self._jobs[key] = Job(trial)
                threading.Thread(target=self._work, args=(self._jobs[key], study, row), daemon=True).start()
            return self._jobs[key]

    def _best_cells(self, study: str) -> list[list[best.Row]]:
        seeds = parse_seeds(self._store.studies.definition(study).get("seeds"))
        cells = best.cells_of(self._store, study, len(seeds))
        return best.best_cells(cells, best.rows_of(self._store, study, cells))

    def _best_trial(self, study: str) -> str:
        if len(cells := self._best_cells(study)) != 1:
            reason = "the study has several data sets" if cells else "no cell has finished all its seeds"
            raise ConflictError("trial", f"{reason}, so give a trial_id", "best")
        return str(min(cells[0], key=lambda row: best.standing([row]))["trial_id"])

    def _work(self, job: Job, study: str, row: Mapping[str, Any]) -> None:
        try:
            job.content = self._model(job, study, row).to_bytes()
        except data.DataError as error:
            job.error = ConflictError("dataset", str(error), row["dataset"])
        except Exception as error:
            job.error = error
        job.done.set()

    def _model(self, job: Job, study: str, row: Mapping[str, Any]) -> Model:
        cell = next(cell for cell in self._store.studies.cells(study) if job.trial in cell.trial_ids)
        spec, dataset = cell.spec.with_seed(row["seed"]), data.load(cell.spec.dataset)
        if dataset.fingerprint != row["data_fingerprint"]:
            raise ConflictError("dataset", "its files have changed since the trial was trained", row["dataset"])
        weights, measures = b"", row
        if row["status"] == "finished":
            with suppress(FileNotFoundError):
                weights = self._store.weights.load(job.trial)
        if not weights:
            if trial_ids(spec, dataset.fingerprint, [spec.seed]) != [job.trial]:
                raise ConflictError("trial", "this version computes the trial differently; submit its study again")
            with self._trainers:
                weights, measures = _retrain(job, spec, row)
            if all(measures.get(name) == row[name] for name in _ERRORS):
                self._keep_if_best(study, job.trial, weights)
        about = {name: value for name, value in row.items() if name in schema.definition_columns()}
        about |= {"trial_id": job.trial, "status": row["status"]} | {name: measures.get(name) for name in _ERRORS}
        about["matches_row"] = all(about[name] == row[name] for name in _ERRORS)
        return Model.of(about, weights, dataset.preprocessing, list(dataset.class_names))

    def _keep_if_best(self, study: str, trial: str, weights: bytes) -> None:
        try:
            if any(row["trial_id"] == trial for cell in self._best_cells(study) for row in cell):
                self._store.weights.save(trial, weights)
        except StoreError as error:
            log.warning("%s", error)


def _retrain(job: Job, spec: TrialSpec, row: Mapping[str, Any]) -> tuple[bytes, dict[str, Any]]:
    request = {
        "spec": spec.model_dump(mode="json"),
        "pruned_after": len(row["curve.validation_error"]) if row["status"] == "pruned" else None,
        "device": row["device"],
        "threads": min(4, os.cpu_count() or 1),
    }
    command, pipe = [sys.executable, "-P", "-m", "dropstudy.models.retrain"], subprocess.PIPE
    with tempfile.TemporaryFile() as errors, subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors) as child:
        assert child.stdin and child.stdout
        with child.stdin:
            child.stdin.write(json.dumps(request).encode())
        for message in map(json.loads, child.stdout):
            if "measures" in message:
                if weights := child.stdout.read():
                    return weights, message["measures"]
                raise ConflictError("trial", "diverged when it was trained again", job.trial)
            job.progress = message["progress"]
            if time.monotonic() - job.asked_at > ABANDONED_SECONDS:
                child.kill()
        code = child.wait()
        errors.seek(0)
        cause = errors.read().decode(errors="replace").strip().rpartition("\n")[2] or f"it ended with code {code}"
    raise ConflictError("trial", f"could not be trained again: {cause}", job.trial)
