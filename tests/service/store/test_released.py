"""A store that a release wrote opens whole. Never change format-1/; add a folder for each later format."""

import json
import shutil
from pathlib import Path

import pytest
from tables import plants

import dropstudy
from dropstudy.search.report import report
from dropstudy.store import Store
from dropstudy_trainer.identity import trial_ids

FOLDER = Path(__file__).parent / "format-1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
"""What that release itself answered."""


@pytest.fixture
def store(tmp_path):
    return Store(str(shutil.copytree(FOLDER / "store", tmp_path / "store")))


def holds(found, expected):
    """A later version may say more."""
    return {name: found[name] for name in expected} == expected


@pytest.mark.parametrize("study", EXPECTED["studies"], ids=lambda study: study["record"]["name"])
def test_a_study_has_its_record_rows_ids_and_findings(store, study):
    key = study["record"]["id"]
    assert holds(store.studies.get(key).model_dump(mode="json"), study["record"])
    assert store.studies.definition(key) == study["definition"]
    rows = json.loads(json.dumps(store.rows(key).to_pylist(), default=str))
    assert all(holds(found, expected) for found, expected in zip(rows, study["rows"], strict=True))
    assert all(
        trial_ids(cell.spec, cell.fingerprint, cell.seeds) == cell.trial_ids for cell in store.studies.cells(key)
    )
    assert dropstudy.summary(key, store.files.location).attrs["best"]["trial_ids"] == study["best"]
    if study["points"]:
        assert [point.values for point in report(store, key).searches[0].points] == study["points"]


def test_a_table_and_its_model_are_whole(store, tmp_path):
    assert holds(store.datasets.about("plants").model_dump(mode="json"), EXPECTED["plants"])
    key = next(study["record"]["id"] for study in EXPECTED["studies"] if study["record"]["name"] == "table")
    kept = dropstudy.model(key, tmp_path / "model", store=store.files.location)
    for model in (kept, dropstudy.Model.load(FOLDER / "model.safetensors")):
        assert model.probabilities(plants(3)).ravel() == pytest.approx(EXPECTED["probabilities"], rel=1e-4)
