import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import small

from dropstudy.models.best import contenders
from dropstudy.models.file import Model
from dropstudy.store import Store
from dropstudy.study import expand
from dropstudy_trainer import data
from dropstudy_trainer.spec import DatasetSpec

SCORE = """
import json
test = numpy.load(sys.argv[1])
errors = []
for path in sys.argv[2:]:
    network, prepare, class_names = load(path)
    assert type(network) is torch.nn.Sequential and class_names == list("0123456789")
    with torch.no_grad():
        errors.append(float((network(prepare(torch.tensor(test["raw"]))).argmax(1).numpy() != test["labels"]).mean()))
print(json.dumps(errors))
"""


@pytest.fixture(scope="module")
def test_split():
    split = data.load(DatasetSpec(name="digits")).test
    return {"raw": split.inputs * 16, "labels": split.labels}


def download(client, study, trial, folder):
    path = folder / f"{trial}.safetensors"
    path.write_bytes(client.get(f"/studies/{study}/models/{trial}").raise_for_status().content)
    return path


def test_the_documented_loader_reproduces_each_row_without_this_package(client, tmp_path, test_split):
    changes = [
        {},
        {"dataset": {"name": "digits", "pca": 20}, "architecture": {"hidden": [12, 9], "activation": "rectified_tanh"}},
        {"architecture": {"hidden": [12, 9], "activation": "sigmoid", "batch_norm": True}},
        {"architecture": {"hidden": []}, "noise": {"input": 0.1}},
    ]
    studies = [client.finish(small(rate=0.0431, epochs=6, **change))["id"] for change in changes]
    errors = [client.rows(study)[0]["test_error"] for study in studies]
    paths = [download(client, study, client.rows(study)[0]["trial_id"], tmp_path) for study in studies]
    np.savez(tmp_path / "test.npz", **test_split)
    page = (Path(__file__).parents[3] / "docs/models.md").read_text()
    loader = next(code for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "def load(" in code)
    barred = "import sys, numpy\nsys.modules.update(dropstudy=None, dropstudy_trainer=None)\n"
    command = [sys.executable, "-I", "-c", barred + loader + SCORE, tmp_path / "test.npz", *paths]
    assert json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout) == errors
    guesses = [Model.load(path).probabilities(test_split["raw"]).argmax(1) for path in paths]
    assert [(guess != test_split["labels"]).mean() for guess in guesses] == errors


def test_only_the_best_cell_keeps_weights_and_others_are_trained_again(client, server, tmp_path, test_split):
    grid = {"noise.hidden": [0.1, 0.3, 0.9], "architecture.hidden": [[8], [24]]}
    study = client.finish(small(rate=0.0432, epochs=6, seeds=3, grid=grid))["id"]
    rows, best = client.rows(study), client.get(f"/studies/{study}/summary").json()["best"]
    winners = [row for row in rows if all(row[axis] == best[axis] for axis in grid)]
    weights, ids = Store(str(server.store)).weights, {row["trial_id"] for row in rows}
    assert weights.trials() & ids == {row["trial_id"] for row in winners}
    chosen = Model.load(download(client, study, "best", tmp_path)).trial
    assert chosen["validation_error"] == min(row["validation_error"] for row in winners)

    loser = rows[-1]
    waiting = client.get(f"/studies/{study}/models/{loser['trial_id']}", params={"wait": 0})
    assert (waiting.status_code, waiting.json()["trial_id"]) == (202, loser["trial_id"])
    model = Model.load(download(client, study, loser["trial_id"], tmp_path))
    assert model.trial["matches_row"] and model.trial["test_loss"] == loser["test_loss"]
    assert (np.array(model.predict(test_split["raw"]), int) != test_split["labels"]).mean() == loser["test_error"]
    assert len(weights.trials() & ids) == 3
    client.delete(f"/studies/{study}")
    assert not weights.trials() & ids


def test_a_pruned_trial_is_trained_again_as_far_as_it_came(client, tmp_path):
    search = {"space": {"noise.hidden": {"low": 0, "high": 0.9}}, "trials": 10, "generation": 5, "sampler": "qmc"}
    study = client.finish(small(rate=0.0433, epochs=10, search=search))["id"]
    row = client.rows(study, status="pruned")[0]
    trial = Model.load(download(client, study, row["trial_id"], tmp_path)).trial
    assert (trial["status"], trial["matches_row"], trial["test_loss"]) == ("pruned", True, row["test_loss"])


def test_a_trial_without_a_model_says_why(client):
    study = client.finish(small(rate=1e9))["id"]
    trials = (client.rows(study)[0]["trial_id"], "best", "0" * 24)
    answers = [client.get(f"/studies/{study}/models/{trial}") for trial in trials]
    assert [answer.status_code for answer in answers] == [409, 409, 404]
    assert "diverged" in answers[0].json()["rule"]


def test_a_stack_sends_the_weights_of_its_best_cell_and_of_cells_that_it_holds_in_part():
    cells = expand(small(grid={"noise.hidden": [0.1, 0.2, 0.3, 0.4]})).cells
    specs = [cell.with_seed(seed) for cell in cells for seed in (0, 1)][1:]
    errors = [0.9, 0.1, 0.5, 0.2, 0.3, 0.4, 0.4]
    ended = {index: {"validation_error": error} for index, error in enumerate(errors)}
    assert contenders(ended, specs, seeds=2) == {0, 3, 4}
