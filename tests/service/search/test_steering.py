"""Searches on a real store. A formula stands in for training, except where a test says otherwise."""

import dataclasses
import math
from datetime import UTC, datetime

import numpy as np
import pytest

from dropstudy.search.report import report
from dropstudy.search.steering import Steering, first_generation
from dropstudy.store import Owner, Store, StudyRecord, schema
from dropstudy.study import expand
from dropstudy_trainer import data
from dropstudy_trainer.errors import SpecError

SPACE = {"noise.hidden": {"low": 0, "high": 0.8}, "training.momentum": {"low": 0, "high": 0.9}}


def definition(space=SPACE, seeds=1, grid=None, **options):
    base = {"dataset": "digits", "architecture": {"hidden": [8]}, "training": {"epochs": 10}}
    return base | {"grid": grid, "seeds": seeds, "search": {"space": space, "trials": 32} | options}


def bowl(spec):
    """Best at a hidden rate of 0.3. Sparsity rises with the rate, and momentum does nothing."""
    floor = 0.05 + (spec.noise.hidden - 0.3) ** 2 + spec.seed / 1000
    curve = [floor + 0.5 / epoch for epoch in range(1, spec.training.epochs + 1)]
    return {"status": "finished", "curve.validation_error": curve, "sparsity.1": spec.noise.hidden}


class Rig:
    """Does an engine's part."""

    def __init__(self, folder, definition, train=bowl):
        self.store, self.study, self.train = Store(str(folder)), expand(definition), train
        points, self.cells = first_generation(self.study)
        self.id = self.store.studies.create(definition, self.cells)
        self.store.searches.save(self.id, 0, points)
        self.store.studies.save(StudyRecord(id=self.id, name="rig", owner=Owner(id="0", role="run")))
        self.restart()

    def restart(self):
        self.store = Store(self.store.files.location)
        self.steering = Steering(self.store, self.id, self.study)

    def train_generation(self):
        self.store.trials.refresh()
        done = set(self.store.rows(self.id)["trial_id"].to_pylist())
        trials = {t: c.spec.with_seed(s) for c in self.cells for s, t in zip(c.seeds, c.trial_ids, strict=True)}
        rows = [self._row(trial, spec) for trial, spec in trials.items() if trial not in done]
        for segments, kinds in (
            (self.store.trials, "finished diverged"),
            (self.store.own_rows(self.id), "pruned failed"),
        ):
            if chosen := [row for row in rows if row["status"] in kinds]:
                segments.add(schema.to_table(chosen))

    def finish(self, crashing=False):
        while self.cells:
            self.train_generation()
            if crashing:
                self.steering.more_cells()  # Its points are saved, but its cells are lost.
                self.restart()
            if cells := self.steering.more_cells():
                self.store.studies.add_cells(self.id, cells)
            self.cells = cells
            if crashing:
                self.restart()
        return report(self.store, self.id).searches

    def _row(self, trial, spec):
        row = spec.columns() | {"trial_id": trial, "finished_at": datetime.now(UTC)} | self.train(spec)
        curve = row.get("curve.validation_error", [])
        for epoch in self.steering.review_epochs:
            if epoch <= len(curve) and self.steering.prunes(trial, epoch, {"curve.validation_error": curve[:epoch]}):
                row |= {"status": "pruned", "curve.validation_error": curve[:epoch]}
                break
        error = min(row["curve.validation_error"]) if row["status"] in ("finished", "pruned") else None
        return {"validation_loss": error} | row | {"validation_error": error, "train_seconds": 1.0}


def values(search, field="noise.hidden"):
    return [point.values[field] for point in search.points]


def test_tpe_closes_in_and_prunes_only_what_lags(tmp_path):
    rig = Rig(tmp_path, definition(seeds=2))
    assert rig.steering.planned == 64
    (search,) = rig.finish()
    distances = np.abs(np.array(values(search)) - 0.3)
    assert [point.generation for point in search.points] == [n // 8 for n in range(32)]
    assert search.best == distances.argmin() and distances.min() < 0.02
    assert np.median(distances[16:]) < 0.15  # Random points would give 0.2.
    for point in search.points:
        earlier = [distances[p.number] for p in search.points[: 8 * point.generation] if p.status == "finished"]
        lags = bool(earlier) and distances[point.number] ** 2 > np.median(np.square(earlier))
        assert (point.status, point.epochs) == (("pruned", 2) if lags else ("finished", None))
    assert search.points[-1].best_error == search.points[search.best].error
    assert search.importances["noise.hidden"] > 0.6 and math.isclose(sum(search.importances.values()), 1)
    assert len(rig.store.rows(rig.id)) == 64


@pytest.mark.parametrize("sampler", ["tpe", "random", "qmc"])
def test_a_search_repeats_from_its_seed_across_crashes(tmp_path, sampler):
    space = SPACE | {"scheme": ["dropout", "gaussian"], "training.batch_size": {"low": 8, "high": 64, "log": True}}
    given = definition(space, sampler=sampler, trials=18, generation=4)
    calm = Rig(tmp_path / "calm", given).finish()
    assert Rig(tmp_path / "crashing", given).finish(crashing=True) == calm
    assert len({point.trial_ids[0] for point in calm[0].points}) == 18
    given["search"]["seed"] = 1
    assert first_generation(expand(given))[0][0].trial_ids[0] != calm[0].points[0].trial_ids[0]


def test_rows_that_another_study_finished_do_not_change_the_course(tmp_path):
    rig = Rig(tmp_path, definition())
    first = rig.finish()
    assert any(point.status == "pruned" for point in first[0].points)
    whole = [
        cell.spec.columns() | bowl(cell.spec) | {"trial_id": cell.trial_ids[0], "finished_at": datetime.now(UTC)}
        for cell in rig.store.studies.cells(rig.id)
    ]
    measured = [
        row | dict.fromkeys(["validation_error", "validation_loss"], row["curve.validation_error"][-1]) for row in whole
    ]
    rig.store.trials.add(schema.to_table([row | {"train_seconds": 1.0} for row in measured]))
    assert Rig(tmp_path, definition(), train=None).finish() == first


def test_qmc_covers_its_interval_evenly(tmp_path):
    (search,) = Rig(tmp_path, definition(sampler="qmc", trials=16, pruner="none")).finish()
    assert sorted(int(value / 0.05) for value in values(search)) == list(range(16))
    assert {point.status for point in search.points} == {"finished"}


def test_a_small_space_is_exhausted_without_repeats(tmp_path):
    rig = Rig(
        tmp_path,
        definition({"noise.hidden": {"low": 0, "high": 0.8, "step": 0.1}}, grid={"scheme": ["none", "dropout"]}),
    )
    plain, noisy = rig.finish()
    assert (plain.cell, len(plain.points)) == ({"scheme": "none"}, 1)
    assert sorted(values(noisy)) == [n / 10 for n in range(9)]
    assert rig.steering.planned == 10


def test_gaps_in_a_space_are_skipped(tmp_path):
    given = definition({"dataset.arc_length": {"low": 1, "high": 6}}) | {"dataset": "arcs"}
    assert sorted(cell.spec.dataset.arc_length for cell in first_generation(expand(given))[1]) == [1, 2, 3, 4, 5, 6]
    given["search"]["space"]["dataset.arc_length"]["high"] = 10
    assert sorted(cell.spec.dataset.arc_length for cell in first_generation(expand(given))[1]) == [1, 2, 3, 4, 5, 6, 10]


def test_missing_data_is_refused_before_the_search_starts(tmp_path, monkeypatch):
    for name, value in {"DATA": tmp_path, "CACHE": tmp_path, "MIRROR": "off"}.items():
        monkeypatch.setenv(f"DROPSTUDY_{name}", str(value))
    with pytest.raises(SpecError, match="mnist"):
        first_generation(expand(definition({"dataset": ["digits", "mnist"]}, generation=1)))


def test_two_objectives_give_a_front_and_no_pruning(tmp_path):
    (search,) = Rig(tmp_path, definition(objectives=["sparsity.1", "validation_error"])).finish()
    rates = values(search)
    assert {point.status for point in search.points} == {"finished"}
    assert {rates[n] for n in search.front} == {rate for rate in rates if rate >= rates[search.best]}
    assert [rates[n] for n in search.front] == sorted(rates[n] for n in search.front)


def test_a_point_with_a_diverged_seed_is_never_best_and_is_avoided(tmp_path):
    def train(spec):
        return {"status": "diverged"} if spec.seed and spec.noise.hidden < 0.4 else bowl(spec)

    (search,) = Rig(tmp_path, definition(seeds=2), train).finish()
    assert [point.status == "diverged" for point in search.points] == [rate < 0.4 for rate in values(search)]
    assert 0.4 <= values(search)[search.best] < 0.5


def test_a_failed_trial_halts_the_search_and_resuming_stays_on_course(tmp_path):
    expected = Rig(tmp_path / "calm", definition()).finish()
    victim = values(expected[0])[10]
    rig = Rig(tmp_path / "hit", definition(), lambda s: {"status": "failed"} if s.noise.hidden == victim else bowl(s))
    (halted,) = rig.finish()
    assert (len(halted.points), halted.points[10].status) == (16, "failed")
    rig.store.own_rows(rig.id).remove(halted.points[10].trial_ids)
    rig.train, rig.cells = bowl, rig.store.studies.cells(rig.id)
    rig.restart()
    assert rig.finish() == expected


def test_shuffled_test_labels_change_no_point_in_real_training(tmp_path):
    from dropstudy_trainer import loop

    given = definition(trials=14, generation=4) | {"training": {"epochs": 5, "batch_size": 200}}
    digits = data.load(expand(given).cells[0].dataset)
    labels = np.random.default_rng(0).permutation(digits.test.labels)
    shuffled = dataclasses.replace(digits, test=digits.test._replace(labels=labels))
    rigs = [
        Rig(tmp_path / name, given, lambda spec, on=on: {"status": "finished"} | loop.train([spec], on)[0].measures)
        for name, on in (("true", digits), ("shuffled", shuffled))
    ]
    assert rigs[0].finish() == rigs[1].finish()
    true, wrong = (rig.store.rows(rig.id) for rig in rigs)
    assert true["best_epoch"] == wrong["best_epoch"] and true["test_error"] != wrong["test_error"]
