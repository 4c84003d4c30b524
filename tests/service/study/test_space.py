import re
from pathlib import Path

import pytest

from dropstudy.study import expand, parse_definition, read_definition
from dropstudy_trainer.errors import SpecError

UNIT = {"low": 0, "high": 0.5}


def study(space=None, grid=None, **options):
    search = {"space": {"noise.hidden": UNIT} if space is None else space} | options
    return {"dataset": "digits", "architecture": {"hidden": [16, 8]}, "grid": grid, "search": search}


def test_the_field_decides_whether_numbers_are_whole():
    space = {
        "scheme": ["gaussian", {"name": "projection", "steps": 3}],
        "noise.input,noise.hidden": {"low": 0, "high": 0.9},
        "training.max_norm": {"low": 1, "high": 4},
        "architecture.hidden.1": {"low": 4, "high": 64, "log": True},
        "training.batch_size": {"choices": [10, 20]},
    }
    (search,) = expand(study(space)).searches
    assert [dimension.whole for dimension in search.dimensions] == [False, False, False, True, False]
    columns = search.resolve([1, 0.25, 1.5, 7, 1]).columns()
    wanted = {"scheme": "projection", "scheme.steps": 3, "noise.input": 0.25, "noise.hidden": 0.25}
    wanted |= {"training.max_norm": 1.5, "architecture.hidden": [16, 7], "training.batch_size": 20}
    assert wanted.items() <= columns.items()


def test_each_distinct_cell_of_a_grid_has_a_search():
    expanded = expand(study(grid={"scheme": ["none", "dropout"], "noise.input": [0, 0.1]}))
    assert [tuple(search.cell.values()) for search in expanded.searches] == [
        ("none", 0),
        ("dropout", 0),
        ("dropout", 0.1),
    ]
    assert expanded.axes == ["scheme", "noise.input", "noise.hidden"]


@pytest.mark.parametrize(
    ("interval", "drawn", "rounded"),
    [
        ({"low": 0, "high": 0.8}, 0.123456789, 0.1235),
        ({"low": 0.999, "high": 0.9999}, 0.999123456, 0.9991235),
        ({"low": 1e-6, "high": 0.5, "log": True}, 1.23456e-5, 1.235e-5),
        ({"low": 0, "high": 0.79999}, 0.799989, 0.79999),
        ({"low": 0, "high": 0.8, "step": 0.1}, 0.1 * 3, 0.3),
    ],
)
def test_values_are_rounded_within_their_interval(interval, drawn, rounded):
    assert expand(study({"training.momentum": interval})).searches[0].dimensions[0].rounded(drawn) == rounded


@pytest.mark.parametrize(
    ("definition", "field", "words"),
    [
        (study() | {"search": 5}, "search", "mapping"),
        (study() | {"search": {}}, "search.space", "required"),
        (study({}), "search.space", "dotted paths"),
        (study({"noise.hiden": UNIT}), "search.space.noise.hiden", "'noise.hidden'"),
        (study({"noise.hidden": {"low": 0, "hihg": 1}}), "search.space.noise.hidden.hihg", "'high'"),
        (study({"noise.hidden": {"low": 0.5, "high": 0.1}}), "search.space.noise.hidden.high", "above low"),
        (study({"noise.hidden": UNIT | {"log": True}}), "search.space.noise.hidden.low", "above 0"),
        (study({"noise.hidden": UNIT | {"step": 0.2}}), "search.space.noise.hidden.step", "whole steps"),
        (study({"noise.hidden": 0.5}), "search.space.noise.hidden", "interval"),
        (study({"noise.hidden": {"low": 0, "high": 1}}), "noise.hidden", "less than 1"),
        (study({"training.epochs": {"low": 1, "high": 2.5}}), "search.space.training.epochs.high", "whole"),
        (study({"architecture.hidden": {"low": 1, "high": 9}}), "search.space.architecture.hidden", "hidden.0"),
        (study({"scheme.steps": {"low": 1, "high": 9}}), "scheme.steps", "projection"),
        (study(grid={"noise.hidden": [0.1]}), "search.space.noise.hidden", "grid.noise.hidden"),
        (study(grid={"training.epochs": list(range(1, 102))}), "grid", "at most 100"),
        (study(grid={"training.epochs": [1, 2]}, trials=1001), "search.trials", "2,000"),
        (study(trials=0), "search.trials", "1"),
        (study(trials=251, generation=1), "search.generation", "250 generations"),
        (study(sampeler="tpe"), "search.sampeler", "'sampler'"),
        (study(objectives=["test_error"]), "search.objectives", "test split"),
        (study(objectives=["sparsity"]), "search.objectives", "validation_error"),
        (study(objectives=["validation_error", "sparsity.3"]), "search.objectives", "3 or more"),
        (study(objectives=["validation_error", "sparsity"], pruner="median"), "search.pruner", "cannot prune"),
        (study(pruner={"percentile": 10}), "search.pruner.percentile", "percentile only"),
    ],
)
def test_a_bad_search_is_refused_with_its_cause(definition, field, words):
    with pytest.raises(SpecError) as refusal:
        expand(definition)
    assert (refusal.value.field, words in refusal.value.rule) == (field, True), refusal.value


def test_a_wide_space_is_checked_on_few_corners():
    space = {f"architecture.hidden.{n}": {"low": 2, "high": 9} for n in range(30)} | {"scheme": ["none", "pgn"]}
    definition = study(space) | {"architecture": {"hidden": [4] * 30}, "noise": {"hidden": 1}}
    assert len(expand(definition).cells) == 4


def test_the_shipped_search_and_those_in_the_docs_are_valid():
    page = (Path(__file__).parents[3] / "docs/search.md").read_bytes()
    examples = [parse_definition(text) for text in re.findall(rb"```yaml\n(.*?)```", page, re.DOTALL)]
    assert [len(expand(each).searches) for each in (read_definition("digits-search"), *examples)] == [1, 1, 3]
