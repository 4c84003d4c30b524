"""An engine in this process, on real Ray and a store on S3 or in a folder, beside other engines."""

import errno
import json
import os
import subprocess

import pytest
import safetensors.numpy
from harness import DROPSTUDY, endless, environment, small, until

from dropstudy.engine import books, crew
from dropstudy.engine.policy import Policy
from dropstudy.errors import ConflictError, StoreError
from dropstudy.service import Service, identify
from dropstudy.settings import Settings
from dropstudy.study import expand
from dropstudy_trainer import identity


@pytest.fixture(scope="module")
def service(server):
    """Shares the server's store, as a job would."""
    with Service(Settings(store=str(server.store), workers=1, gpus=0)) as running:
        finish(running, small(rate=0.07))
        yield running


def finish(service, definition):
    return list(service.watch(service.submit(definition).id))[-1]


def test_a_policy_adds_trials_prunes_them_and_keeps_weights(service, monkeypatch):
    class Search(Policy):
        planned, review_epochs = 4, (3, 5)

        def __init__(self, store, record):
            self.store, self.study = store, record.id

        def more_cells(self):
            if len(self.store.studies.batches(self.study)) > 1:
                return []
            return identify(expand(small(rate=0.071, epochs=8)).cells, [2, 3])

        def prunes(self, trial, epoch, curves):
            asked.append((epoch, len(curves["curve.validation_error"])))
            return epoch == 5 and trial == doomed

        def keeps_weights(self, trial):
            return trial == kept

    asked, (doomed, kept) = [], identify(expand(small(rate=0.071, epochs=8)).cells, [0, 1])[0].trial_ids
    with monkeypatch.context() as patch:
        patch.setattr(books, "policy_for", Search)
        accepted = service.submit(small(rate=0.071, epochs=8, seeds=2))
    record = list(service.watch(accepted.id))[-1]
    rows = service.rows(record.id).to_pylist()
    assert (accepted.trials.total, record.status, record.trials.finished) == (4, "finished", 4)
    assert [(row["status"], len(row["curve.train_loss"])) for row in rows] == [("pruned", 5)] + [("finished", 8)] * 3
    assert sorted(asked) == [(3, 3)] * 4 + [(5, 5)] * 4
    assert safetensors.numpy.load(service.store.weights.load(kept))["0.weight"].shape == (16, 64)
    assert finish(service, small(rate=0.071, epochs=8, seeds=4)).trials.reused == 3


def test_a_policy_that_raises_fails_only_its_study(service, monkeypatch):
    innocent = service.submit(small(rate=0.072, epochs=30))
    monkeypatch.setattr(books, "policy_for", lambda *_: type("Broken", (Policy,), {"more_cells": lambda _: 1 / 0})())
    record = finish(service, small(rate=0.07))
    assert (record.status, record.message) == ("failed", "division by zero")
    assert list(service.watch(innocent.id))[-1].status == "finished"


def test_a_full_disk_gives_a_clear_error_and_resume_loses_no_row(service, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "")

    study = service.submit(small(rate=0.073, epochs=60, seeds=2)).id
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        record = list(service.watch(study))[-1]
        assert (record.status, "No space left on device" in record.message) == ("failed", True)
        for refused in (lambda: service.submit(small()), lambda: service.resume(study)):
            with pytest.raises(StoreError, match="No space left on device"):
                refused()
    assert service.resume(study).status == "finished"
    assert len(service.rows(study)) == 2
    assert not any((service.store.files.folder / ".partial").iterdir())


def test_a_failed_row_says_why_and_resume_tries_it_again(service, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("dropstudy_trainer.data.fingerprint", lambda _: "of files that were since replaced")
        record = finish(service, small(seeds=2))
    before = service.rows(record.id).to_pylist()
    assert (record.status, record.trials.failed) == ("failed", 2)
    assert all(row["status"] == "failed" and "have changed" in row["error"] for row in before)
    assert service.resume(record.id).trials.failed == 0
    list(service.watch(record.id))
    assert min(service.rows(record.id)["finished_at"].to_pylist()) > before[0]["finished_at"]


def test_an_embedded_ray_that_starts_no_worker_fails_the_study(tmp_path, monkeypatch):
    monkeypatch.setattr(crew, "EMBEDDED_START_SECONDS", 0)
    with Service(Settings(store=str(tmp_path))) as service:
        record = finish(service, small())
    assert (record.status, record.message) == ("failed", "the embedded Ray started no worker in 0 s")


def test_a_study_is_not_resumed_under_other_numerics(service, monkeypatch):
    study = service.cancel(service.submit(endless()).id).id
    monkeypatch.setattr(identity, "NUMERICS", -1)
    with pytest.raises(ConflictError, match="submit it again"):
        service.resume(study)


def test_the_server_watches_cancels_and_takes_over_another_engine_s_study(service, client):
    study = service.submit(endless(rate=0.002)).id
    assert client.wait(study, lambda record: record["seconds_left"])["trials"]["running"] == 1
    assert client.post(f"/studies/{study}/cancel").json()["status"] == "cancelled"
    assert client.post(f"/studies/{study}/resume").json()["owner"]["role"] == "server"
    assert until(lambda: not service.engine.scheduler.training)
    assert client.delete(f"/studies/{study}").status_code == 204


def test_two_engines_share_the_trials_that_both_want(service, client):
    definition = small(rate=0.074, hidden=[700, 700], epochs=6, seeds=9)
    ours, theirs = service.submit(definition).id, client.submit(definition)
    records = [client.wait(study) for study in (ours, theirs)]
    trained = [9 - record["trials"]["reused"] for record in records]
    assert client.rows(ours) == client.rows(theirs)
    assert min(trained) > 0
    assert sum(trained) <= 11  # Claims are not locks: two engines that choose in the same instant may both train.


def test_a_job_and_a_server_write_to_one_bucket_at_once(s3_store, tmp_path):
    (tmp_path / "study.json").write_text(json.dumps(small(seeds=[0, 1, 2], epochs=20)))
    command = [*DROPSTUDY, "run", tmp_path / "study.json", "--store", s3_store, "--workers", "1"]
    with Service(Settings(store=s3_store, workers=1, gpus=0, checkpoint_seconds=0.2), role="server") as service:
        job = subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, text=True)
        long = service.submit(endless()).id
        record = finish(service, small(seeds=[2, 3], epochs=20))
        assert "not-a-real-secret" not in job.communicate(timeout=120)[0]
        assert (job.returncode, record.status) == (0, "finished")
        assert sorted(len(service.rows(study.id)) for study in service.studies()) == [0, 2, 3]
        assert until(service.store.checkpoints.positions)
        service.delete(long)
