"""Every ready-made study at a tiny size, and the papers' tables and figures from such rows."""

import json
import re
from pathlib import Path

import pytest

from dropstudy.cli import main
from dropstudy.paper import tables
from dropstudy.paper.results import Results
from dropstudy.study import read_definition, shipped_studies


def tiny(name):
    """On the digits, since the tests have neither MNIST nor CIFAR-10. Their stand-ins differ in their PCA."""
    text = json.dumps(read_definition(name) | {"scale": 1e-9, "seeds": 1})
    text = re.sub(r"\[(\d+)0(, 0\.\d+, 0\.\d+\])", r"[\1\2", text)  # The shortlist's PCA.
    for real, stand_in in {
        '"mnist"': '"digits"',
        '"cifar10"': '"digits"',
        '"pca": 800': '"pca": 40',
        '"pca": 200': '"pca": 20',
        '"dataset.pca": [200, 400]': '"dataset.pca": [20, 40]',
        "5000}": "500}",
    }.items():
        text = text.replace(real, stand_in)
    return json.loads(text)


@pytest.mark.parametrize("name", shipped_studies())
def test_a_ready_made_study_runs_at_a_tiny_size(client, name):
    record = client.finish(tiny(name))
    rows = client.rows(record["id"], columns="status,training.epochs")
    assert len(rows) == record["trials"]["total"] and {row["training.epochs"] for row in rows} == {2}
    assert "finished" in {row["status"] for row in rows}


def test_the_docs_show_what_the_shipped_rows_give(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    docs = Path(__file__).parents[2] / "docs"
    assert main(["paper", "--output", str(tmp_path)]) == 0
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in (docs / "paper").iterdir()}
    printed = capsys.readouterr().out
    for lines in tables.TABLES.values():
        table = tables.markdown(lines, Results())
        assert table in printed and table in (docs / "paper.md").read_text()
    assert main(["paper", "--results", str(tmp_path)]) == 2
