import signal

from harness import Server, comparable, small

SPACE = {"noise.hidden": {"low": 0, "high": 0.8}, "training.learning_rate": {"low": 0.001, "high": 0.2, "log": True}}
SEARCH = small(name="search", hidden=[24], epochs=40, seeds=2, search={"space": SPACE, "trials": 24, "generation": 6})


def course(client, study):
    (search,) = client.get(f"/studies/{study}/search").raise_for_status().json()["searches"]
    return search | {"points": [point | {"train_seconds": None} for point in search["points"]]}


def test_a_search_prunes_stacks_and_repeats_after_a_kill(client, tmp_path):
    plan = client.post("/studies/plan", json=SEARCH).json()
    assert (plan["search"], plan["cells"], plan["trials"], plan["stored"]) == (True, 24, 48, 0)
    record = client.finish(SEARCH)
    rows, search = client.rows(record["id"], columns="*"), course(client, record["id"])
    assert (record["trials"]["total"], record["trials"]["finished"], len(rows)) == (48, 48, 48)
    assert record["axes"] == list(SPACE)
    assert {len(row["curve.validation_error"]) for row in rows if row["status"] == "pruned"} <= {8, 16, 24}
    assert {row["status"] for row in rows} == {"finished", "pruned"} and min(row["stack_size"] for row in rows) > 1
    best = client.get(f"/studies/{record['id']}/summary").json()["best"]
    assert search["points"][search["best"]]["values"].items() <= best.items()

    with Server(tmp_path / "store", tmp_path / "log") as server:
        study = server.client.submit(SEARCH)
        seen = server.client.wait(study, lambda record: record["trials"]["finished"] > 12, interval=0.005)
        server.stop(signal.SIGKILL)
        assert seen["trials"]["finished"] < 48
        assert server.start().client.wait(study)["status"] == "finished"
        assert course(server.client, study) == search
        assert comparable(server.client.rows(study, columns="*")) == comparable(rows)


def test_a_grid_has_a_search_for_each_cell(client):
    search = {"space": {"noise.hidden": SPACE["noise.hidden"]}, "trials": 5, "generation": 2}
    search["objectives"] = ["validation_error", "sparsity"]
    record = client.finish(small(rate=0.0411, search=search, grid={"scheme": ["dropout", "gaussian"]}))
    searches = client.get(f"/studies/{record['id']}/search").json()["searches"]
    assert [(one["cell"]["scheme"], len(one["points"])) for one in searches] == [("dropout", 5), ("gaussian", 5)]
    assert all(one["front"][0] == one["best"] for one in searches) and record["trials"]["total"] == 10


def test_a_grid_alone_has_no_search(client):
    answer = client.get(f"/studies/{client.finish(small())['id']}/search")
    assert (answer.status_code, answer.json()["field"]) == (404, "search")
