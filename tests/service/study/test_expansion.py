import copy
import itertools
import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dropstudy.study import EXAMPLES, cells, expand
from dropstudy.study.paths import known_paths
from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.resolve import resolve

BASE = {"dataset": "digits", "architecture": {"hidden": [16, 8]}}
NOISY = {"noise": {"hidden": 0.5}}


def columns(fields, *names):
    """The named columns of every cell."""
    rows = [[cell.columns().get(name) for name in names] for cell in expand(BASE | fields).cells]
    return rows if len(names) > 1 else [row[0] for row in rows]


def span(start, end, step):
    return {"from": start, "to": end, "step": step}


def test_a_grid_is_the_product_of_its_axes_in_order():
    rates, widths = [0, 0.1, 0.2], [[25, 6], [25]]
    definition = BASE | NOISY | {"name": "n", "grid": {"noise.input": rates, "architecture.hidden": widths}, "seeds": 3}
    untouched = copy.deepcopy(definition)
    study = expand(definition)
    assert study.cells == [
        resolve(
            BASE | {"architecture": {"hidden": hidden}, "scheme": "dropout", "noise": {"input": rate, "hidden": 0.5}}
        ).spec
        for rate, hidden in itertools.product(rates, widths)
    ]
    assert (study.name, study.seeds, study.axes) == ("n", [0, 1, 2], ["noise.input", "architecture.hidden"])
    assert study.definition == definition == untouched


@pytest.mark.parametrize(
    ("path", "values", "expected"),
    [
        ("noise.input", span(0, 0.7, 0.1), [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]),
        ("noise.input", span(0.35, 0.15, -0.1), [0.35, 0.25, 0.15]),
        ("noise.input", span(0.2, 0.2, 1), [0.2]),
        ("training.weight_decay", span(1e-5, 3e-5, 1e-5), [1e-5, 2e-5, 3e-5]),
        ("dataset.train_size", span(100, 300, 100), [100, 200, 300]),
    ],
)
def test_ranges_are_decimal_and_include_both_ends(path, values, expected):
    assert columns({"grid": {path: values}}, path) == expected


def test_tied_paths_share_a_value_or_take_one_each():
    grid = {"noise.input, noise.hidden": [0.1, [0.2, 0.5]]}
    assert columns({"grid": grid}, "noise.input", "noise.hidden") == [[0.1, 0.1], [0.2, 0.5]]


def test_a_union_counts_a_shared_cell_once():
    fields = {"noise": {"input": 0.2, "hidden": 0.5}, "grid": [{"noise.input": [0, 0.2]}, {"noise.hidden": [0, 0.5]}]}
    assert columns(fields, "noise.input", "noise.hidden") == [[0, 0.5], [0.2, 0.5], [0.2, 0]]


def test_equal_trials_count_once():
    grid = {"scheme": ["none", "dropout"], "noise.hidden": [0.2, 0.5], "dataset.train_size": [None, 1077]}
    assert columns({"grid": grid}, "scheme", "noise.hidden") == [["none", 0], ["dropout", 0.2], ["dropout", 0.5]]


@pytest.mark.parametrize(
    ("fields", "scheme"),
    [({}, "none"), ({"noise": {}}, "none"), (NOISY, "dropout"), ({"grid": {"noise.input": [0]}}, "dropout")],
)
def test_an_omitted_scheme_follows_the_levels(fields, scheme):
    assert columns(fields, "scheme") == [scheme]


@pytest.mark.parametrize(
    ("fields", "column", "expected"),
    [
        ({"grid": {"scheme.steps": [0, 5], "scheme": ["dropout", "projection"]}}, "scheme.steps", [None, 0, 5]),
        ({"scheme": {"steps": 3}, "grid": {"scheme": ["projection", "none"]}}, "scheme.steps", [3, None]),
        ({"grid": {"scheme": ["projection", {"name": "projection", "steps": 0}]}}, "scheme.steps", [20, 0]),
        ({"grid": {"dataset": ["digits", "arcs"], "dataset.arc_length": [3, 5]}}, "dataset.arc_length", [None, 3, 5]),
        ({"dataset": {"pca": 2}, "grid": {"dataset": ["mnist", "arcs"]}}, "dataset.pca", [2, 2]),
        ({"inference": ["sampling"], "grid": {"scheme": ["dropout", "dropconnect"]}}, "inference", [[], ["sampling"]]),
        ({"grid": {"noise.layers": [[0.1, 0.2]]}}, "noise.layers", [[0.1, 0.2]]),
        ({"grid": {"architecture.hidden.1": [2, 4]}}, "architecture.hidden", [[16, 2], [16, 4]]),
        ({"grid": {"training.optimizer": ["sgd", "adam"]}}, "training.learning_rate", [0.03, 0.001]),
        (
            {"inference": ["monte_carlo"], "grid": {"inference.monte_carlo.samples": [2, 9]}},
            "inference.monte_carlo.samples",
            [2, 9],
        ),
    ],
)
def test_a_setting_applies_to_the_cells_that_have_it(fields, column, expected):
    assert columns(NOISY | fields, column) == expected


@pytest.mark.parametrize(
    ("grid", "axes"),
    [
        ({"noise.input": [0.1]}, []),
        ({"noise.hidden": [0.1, 0.2]}, ["noise.hidden"]),
        ({"noise.layers": [[0.1, 0.1], [0.1, 0.2]]}, ["noise.layers"]),
        ({"architecture.hidden": [[4], [4, 4]]}, ["architecture.hidden"]),
        ({"training.optimizer": ["sgd", "adam"]}, ["training.optimizer"]),
        ({"scheme": ["none", "projection"], "scheme.steps": [3]}, ["scheme"]),
        ({"scheme": ["none", "projection"], "scheme.steps": [3, 4]}, ["scheme", "scheme.steps"]),
        (
            {"inference": [["monte_carlo"], [{"name": "monte_carlo", "samples": 2}]]},
            ["inference.monte_carlo.samples"],
        ),
    ],
)
def test_axes_have_no_twins(grid, axes):
    assert expand(BASE | NOISY | {"grid": grid}).axes == axes


CHOICES = {
    "scheme": ["none", "dropout", "projection", {"name": "dropconnect", "mask": "batch"}, "dropconnect"],
    "scheme.steps": [0, 20],
    "dataset": ["digits", "arcs"],
    "dataset.train_size": [None, 1077],
    "noise.hidden": [0, 0.2, 0.5],
    "noise.layers": [[0.5, 0.5], [0.1, 0.2]],
    "architecture.hidden": [[], [4], [4, 4]],
    "training.optimizer": ["sgd", "adam"],
    "training.learning_rate": [0.03, 0.001],
    "training.schedule": ["constant", "linear"],
    "training.decay_start": [0, 0.5],
    "inference": [[], ["binary"], ["monte_carlo"], [{"name": "monte_carlo", "samples": 2}]],
}
AXES = st.sampled_from(list(CHOICES)).flatmap(
    lambda path: st.tuples(st.just(path), st.lists(st.sampled_from(CHOICES[path]), min_size=1, max_size=3))
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(AXES, max_size=3).map(dict), min_size=1, max_size=3))
def test_axes_tell_every_cell_apart(grids):
    try:
        study = expand(BASE | NOISY | {"grid": grids})
    except SpecError:
        return
    labels = {str([cell.columns().get(axis) for axis in study.axes]) for cell in study.cells}
    assert len(labels) == len(study.cells)


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"trainig": {}}, "trainig", "did you mean 'training'"),
        ({"training": {"epoch": 3}}, "training.epoch", "did you mean 'epochs'"),
        ({"training": {"epochs": True}}, "training.epochs", "true or false"),
        ({"training": {"learning_rate": float("nan")}}, "training.learning_rate", "finite"),
        ({"name": "two\nlines"}, "name", "one line"),
        ({"name": "\ud800"}, "name", "Unicode"),
        ({"dataset": None}, "dataset", "is required"),
        ({"dataset": {"name": "digits", "pca": 65}}, "dataset.pca", "at most 64"),
        ({"dataset": {"name": "digits", "arc_length": 5}}, "dataset.arc_length", "only to the data set arcs"),
        ({"architecture": None}, "architecture.hidden", "is required"),
        ({"architecture": [16]}, "architecture", "mapping of fields"),
        ({"noise": 0.5}, "noise", "input, hidden, layers"),
        ({"noise": {"hidden": 1}}, "noise.hidden", "less than 1"),
        ({"scheme": "dropout"}, "noise", "needs a level"),
        ({"grid": {"scheme": ["none", "pgn"]}}, "noise", "pgn needs a level"),
        ({"scheme": "dropuot"}, "scheme", "did you mean 'dropout'"),
        (NOISY | {"scheme": {"name": "projection", "step": 1}}, "scheme.step", "did you mean 'steps'"),
        (NOISY | {"scheme": {"name": "dropout", "steps": 1}}, "scheme.steps", "projection only"),
        (NOISY | {"grid": {"scheme": ["none", "pgn"], "scheme.low": [0, 0.1]}}, "scheme.low", "random_dropout only"),
        (NOISY | {"grid": [{"scheme": ["projection"]}, {"scheme.steps": [1, 2]}]}, "scheme.steps", "projection only"),
        (NOISY | {"inference": ["binary", "sampling"]}, "inference", "sampling needs"),
        (NOISY | {"grid": {"inference.sampling.samples": [5]}}, "inference.sampling.samples", "needs sampling"),
        ({"inference": "binary"}, "inference", "must be a list"),
        ({"grid": {"training.average_last": [1, 2]}}, "training.average_last", "refit_epochs"),
        ({"grid": {"training.average_last": [None, 2]}}, "training.average_last", "refit_epochs"),
        (
            {"training": {"schedule": "constant"}, "grid": {"training.decay_start": [0, 0.5]}},
            "training.decay_start",
            "decays",
        ),
        (
            {"dataset": {"name": "digits", "train_size": 1}, "architecture": {"hidden": [4], "batch_norm": True}},
            "dataset.train_size",
            "at least 2",
        ),
        ({"grid": "noise.input"}, "grid", "dotted paths"),
        ({"grid": {"noise.hiden": [0]}}, "grid.noise.hiden", "did you mean 'noise.hidden'"),
        ({"grid": {"learning_rate": [1]}}, "grid.learning_rate", "did you mean 'training.learning_rate'"),
        ({"grid": {"noise": {"input": [0]}}}, "grid.noise.input", "dotted paths"),
        ({"grid": {"seed": [1]}}, "grid.seed", "the field seeds"),
        ({"grid": {"noise.input": []}}, "grid.noise.input", "one or more"),
        ({"grid": {"noise.input": 0.1}}, "grid.noise.input", "a list"),
        ({"grid": {"noise.input": span(0, 0.5, 0)}}, "grid.noise.input.step", "lead from"),
        ({"grid": {"noise.input": span(0.5, 0, 0.1)}}, "grid.noise.input.step", "lead from"),
        ({"grid": {"noise.input": span(0, 0.5, 0.2)}}, "grid.noise.input.step", "both ends"),
        ({"grid": {"noise.input": {"from": 0, "to": 1}}}, "grid.noise.input.step", "is required"),
        ({"grid": {"training.epochs": span(1, 2, 0.5)}}, "training.epochs", "integer"),
        ({"grid": {"noise.input,noise.hidden": [[0.1]]}}, "grid.noise.input,noise.hidden", "each of the 2"),
        ({"grid": {"noise.input,noise.hidden": [0], "noise.input": [0]}}, "grid.noise.input", "second time"),
        ({"grid": {"noise": [{"input": 0}], "noise.input": [0]}}, "grid.noise.input", "grid.noise sets too"),
        ({"grid": {"noise,noise.input": [[{"input": 0}, 0.1]]}}, "grid.noise,noise.input", "second time"),
        ({"grid": {"architecture.hidden.2": [4]}}, "grid.architecture.hidden.2", "list of 3"),
        ({"seeds": 0}, "seeds", "a count from 1"),
        ({"seeds": 10**12}, "seeds", "a count from 1"),
        ({"seeds": []}, "seeds", "a list of seeds"),
        ({"seeds": [1, 1]}, "seeds", "once"),
        ({"seeds": [-1]}, "seeds", "greater than or equal to 0"),
        ({"seeds": [True]}, "seeds", "true or false"),
    ],
)
def test_a_refusal_names_the_field_and_the_rule(fields, field, words):
    with pytest.raises(SpecError) as caught:
        expand(BASE | fields)
    assert caught.value.field == field
    assert words in caught.value.rule
    json.dumps(caught.value.value, allow_nan=False)


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"grid": {"noise.input": span(0, 0.999999, 1e-6), "noise.hidden": span(0, 0.999999, 1e-6)}}, "grid"),
        ({"grid": {"training.learning_rate": span(1e-300, 1e300, 1e-300)}}, "grid"),
        ({"grid": {"noise.input": [0, 0.1, 0.2]}, "seeds": 100_000}, "grid"),
        ({"architecture": {"hidden": [50_000, 50_000]}}, "architecture.hidden"),
        (
            {"grid": {"architecture.hidden": [[4], [50_000, 50_000], [8]], "noise.input": span(0, 0.5, 0.001)}},
            "architecture.hidden",
        ),
        (
            {"dataset": "mnist", "architecture": {"hidden": [10_000]}, "training": {"batch_size": 50_000}},
            "training.batch_size",
        ),
        ({"grid": {"noise.input": span(0, 1, 0.0001)}}, "noise.input"),
    ],
)
def test_limits_are_checked_before_the_grid_is_expanded(fields, field, monkeypatch):
    monkeypatch.setattr(cells.Cells, "__iter__", None)
    with pytest.raises(SpecError) as caught:
        expand(BASE | fields)
    assert caught.value.field == field


def test_numbers_may_be_quoted_and_the_name_left_empty():
    study = expand(BASE | {"name": None, "seeds": "2", "training": {"epochs": "7"}})
    assert (study.name, study.seeds, study.cells[0].training.epochs) == ("study", [0, 1], 7)


def test_values_from_numpy_are_stored_as_json():
    study = expand(BASE | {"grid": {"noise.input": np.array([0, 0.5])}, "seeds": range(2, 4)})
    assert json.loads(json.dumps(study.definition))["grid"] == {"noise.input": [0, 0.5]}
    assert study.seeds == [2, 3]


KEYS = st.sampled_from(["name", "hidden", "input", "steps", "from", "to", "step", "samples", ""])
JUNK = st.recursive(
    st.sampled_from([None, True, 0, 1, -1, 0.5, 1e308, 10**400, "", "0.5", "digits", "projection", "sampling"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.sampled_from([*known_paths(), "name", "seeds", "grid"]), JUNK, st.booleans())
def test_any_value_anywhere_is_accepted_or_refused_with_a_rule(path, value, in_grid):
    section, _, key = path.partition(".")
    fields = {"grid": {path: [value]}} if in_grid else {section: {key: value} if key else value}
    try:
        assert expand(BASE | NOISY | fields).cells
    except SpecError as error:
        assert error.field and error.rule


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples_need_no_download(name):
    assert {cell.dataset.name for cell in expand(EXAMPLES[name]).cells} == {"digits"}


def test_imports_neither_torch_nor_ray():
    code = "import sys, dropstudy.study; print(*{'torch', 'ray', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
