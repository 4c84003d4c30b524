"""From a file to a recommendation, a model and new examples, through every door."""

import io
import json
import re
import socket
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import DROPSTUDY, VARYING, environment, small
from PIL import Image
from sklearn import datasets, metrics
from tables import as_bytes, plants

import dropstudy
from dropstudy.store import Store
from dropstudy_trainer import data
from dropstudy_trainer.spec import DatasetSpec


def command(*arguments, cwd=None, **variables):
    done = subprocess.run(
        [*DROPSTUDY, *map(str, arguments)], env=environment(**variables), cwd=cwd, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def put(client, name, content, **options):
    return client.put(f"/datasets/{name}", params={"label": "species"} | options, content=as_bytes(content))


@pytest.fixture
def python(server, client):
    with dropstudy.Client(server.url) as connected:
        yield connected


def test_three_real_tables_give_the_same_rows_through_every_door(client, tmp_path):
    frames = {
        name: getattr(datasets, f"load_{name}")(as_frame=True).frame for name in ("iris", "wine", "breast_cancer")
    }
    study = small(folds=3, epochs=5, grid={"dataset": list(frames), "noise.hidden": [0, 0.3]})
    (tmp_path / "study.json").write_text(json.dumps(study))
    for name, frame in frames.items():
        assert put(client, name, frame, label="target").json()["rows"] == len(frame)
        frame.to_excel(tmp_path / f"{name}.xlsx", index=False)
        command("dataset", "add", f"{name}.xlsx", "--label", "Target", cwd=tmp_path)
        dropstudy.add_dataset(name, frame, "target", store=tmp_path / "python")
    served = client.finish(study)["id"]
    printed = command("run", "study.json", "--output", "rows.parquet", cwd=tmp_path).stdout
    local = dropstudy.run(study, tmp_path / "python")

    over_http = client.get(f"/studies/{served}/results", params={"format": "parquet", "columns": "*"}).content
    for rows in (pd.read_parquet(io.BytesIO(over_http)), pd.read_parquet(tmp_path / "rows.parquet")):
        pd.testing.assert_frame_equal(rows.drop(columns=list(VARYING)), local.drop(columns=list(VARYING)))
    assert list(local["dataset.fold"]) == [0, 1, 2] * 6
    advice = [each["message"] for each in client.get(f"/studies/{served}/summary").json()["findings"]]
    findings = dropstudy.summary(local.attrs["study"], tmp_path / "python").attrs["findings"]
    assert advice == [each["message"] for each in findings]
    assert "30 test examples" in advice[0]
    assert len(advice) == 3 and all(message in printed and "commonest" in message for message in advice)


def test_a_data_set_is_added_listed_replaced_and_deleted_and_old_studies_stay_whole(client, python, tmp_path):
    first = put(client, "garden", plants())
    assert (first.status_code, client.get("/datasets/garden").json()) == (201, first.json())
    old = client.finish(small(dataset="garden", grid={"noise.hidden": [0.1, 0.2]}))
    summary = client.get(f"/studies/{old['id']}/summary").json()
    assert put(client, "garden", plants(seed=1)).status_code == 200
    assert client.finish(small(dataset="garden", grid={"noise.hidden": [0.1, 0.2]}))["trials"]["reused"] == 0
    assert "garden" in list(python.datasets()["name"])
    python.delete_dataset("garden")
    assert client.get("/datasets/garden").status_code == 404
    assert client.post("/studies", json=small(dataset="garden")).status_code == 422
    assert client.get(f"/studies/{old['id']}/summary").json() == summary
    beaten = next(row for row in client.rows(old["id"]) if row["trial_id"] not in summary["best"]["trial_ids"])
    assert python.model(old, tmp_path / "model", beaten["trial_id"]).trial["matches_row"]


def test_arrays_and_a_test_file_come_from_python(python):
    x, y = datasets.load_wine(return_X_y=True)
    about = python.add_dataset("arrays", (x[::2], y[::2]), test=(x[1::2], y[1::2]), seed=3)
    assert (about["features"], about["splits"]["test"]) == (13, 89)
    with pytest.raises(dropstudy.SpecError, match="did you mean 'ignore'"):
        python.add_dataset("arrays", (x, y), ignored=["x_0"])


def test_a_refused_upload_names_the_cause_and_stores_nothing(client, server):
    assert put(client, "refused", plants(), label="height").json()["field"] == "label"
    assert client.put("/datasets/refused", content=b"a,b").json()["detail"] == "label: is required"
    assert client.put("/datasets/refused?label=a", files={"other": b"a,b"}).json()["field"] == "body"
    with socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2]))) as connection:
        connection.sendall(
            b"PUT /datasets/refused?label=a HTTP/1.1\r\nHost: localhost\r\nContent-Length: 5000000000\r\n\r\n"
        )
        assert connection.recv(1000).startswith(b"HTTP/1.1 413")
    assert client.get("/datasets/refused").status_code == 404


@pytest.mark.parametrize("objective", ["balanced_error", "loss"])
def test_an_objective_chooses_the_epoch_and_the_cell_and_the_model_reproduces_it(client, python, tmp_path, objective):
    frame = plants(300).drop(index=range(2, 225, 3)).reset_index(drop=True)
    frame["height"] += np.random.default_rng(0).normal(size=225) * 10
    frame.loc[::5, "leaves"] = -1
    python.add_dataset("skewed", frame[45:], "species", test=frame[:45], missing=[-1])
    study = small(dataset="skewed", seeds=3, grid={"noise.input": [0, 0.3, 0.6], "noise.hidden": [0, 0.5]})
    study["training"] = {"epochs": 8, "batch_size": 16, "objective": objective}
    rows = python.run(study)
    record, chosen = rows.attrs["study"], f"validation_{objective}"
    assert list(rows["best_epoch"]) == [curve.argmin() + 1 for curve in rows[f"curve.{chosen}"]]
    best = python.summary(record).attrs["best"]
    assert best[f"{chosen}.mean"] == pytest.approx(rows.groupby(["noise.input", "noise.hidden"])[chosen].mean().min())
    for chart in client.get(f"/studies/{record['id']}/charts").json():
        assert "test error" not in client.get(f"/studies/{record['id']}/charts/{chart['name']}").text.lower()

    model, test = python.model(record, tmp_path / "model"), frame[:45]
    row = rows.set_index("trial_id").loc[model.trial["trial_id"]]
    guesses = model.predict(test[test.columns[::-1]].assign(soil=test["soil"].str.upper()))
    recall = metrics.recall_score(test["species"], guesses, labels=test["species"].unique(), average="macro")
    assert row.name in best["trial_ids"] and row["test_balanced_error"] == pytest.approx(1 - recall)
    loss = metrics.log_loss(test["species"], model.probabilities(test), labels=model.class_names)
    assert row["test_loss"] == pytest.approx(loss, rel=1e-4)

    test.to_csv(tmp_path / "new.csv", sep=";", decimal=",", index=False)
    done = command("predict", tmp_path / "model", tmp_path / "new.csv", "--label", "species", "--keep", "Plant ID")
    assert f"{row['test_error']:.2%}" in done.stderr and done.stdout.splitlines()[1].startswith('"1000"')

    page = (Path(__file__).parents[3] / "docs/models.md").read_text()
    exec(
        next(code for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "def encode(" in code), names := {}
    )
    np.testing.assert_allclose(names["encode"](tmp_path / "model", test), model.encode(test), atol=1e-6)


def test_a_search_takes_the_objective_and_the_folds(python):
    python.add_dataset("searched", plants(), "species")
    search = {"space": {"noise.hidden": {"low": 0, "high": 0.8}}, "trials": 6, "generation": 3}
    study = small(dataset="searched", folds=2, search=search, training={"epochs": 5, "objective": "loss"})
    rows = python.run(study)
    python.delete_dataset("searched")
    points = python.search(rows.attrs["study"])
    assert len(rows) == 12 and points["error"].min() == pytest.approx(
        rows.groupby("noise.hidden")["validation_loss"].mean().min()
    )


def test_augmented_examples_are_of_the_training_split_in_its_own_units(python):
    frame = plants().assign(part=["train"] * 70 + ["val"] * 30 + ["test"] * 20)
    python.add_dataset("augmented", frame, "species", split="part")
    study = python.run(small(dataset="augmented", epochs=30, noise={"input": 0.1, "hidden": 0.3})).attrs["study"]
    made = python.augment(study, copies=2, originals=True)
    features = ["height", "leaves", "weight", "soil", "species"]
    assert list(made) == [*features, "augment.source", "augment.copy"]
    x, first, second = (each.reset_index(drop=True)[features] for _, each in made.groupby("augment.copy"))
    ordered = (each.sort_values(["height", "leaves"], ignore_index=True) for each in (x, frame[:70][features]))
    pd.testing.assert_frame_equal(*ordered, check_dtype=False)
    assert first["species"].equals(x["species"]) and not first["height"].equals(second["height"])
    assert 0 < (first["height"] - x["height"]).abs().median() < x["height"].std()
    assert set(first["soil"].dropna()) == {"clay", "sand", "peat"}
    for options, words in [({"input": 0, "hidden": 0}, "x itself"), ({"copies": 0}, "copies")]:
        with pytest.raises(dropstudy.SpecError, match=words):
            python.augment(study, **options)
    with pytest.raises(dropstudy.SpecError, match="needs images"):
        list(python.trial_file(study, "augmented", options={"format": "png"}))


def test_images_come_back_as_arrays_and_as_a_picture(client, server, tmp_path):
    study = client.finish(small(dataset={"name": "digits", "pca": 30}, scheme="none", noise={}, rate=0.0457))["id"]
    command(
        "augment",
        study,
        "--store",
        server.store,
        "--output",
        tmp_path / "x.npz",
        "--originals",
        "--steps",
        0,
        "--input",
        0,
    )
    train, made = data.load(DatasetSpec(name="digits")).train, np.load(tmp_path / "x.npz")
    assert made["x"].shape == (2 * 1077, 8, 8) and (made["y"] == np.tile(train.labels, 2)).all()
    np.testing.assert_array_equal(made["x"][made["copy"] == 0].reshape(-1, 64), train.inputs * 16)
    np.testing.assert_allclose(made["x"][made["copy"] == 1].reshape(-1, 64), train.inputs * 16, atol=1e-4)
    picture = Image.open(io.BytesIO(client.get(f"/studies/{study}/augmented/best?format=png&rows=1").content))
    shades = np.asarray(picture.convert("L"))[12:-12:7, 12:-12:7]
    np.testing.assert_allclose(shades[:, :8], train.inputs[0].reshape(8, 8) / train.inputs[0].max() * 255, atol=0.51)
    assert shades.shape == (8, 16) and (shades[:, :8] != shades[:, 8:]).any()


def test_a_table_goes_through_s3(s3_store):
    about = dropstudy.add_dataset("remote", plants(), "species", store=s3_store)
    store = Store(s3_store)
    assert len(store.datasets.table(about["content"]).parts) == 120
    store.datasets.delete("remote")
    assert (store.datasets.all(), store.files.list("tables")) == ([], [])
