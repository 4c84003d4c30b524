"""Kills workers, Ray, the driver and the server. Set FAULT_KILLS for a longer run."""

import os
import random
import signal
import time
from contextlib import suppress

import psutil
import pytest
from harness import Server, comparable, descendants, small, survivors, until

KILLS = int(os.environ.get("FAULT_KILLS", 20))
PARTS = {"worker": "ray::StudyWorker", "driver": "engine.driver", "raylet": "raylet/raylet", "head": "gcs/gcs_server"}
ROUND = ["worker", "worker", "server", "worker", "driver", "worker", "raylet", "server", "worker", "head"]


def definition(number):
    """Stacks of small trials, and wide ones that train alone. Each takes several checkpoints."""
    grid = [{"noise.input": [0, 0.1, 0.2]}, {"architecture.hidden": [[700, 700]], "training.epochs": [25]}]
    return small(rate=0.06 + number / 1000, epochs=150, grid=grid, seeds=2)


@pytest.mark.timeout(120 + 20 * KILLS)
def test_killing_any_part_at_any_moment_changes_no_row(client, tmp_path):
    chance, studies, seen, ever, checkpointed = random.Random(0), [], {}, set(), False
    with Server(tmp_path / "store", tmp_path / "log", DROPSTUDY_CHECKPOINT_SECONDS=0.3) as victim:
        for kill in range(KILLS):
            if not studies or victim.client.study(studies[-1])["status"] == "finished":
                studies.append(victim.client.submit(definition(len(studies))))
            if kill % len(ROUND) not in (3, 7):  # These two strike while Ray or a worker is starting.
                until(lambda: victim.client.get("/health").json()["workers"])
            time.sleep(chance.uniform(0, 1.5))
            for row in victim.client.rows(studies[-1]):
                seen.setdefault(row["trial_id"], row["finished_at"])
            checkpointed |= any((tmp_path / "store/checkpoints").glob("*"))
            ever.update(descendants(victim.process.pid))
            if (part := ROUND[kill % len(ROUND)]) == "server":
                victim.stop(signal.SIGKILL)
                victim.start()
            else:
                with suppress(psutil.NoSuchProcess):
                    chance.choice(until(lambda part=part: descendants(victim.process.pid, PARTS[part]))).kill()
                time.sleep(0.2)
        records = [victim.client.wait(study) for study in studies]
        disturbed = [victim.client.rows(study, columns="*") for study in studies]
    assert [(record["status"], record["trials"]["finished"]) for record in records] == [("finished", 8)] * len(studies)
    final = {row["trial_id"]: row["finished_at"] for rows in disturbed for row in rows}
    assert seen.items() <= final.items(), "a stored trial was trained again"
    undisturbed = [client.submit(definition(number)) for number in range(len(studies))]
    for study, rows in zip(undisturbed, disturbed, strict=True):
        client.wait(study)
        assert comparable(rows) == comparable(client.rows(study, columns="*"))
    assert checkpointed
    assert not any((tmp_path / "store/checkpoints").glob("*"))
    assert survivors(ever) == []
