import csv
import io
import subprocess
import sys
from xml.etree import ElementTree

import httpx
import pytest
from harness import DROPSTUDY, environment

import dropstudy


@pytest.fixture
def study(locked):
    return f"/studies/{locked.studies['=1+1']}"


def test_the_summary_keeps_its_contract(locked, study):
    summary = locked.client.get(f"{study}/summary").json()
    assert len(summary["rows"]) == summary["total"] == 6
    for row in summary["rows"]:
        errors = [trial["test_error"] for trial in locked.client.rows(study[9:], **axes_of(row))]
        assert (row["seeds"], row["diverged"]) == (3, 0)
        assert row["test_error.ci_low"] < row["test_error.mean"] == pytest.approx(sum(errors) / 3)
        assert row["sparsity.2.mean"] < row["sparsity.2.ci_high"]
    assert axes_of(summary["best"]) == axes_of(min(summary["rows"], key=lambda row: row["validation_error.mean"]))
    assert {(each["layer"], each["noise"]) for each in summary["correlations"]} == {
        (layer, noise) for layer in (1, 2) for noise in ("noise.input", "noise.hidden")
    }


def axes_of(row):
    return {axis: row[axis] for axis in ("noise.input", "noise.hidden")}


def test_the_summary_sorts_pages_and_exports(locked, study):
    text = locked.client.get(f"{study}/summary?sort=rank&offset=1&limit=2&format=csv").text
    assert [row["rank"] for row in csv.DictReader(io.StringIO(text))] == ["2", "3"]
    assert locked.client.get(f"{study}/summary?sort=rnak").status_code == 422
    assert locked.client.get("/studies/000000000000/summary").status_code == 404


def test_a_chart_comes_in_every_format(locked, study):
    def chart(format):
        return locked.client.get(f"{study}/charts/error.noise.input", params={"format": format}).raise_for_status()

    assert len(chart("json").json()["data"]["values"]) == 6
    assert chart("png").content.startswith(b"\x89PNG")
    assert chart("pdf").content.startswith(b"%PDF")
    assert "Test error against noise.input" in "".join(ElementTree.fromstring(chart("svg").text).itertext())


def test_an_unknown_chart_is_answered_with_those_there_are(locked, study):
    names = [chart["name"] for chart in locked.client.get(f"{study}/charts").json()]
    refusal = locked.client.get(f"{study}/charts/pareto")
    assert refusal.status_code == 404
    assert ", ".join(names) in refusal.json()["detail"]


def test_only_the_shell_is_public_and_it_shows_no_study(locked, study):
    with httpx.Client(base_url=locked.url, trust_env=False) as stranger:
        shell = stranger.get("/")
        assert "=1+1" not in shell.raise_for_status().text
        assert "unsafe" not in shell.headers["Content-Security-Policy"]
        assert stranger.get("/static/app.js").headers["Content-Type"].startswith("text/javascript")
        assert stranger.get("/static/..%2Fpages.py").status_code == 404
        for path in ("/ui/studies", "/ui/new", f"/ui{study}", f"/ui{study}/findings", f"/ui{study}/charts"):
            assert stranger.get(path).status_code == 401
        assert stranger.post("/ui/plan").status_code == 401


def test_the_form_s_plan_starts_no_download(locked, tmp_path, monkeypatch):
    for name, value in {"DATA": tmp_path, "CACHE": tmp_path, "MIRROR": f"{locked.url}/nothing"}.items():
        monkeypatch.setenv(f"DROPSTUDY_{name}", str(value))
    answer = locked.client.post("/ui/plan", json={"dataset": "cifar10", "architecture": {"hidden": [8]}}).text
    assert "data-valid>Starting the study first downloads cifar10" in answer
    assert not list(tmp_path.iterdir())


def report(folder, *arguments, **variables):
    command = [*DROPSTUDY, "report", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=environment(**variables), capture_output=True, text=True)


def test_a_report_is_the_same_from_a_store_and_from_a_server(locked, tmp_path):
    local = report(tmp_path, "--store", locked.store)
    remote = report(tmp_path, "=1+1", "--server", locked.url, "--output", "a/b.html", DROPSTUDY_TOKEN=locked.token)
    assert (local.stdout, remote.stdout) == (f"{locked.studies['=1+1']}-report.html\n", "a/b.html\n"), remote.stderr
    assert (tmp_path / local.stdout.strip()).read_bytes() == (tmp_path / "a/b.html").read_bytes()


def test_a_report_names_what_is_missing_and_writes_nothing(locked, tmp_path):
    assert "does not exist" in report(tmp_path).stderr
    assert "no study has this id or name" in report(tmp_path, "=1+2", "--store", locked.store).stderr
    with pytest.raises(dropstudy.SpecError, match="does not exist"):
        dropstudy.summary("0" * 12, store=tmp_path)
    assert not list(tmp_path.iterdir())


def test_slow_libraries_load_only_when_they_are_needed():
    code = "import sys, dropstudy.cli, dropstudy.cli.display, dropstudy.api.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"altair", "jinja2", "scipy", "vl_convert"} & set(loaded)
