"""The HTTP contract, on a real server with real Ray."""

import io
import json
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pandas as pd
import psutil
import pytest
from harness import Client, comparable, endless, small, until
from prometheus_client.parser import text_string_to_metric_families

GRID = {"noise.input": [0, 0.2], "architecture.hidden": [[16], [24, 8]]}


@pytest.fixture(scope="module")
def study(server):
    return server.client.finish(small(name="=1+1 <b>", grid=GRID, seeds=2, epochs=10))["id"]


def test_a_study_is_accepted_and_trained(client):
    response = client.post("/studies", json=small(rate=0.031, seeds=3, epochs=20))
    accepted = response.json()
    assert response.status_code == 201
    assert response.headers["location"] == f"/studies/{accepted['id']}"
    assert accepted["trials"] == {"total": 3, "queued": 3, "running": 0, "finished": 0, "failed": 0, "reused": 0}
    record = client.wait(accepted["id"])
    assert (record["status"], record["progress"], record["trials"]["finished"]) == ("finished", 1, 3)
    assert client.get("/studies").json()[0] == record
    rows = client.rows(record["id"])
    assert [row["seed"] for row in rows] == [0, 1, 2]
    assert all(row["test_error"] < 0.3 and 0 < row["sparsity.1"] < 1 for row in rows)


def test_yaml_is_read_and_the_definition_is_kept(client):
    response = client.post("/studies", content="dataset: digits\narchitecture: {hidden: [8]}\ntraining: {epochs: 1}\n")
    assert client.get(response.headers["location"] + "/definition").json()["architecture"] == {"hidden": [8]}


def test_rows_are_filtered_sorted_and_paged(client, study):
    everything = client.rows(study)
    assert len({row["trial_id"] for row in everything}) == 8
    page = client.get(f"/studies/{study}/results?noise.input=0.2&sort=-test_error,seed&limit=2&offset=1").json()
    wanted = sorted((r for r in everything if r["noise.input"] == 0.2), key=lambda r: (-r["test_error"], r["seed"]))
    assert page == {"total": 4, "rows": wanted[1:3]}
    deep = client.rows(study, **{"architecture.hidden": "[24,8]", "columns": "sparsity.2,curve.train_loss"})
    assert [(len(row), len(row["curve.train_loss"])) for row in deep] == [(2, 10)] * 4


def test_every_format_and_the_store_itself_give_the_same_rows(client, server, study):
    rows = pd.DataFrame(client.rows(study))
    csv = pd.read_csv(io.BytesIO(client.get(f"/studies/{study}/results?format=csv").content), dtype={"trial_id": str})
    parquet = pd.read_parquet(io.BytesIO(client.get(f"/studies/{study}/results?format=parquet").content))
    assert list(csv) == list(parquet) == list(rows)
    by_duckdb = duckdb.sql(f"select * from read_parquet('{server.store}/trials/*.parquet', union_by_name=true)").df()
    for other in (csv, parquet, pd.read_parquet(server.store / "trials"), by_duckdb):
        other = other.set_index("trial_id").loc[rows["trial_id"]]
        for column in ("test_error", "sparsity.2", "noise.input"):
            assert list(other[column]) == pytest.approx(list(rows[column]), nan_ok=True)


def test_only_missing_trials_are_trained(client, study):
    again = client.post("/studies", json=small(grid=GRID, seeds=2, epochs=10)).json()
    assert (again["status"], again["trials"]["reused"]) == ("finished", 8)
    wider = client.finish(small(grid=GRID, seeds=3, epochs=10))
    assert (wider["trials"]["total"], wider["trials"]["reused"]) == (12, 8)
    assert client.rows(wider["id"], seed=[0, 1]) == client.rows(study)


def test_overlapping_studies_train_a_shared_trial_once(client, server):
    before = _metrics(client)["dropstudy_rows_total", "finished"]
    studies = [client.submit(small(rate=0.032, epochs=60, seeds=seeds)) for seeds in ([0, 1, 2], [1, 2, 3])]
    assert [client.wait(study)["trials"]["finished"] for study in studies] == [3, 3]
    assert _metrics(client)["dropstudy_rows_total", "finished"] == before + 4


def test_a_diverged_trial_is_a_row_and_the_study_goes_on(client):
    record = client.finish(small(grid={"training.learning_rate": [1e30, 0.033]}))
    text = client.get(f"/studies/{record['id']}/results?columns=*").text
    rows = json.loads(text, parse_constant=pytest.fail)["rows"]
    assert [(row["status"], row["test_error"] is None) for row in rows] == [("diverged", True), ("finished", False)]


def test_small_trials_are_stacked_evenly_over_the_workers(client):
    workers = client.get("/health").json()["workers"]
    record = client.finish(small(rate=0.034, grid={"noise.input": [0, 0.1, 0.2]}, seeds=4))
    assert {row["stack_size"] for row in client.rows(record["id"])} == {12 // workers}


def test_a_small_study_overtakes_long_trials_which_then_go_on(client, server):
    long = client.submit(endless(rate=0.001, seeds=3))
    client.wait(long, lambda record: record["seconds_left"])
    client.finish(small(rate=0.035))
    assert list((server.store / "checkpoints").iterdir())
    record = client.wait(long, lambda record: record["trials"]["running"] == len(server.workers()))
    assert (record["status"], record["trials"]["finished"]) == ("running", 0)
    assert client.delete(f"/studies/{long}").status_code == 204
    assert not list((server.store / "checkpoints").iterdir())


def test_cancel_spares_shared_trials_and_resume_completes(client):
    definition = small(rate=0.036, epochs=250, seeds=6)
    cancelled, other = client.submit(definition), client.submit(definition | {"seeds": [1, 4]})
    client.wait(cancelled, lambda record: record["progress"] > 0)
    record = client.post(f"/studies/{cancelled}/cancel").json()
    assert (record["status"], record["trials"]["running"]) == ("cancelled", 0)
    assert client.wait(other)["status"] == "finished"
    assert [row["seed"] for row in client.rows(cancelled)] == [1, 4]
    assert client.post(f"/studies/{cancelled}/resume").json()["trials"]["finished"] == 2
    assert client.wait(cancelled)["status"] == "finished"
    rows = client.rows(cancelled)
    assert client.post(f"/studies/{cancelled}/cancel").json()["status"] == "finished"
    for study in (cancelled, other):
        client.delete(f"/studies/{study}")
    undisturbed = client.finish(definition)
    assert undisturbed["trials"]["reused"] == 0
    assert comparable(client.rows(undisturbed["id"])) == comparable(rows)


def test_delete_keeps_trials_that_another_study_uses(client):
    first, second = (client.finish(small(rate=0.037, seeds=seeds))["id"] for seeds in ([0, 1], [1, 2]))
    assert client.delete(f"/studies/{first}").status_code == 204
    assert client.get(f"/studies/{first}").status_code == 404
    assert len(client.rows(second)) == 2
    assert client.finish(small(rate=0.037, seeds=[0, 1]))["trials"]["reused"] == 1


def test_a_worker_gives_a_stack_s_memory_back(client, server):
    def memory():
        return sum(worker.memory_info().rss for worker in server.workers())

    client.finish(small(rate=0.038, hidden=[256, 256], seeds=2))
    before = memory()
    study = client.submit(endless(hidden=[4096, 4096], rate=0.001))
    until(lambda: memory() > before + 150e6)
    client.post(f"/studies/{study}/cancel")
    assert until(lambda: memory() < before + 100e6, seconds=20)


def test_32_clients_at_once_see_no_fault_and_lose_no_row(server):
    def use(number):
        with Client(server.url) as client:
            study = client.submit(small(rate=0.039, seeds=[number, number + 1, number + 2]))
            client.wait(study, lambda r: client.rows(study) is not None and r["status"] == "finished", interval=0.1)
            client.get("/studies").raise_for_status()
            return [row["seed"] for row in client.rows(study)]

    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(use, range(32))) == [[n, n + 1, n + 2] for n in range(32)]


def test_metrics_count_studies_and_workers(client, study):
    metrics = _metrics(client)
    assert metrics["dropstudy_studies", "finished"] == sum(
        r["status"] == "finished" for r in client.get("/studies").json()
    )
    assert metrics["dropstudy_workers", "idle"] + metrics["dropstudy_workers", "busy"] >= 1
    assert metrics["dropstudy_deaths_total", "driver"] == 0


def test_the_server_imports_neither_torch_nor_ray(server, study):
    libraries = [region.path for region in psutil.Process(server.process.pid).memory_maps()]
    assert any("libarrow" in path for path in libraries)
    assert not [path for path in libraries if "libtorch" in path or "_raylet" in path]


def _metrics(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
