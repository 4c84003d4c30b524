import json

import pytest

from dropstudy.study import parse_definition, read_definition
from dropstudy_trainer.errors import SpecError

CLEAN = {"name": "Größe", "training": {"learning_rate": 0.001, "epochs": 10}, "scheme": "none", "seeds": [0, 1]}
YAML = "# A comment\nname: Größe\ntraining:\n  learning_rate: 1e-3\n  epochs: 010\nscheme: none\nseeds: [0, 1]\n"
JSON = json.dumps(CLEAN, indent="\t", ensure_ascii=False)


@pytest.mark.parametrize("text", [YAML, JSON], ids=["yaml", "json"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_as_editors_save_them(text, encoding, newline):
    assert parse_definition(text.replace("\n", newline).encode(encoding)) == CLEAN


@pytest.mark.parametrize(
    ("text", "value"),
    [("no", "no"), ("2024-01-31", "2024-01-31"), ("1:30", "1:30"), ("1E3", 1000.0), (".5", 0.5), ("False", False)],
)
def test_scalars_are_those_of_yaml_1_2(text, value):
    assert parse_definition(f"a: {text}".encode()) == {"a": value}


def test_aliases_and_merges_work():
    text = b"grid:\n- &first {a: &rates [0, 0.1], b: [1]}\n- {<<: *first, b: *rates}"
    assert parse_definition(text)["grid"][1] == {"a": [0, 0.1], "b": [0, 0.1]}


def bomb(item):
    return "\n".join(["n0: &n0 {a: 1}", *(f"n{n + 1}: &n{n + 1} " + item % (f"*n{n}, " * 9) for n in range(12))])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        pytest.param(b"", "not nothing", id="empty"),
        pytest.param(b"[1]", "not a list", id="list"),
        pytest.param(b'{"noise": {"input": 0, "input": 1}}', "input: is given twice", id="json-twice"),
        pytest.param(b"seeds: 1\n'seeds': 2", "seeds: is given twice", id="yaml-twice"),
        pytest.param(b'{"noise": {"input": NaN}}', "noise.input: must be a finite", id="nan"),
        pytest.param(b'{"seeds": 1e999}', "seeds: must be a finite", id="overflow"),
        pytest.param(b'{"seeds": ' + b"9" * 5000 + b"}", "not valid JSON", id="long-number"),
        pytest.param(b'{"a": 1\n "b": 2}', "line 2", id="missing-comma"),
        pytest.param(b'{"a": [1, 2', "not valid JSON or YAML", id="cut-short"),
        pytest.param(b"noise:\n\tinput: 0", "line 2", id="tab"),
        pytest.param(b'{\n// a note\n"a": 1}', "line 3", id="json-comment"),
        pytest.param("a:\u00a01\nb: 2".encode(), "line 2", id="no-break-space"),
        pytest.param(b"```yaml\na: 1\n```", "```yaml", id="markdown"),
        pytest.param(b"a: 1\n---\na: 2", "single document", id="two-documents"),
        pytest.param(b"noise: {input: 0,5}", "decimal comma", id="decimal-comma"),
        pytest.param("name: Größe".encode("cp1252"), "UTF-8", id="cp1252"),
        pytest.param(b"a: \x01 1", "not valid", id="control"),
        pytest.param(b"a: !!python/name:os.getcwd", "constructor for the tag", id="python-tag"),
        pytest.param(b"a: !!map [1]", "expected a mapping", id="wrong-tag"),
        pytest.param(b"a: &a [*a]", "aliases", id="cycle"),
        pytest.param(bomb("[%s]").encode(), "aliases", id="alias-bomb"),
        pytest.param(bomb("{<<: [%s]}").encode(), "aliases", id="merge-bomb"),
        pytest.param(b'{"a": ' + b"[" * 100_000, "nested", id="deep-json"),
        pytest.param(b"a: " + b"[" * 100_000, "nest", id="deep-yaml"),
        pytest.param(b" " * (2**20 + 1), "at most 1,048,576 bytes", id="large"),
    ],
)
def test_a_refusal_names_the_cause(text, words):
    with pytest.raises(SpecError) as caught:
        parse_definition(text)
    assert words in str(caught.value)


def test_a_file_comes_before_a_shipped_study_and_a_folder_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "demo").mkdir()
    assert read_definition("demo")["dataset"]["name"] == "digits"
    (tmp_path / "demo").rmdir()
    (tmp_path / "demo").write_text("seeds: 7")
    assert read_definition("demo") == {"name": "demo", "seeds": 7}


@pytest.mark.parametrize(("name", "words"), [("dmeo", "did you mean 'demo'"), ("x" * 5000, "cannot be read")])
def test_an_unknown_study_is_refused(name, words):
    with pytest.raises(SpecError, match=words):
        read_definition(name)
