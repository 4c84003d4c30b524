"""The scheme in docs/own-scheme.md, installed as an entry point and used through a real server."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from harness import Server, environment, small

PAGE = (Path(__file__).parents[1] / "docs" / "own-scheme.md").read_text()


@pytest.fixture
def installed(tmp_path):
    """What pip would leave in site-packages."""
    project = tomllib.loads(re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1])["project"]
    (tmp_path / "salt.py").write_text(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1])
    (info := tmp_path / "salt-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: salt\nVersion: 1\n")
    ((group, points),) = project["entry-points"].items()
    (info / "entry_points.txt").write_text(f"[{group}]\nsalt = {points['salt']}\n")
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))}


def test_it_works_wherever_a_built_in_scheme_does(installed, tmp_path):
    grid = {"scheme": ["salt", "none"], "scheme.value": [0, 2], "noise.hidden": [0, 0.3]}
    with Server(tmp_path / "store", tmp_path / "log", DROPSTUDY_WORKERS=1, **installed) as server:
        client = server.client
        assert "Sets the share `level`" in client.get("/openapi.json").text
        refusal = client.post("/studies", json=small(scheme={"name": "salt", "value": -1}))
        assert (refusal.status_code, "scheme.value" in refusal.text) == (422, True)
        rows = client.rows(client.finish(small(grid=grid, inference=["monte_carlo"]))["id"])
    loss = {(row["scheme"], row["scheme.value"], row["noise.hidden"]): row["test_loss"] for row in rows}
    assert loss["salt", 0, 0] == loss["salt", 2, 0] == loss["none", None, 0]
    assert len({loss["salt", 0, 0.3], loss["salt", 2, 0.3], loss["none", None, 0]}) == 3
    salted = [row for row in rows if row["scheme"] == "salt"]
    assert {(row["stack_size"], row["kernels"]) for row in salted} == {(2, "cpu")}
    assert all(0 <= row["test_error.monte_carlo"] <= 1 for row in salted)


def test_editing_it_makes_other_trials(installed, tmp_path):
    script = """
from dropstudy_trainer.identity import trial_ids
from dropstudy_trainer.resolve import resolve
spec = resolve({"dataset": "digits", "architecture": {"hidden": [4]}, "scheme": "salt"}).spec
print(trial_ids(spec, "", [0]))
"""

    def named():
        return subprocess.check_output([sys.executable, "-B", "-c", script], env=environment(**installed))

    before = named()
    assert named() == before
    (tmp_path / "salt.py").write_text((tmp_path / "salt.py").read_text().replace("hit * self.value", "hit * 2.0"))
    assert named() != before
