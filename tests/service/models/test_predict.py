import io

import numpy as np
import pandas as pd
import pytest

from dropstudy.cli import main
from dropstudy.models.file import Model

RAW = np.array([[9, 1.5, 0], [0, 7.25, 2], [3, 0, 8]])
FRAME = pd.DataFrame(RAW, columns=["a", "b", "c"])
NAMES = ["cat", "=dog", "eel"]


@pytest.fixture
def predict(tmp_path, capsysbinary, monkeypatch):
    """The model gives each row the class of its largest value."""
    monkeypatch.setattr("signal.signal", lambda *_: None)
    weights = {"0.weight": np.eye(3, dtype=np.float32), "0.bias": np.zeros(3, np.float32)}
    model = Model([["Linear", 3, 3]], weights, {"scale": np.full(3, 0.5, np.float32)}, NAMES, {})
    (tmp_path / "model").write_bytes(model.to_bytes())

    def run(content, *options):
        buffer = io.BytesIO()
        content(buffer) if callable(content) else buffer.write(content.encode())
        (tmp_path / "rows").write_bytes(buffer.getvalue())
        code = main(["predict", str(tmp_path / "model"), str(tmp_path / "rows"), *map(str, options)])
        out, err = capsysbinary.readouterr()
        return code, pd.read_csv(io.BytesIO(out), dtype={"id": str}) if out else None, err.decode()

    return run


@pytest.mark.parametrize(
    "content",
    [
        "9,1.5,0\n0,7.25,2\n3,0,8",
        "\ufeff9,1.5,0\r\n0,7.25,2\r\n3,0,8\r\n",
        "\na;b;c\n9;1,5;0\n0;7,25;2\n;;\n3;0;8\n",
        '"a"\t"b"\t"c"\n 9\t1.5\t0\n\n0\t7.25 \t2\n3\t0\t"8"\n',
        lambda file: np.savetxt(file, RAW),
        lambda file: np.save(file, RAW.reshape(3, 1, 3)),
        "p1,p10,p2\n9,0,1.5\n  \n0,2,7.25\n3,8,0",
        FRAME.to_csv,
        pd.DataFrame(RAW).to_csv,
        lambda file: pd.DataFrame(RAW).to_csv(file, index=False),
        FRAME.set_axis([7, 3, 5]).to_parquet,
        pd.DataFrame({"image": RAW.tolist()}).to_parquet,
    ],
)
def test_rows_give_the_same_answer_however_they_are_saved(predict, content):
    code, table, complaints = predict(content)
    odds = np.exp(RAW / 2)
    assert (code, complaints, list(table["prediction"])) == (0, "", ["cat", "'=dog", "eel"])
    assert list(table["confidence"]) == pytest.approx(odds.max(1) / odds.sum(1))


def test_labels_are_scored_and_other_columns_are_copied(predict, tmp_path):
    rows = "id,a,b,c,kind\n007,9,1,0,cat\n008,0,7,2,1\n009,3,0,8,cat\n"
    _, table, report = predict(rows, "--label", "kind", "--keep", "id", "--probabilities")
    assert "1 of 3" in report and list(table["id"]) == ["007", "008", "009"]
    assert list(table.filter(like="probability.").sum(axis=1)) == pytest.approx([1, 1, 1])
    for suffix, read in {"parquet": pd.read_parquet, "csv": pd.read_csv}.items():
        assert predict(FRAME.to_csv, "--output", tmp_path / f"out.{suffix}")[0] == 0
        assert list(read(tmp_path / f"out.{suffix}")["prediction"])[::2] == ["cat", "eel"]


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("", [], "is empty"),
        ("a,b,c,label\n1,2,3,0\n", [], "--label"),
        ("a,b\n1,2\n", [], "must have 3 columns"),
        ("a,b,c\n1,2,3\n4,,6\n", [], "row 2 has no value in the column 'b'"),
        ("a,b,c\n1,2,3\n4,-inf,6\n", [], "row 2"),
        ("a,b,c\n1,two,3\n", [], "'b': must hold numbers"),
        ("1,two,3\n4,5,6\n", [], "line 1"),
        ('a,b,c\n1,"1,250",3\n', [], "thousands separator"),
        ("a,b,c\n1,2\n", [], "Expected 3 columns"),
        ("a,b,c,kind\n1,2,3,cow\n", ["--label", "kind"], "not a class"),
        ("a,b,c,kind\n1,2,3,cat\n", ["--label", "knd"], "'kind'"),
        (lambda file: np.save(file, np.array([{}]), allow_pickle=True), [], "cannot be read"),
        (lambda file: np.save(file, np.zeros((2, 4))), [], "(rows, 3)"),
    ],
)
def test_bad_rows_are_refused_with_the_cause(predict, content, options, words):
    code, table, complaint = predict(content, *options)
    assert (code, table) == (2, None) and words in complaint


def test_rows_that_look_scaled_get_a_warning(predict):
    assert "scaled" in predict((FRAME / 16).to_csv)[2]


def test_another_file_is_no_model(predict, tmp_path):
    (tmp_path / "model").write_bytes(b"not a model")
    code, _, complaint = predict(FRAME.to_csv)
    assert code == 2 and "dropstudy model" in complaint
