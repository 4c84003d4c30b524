"""The store's promises, on a folder and on S3."""

import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from harness import small, until
from pydantic import create_model

from dropstudy.errors import NotFoundError, StoreError
from dropstudy.service import identify
from dropstudy.store import Owner, Store, StudyRecord, schema
from dropstudy.store.records import SILENT_SECONDS, Heartbeat
from dropstudy.store.segments import MERGE_COUNT
from dropstudy.study import expand
from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.resolve import resolve
from dropstudy_trainer.schemes import Scheme, registry

WRITER = """
import itertools, sys
from datetime import UTC, datetime
from dropstudy.store import Store, schema
store = Store(sys.argv[1])
for number in itertools.count():
    store.trials.add(schema.to_table([{"trial_id": f"{sys.argv[2]}{number}", "finished_at": datetime.now(UTC)}]))
    print(f"{sys.argv[2]}{number}", flush=True)
    store.trials.refresh()
    store.trials.compact()
"""


@pytest.fixture(params=["folder", "s3"])
def location(request, tmp_path):
    return str(tmp_path / "a store") if request.param == "folder" else request.getfixturevalue("s3_store")


def table(*ids, at=0, **columns):
    return schema.to_table([{"trial_id": i, "finished_at": datetime.fromtimestamp(at, UTC)} | columns for i in ids])


def create(store, definition):
    study = expand(definition)
    cells = identify(study.cells, study.seeds)
    record = StudyRecord(id=store.studies.create(definition, cells), name="n", owner=Owner(id="engine", role="run"))
    store.studies.save(record)
    return record.id, cells


def test_of_duplicates_every_reader_shows_the_first_to_finish(location):
    late, early = Store(location), Store(location)
    late.trials.add(table("a", at=2, test_error=0.2))
    early.trials.add(table("a", "b", at=1, test_error=0.1))
    for store in (late, early, Store(location)):
        store.trials.refresh()
        assert store.trials.take(["a", "b", "c"])["test_error"].to_pylist() == [0.1, 0.1]


def test_compaction_keeps_every_row_and_column(location):
    store = Store(location)
    for number in range(MERGE_COUNT):
        store.trials.add(table(f"t{number}", **{f"sparsity.{number + 1}": 0.5}))
    store.trials.compact()
    assert len(store.files.list("trials")) == 1
    (reader := Store(location)).trials.refresh()
    rows = reader.trials.take(f"t{number}" for number in range(MERGE_COUNT)).to_pylist()
    assert len(rows) == MERGE_COUNT
    assert all(row[f"sparsity.{int(row['trial_id'][1:]) + 1}"] == 0.5 for row in rows)


def test_a_reader_never_loses_a_row_while_writers_compact_and_are_killed(location):
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, location, name], stdout=subprocess.PIPE, text=True)
        for name in "ab"
    ]
    reader, counts = Store(location), [0]
    try:
        until(lambda: reader.trials.refresh() or counts.append(len(reader.trials)) or counts[-1] > 70, interval=0)
        time.sleep(random.Random(0).random() / 20)
        assert [writer.poll() for writer in writers] == [None, None]
    finally:
        for writer in writers:
            writer.kill()
    acknowledged = {trial for writer in writers for trial in writer.communicate()[0].split()}
    assert counts == sorted(counts)
    (fresh := Store(location)).trials.refresh()
    assert fresh.trials.present(acknowledged) == acknowledged


def test_a_record_is_read_whole_while_it_is_replaced_and_removed(location):
    """On S3, a file's size and its content come from two requests."""
    writer, reader = Store(location).studies, Store(location).studies

    def rewrite():
        for claims in range(60):
            writer.beat("engine", Heartbeat(training=["trial"] * claims) if claims % 6 else None)

    with ThreadPoolExecutor(1) as pool:
        writing, seen = pool.submit(rewrite), set()
        while not writing.done():
            seen.add(len(beat.training) if (beat := reader.heartbeat("engine")) else 0)
        writing.result()
    assert len(seen) > 1


def test_a_study_s_rows_follow_its_grid_and_prefer_its_own(location):
    store = Store(location)
    study, cells = create(store, small(seeds=3))
    first, second, third = cells[0].trial_ids
    assert store.studies.cells(study) == cells
    assert len(store.rows(study)) == 0
    Store(location).trials.add(table(third, first, "another study's", status="finished"))
    assert store.rows(study)["trial_id"].to_pylist() == [first, third]
    store.own_rows(study).add(table(second, third, status="pruned"))
    assert store.rows(study)["status"].to_pylist() == ["finished", "pruned", "pruned"]


def test_delete_removes_only_what_no_other_study_uses(location):
    store = Store(location)
    (doomed, cells), (kept, _) = create(store, small(seeds=2)), create(store, small(seeds=1))
    shared, alone = cells[0].trial_ids
    store.trials.add(table(shared, alone))
    for trial in (shared, alone):
        store.checkpoints.save({trial: b"state"}, 3)
        store.weights.save(trial, b"weights")
    store.delete(doomed)
    (reader := Store(location)).trials.refresh()
    assert reader.trials.present([shared, alone]) == reader.weights.trials() == {shared}
    assert reader.checkpoints.positions() == {shared: 3}
    assert [record.id for record in reader.studies.all()] == [kept]
    with pytest.raises(NotFoundError):
        reader.studies.get(doomed)


def test_a_study_submitted_during_a_delete_keeps_the_rows_it_counted_on(tmp_path, monkeypatch):
    store = Store(str(tmp_path))
    doomed, cells = create(store, small())
    store.trials.add(table(*cells[0].trial_ids))
    remove, late = store.trials.remove, []
    monkeypatch.setattr(store.trials, "remove", lambda ids: (late.append(create(store, small())[0]), remove(ids)))
    store.delete(doomed)
    assert len(Store(str(tmp_path)).rows(late[0])) == 1


def test_a_checkpoint_replaces_the_one_before(location):
    checkpoints = Store(location).checkpoints
    checkpoints.save({"a": b"old", "b": b"old"}, 9)
    checkpoints.save({"a": b"new"}, 10)
    assert (checkpoints.positions(), checkpoints.load(["a"], 10)) == ({"a": 10, "b": 9}, [b"new"])
    with pytest.raises(FileNotFoundError):
        checkpoints.load(["a"], 9)


@pytest.mark.parametrize(
    ("heartbeat", "status"),
    [
        (lambda: Heartbeat(), "queued"),
        (lambda: None, "interrupted"),
        (lambda: Heartbeat(pid=2**22 + 1), "interrupted"),
        (lambda: Heartbeat(at=0), "interrupted"),  # This process has the id of one that died before it began.
        (lambda: Heartbeat(machine="another"), "queued"),
        (lambda: Heartbeat(machine="another", at=time.time() - SILENT_SECONDS), "interrupted"),
    ],
)
def test_the_study_of_a_dead_engine_is_interrupted(tmp_path, heartbeat, status):
    store = Store(str(tmp_path))
    study, _ = create(store, small())
    store.studies.beat("engine", heartbeat())
    assert store.studies.get(study).status == status


def test_another_format_and_a_damaged_file_are_named(tmp_path):
    store = Store(str(tmp_path))
    store.files.write("trials/cut.parquet", b"PAR1")
    with pytest.raises(StoreError, match=r"trials/cut\.parquet .* damaged"):
        store.trials.refresh()
    (tmp_path / "dropstudy.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(StoreError, match="format 2"):
        Store(str(tmp_path))


def test_an_error_never_shows_a_store_s_credentials(s3_store):
    with pytest.raises(StoreError, match="s3://bucket/") as error:
        Store(s3_store.replace("not-a-real-secret", "wrong-secret"))
    assert "wrong-secret" not in str(error.value)


@pytest.mark.parametrize("scheme", registry())
def test_every_scheme_s_columns_have_a_type_that_keeps_their_values(scheme):
    columns = resolve({"dataset": "digits", "architecture": {"hidden": [4]}, "scheme": scheme}).spec.columns()
    assert columns.keys() <= schema.definition_columns().keys()
    assert schema.to_table([columns]).select(list(columns)).to_pylist() == [columns]


@pytest.mark.parametrize(
    ("option", "kind"), [("table", dict[str, int]), ("inner", Scheme), ("either", int | str), ("steps", float)]
)
def test_a_plug_in_s_option_that_no_column_can_hold_is_named(monkeypatch, option, kind):
    plugin = create_model("Plugin", __base__=Scheme, **{option: (kind, ...)})
    monkeypatch.setattr(schema, "registry", lambda: {**registry(), "plugin": plugin})
    with pytest.raises(SpecError, match=rf"scheme\.{option}: Plugin's option"):
        schema.definition_columns.__wrapped__()
