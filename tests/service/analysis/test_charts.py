import json
from itertools import product

import altair as alt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import cell, table

from dropstudy.analysis import images
from dropstudy.analysis.charts import figures
from dropstudy.analysis.leaders import leaders
from dropstudy.analysis.sparsity import correlations
from dropstudy.analysis.summary import summarise

ERRORS = [0.03, 0.04, 0.05]
MEASURES = {"sparsity.1": [0.5, 0.6, 0.7], "curve.validation_error": [[0.9, 0.2], [0.7, 0.1], [0.8, 0.0]]}


def charts(*points, errors=None, seeds=3):
    """A later cell is a little worse, unless `errors` gives it others."""
    cells = [
        cell(each, (errors or {}).get(n, [error + n / 1e5 for error in ERRORS[:seeds]]), **MEASURES)
        for n, each in enumerate(points)
    ]
    axes = list(dict.fromkeys(axis for each in points for axis in each))
    return figures(summarise(table(*cells), axes, seeds))


def grid(**axes):
    names = [name.replace("__", ".") for name in axes]
    return [dict(zip(names, values, strict=True)) for values in product(*axes.values())]


def test_a_curve_shows_the_summarys_means_and_intervals():
    points = grid(noise__input=[0.2, 0.0])
    row = summarise(table(cell(points[0], ERRORS)), [], 3).best
    point = next(datum for datum in charts(*points)["error.noise.input"].data if datum["x"] == 0.2)
    assert [point[part] for part in ("low", "mean", "high")] == [
        row[f"test_error.{part}"] for part in ("ci_low", "mean", "ci_high")
    ]


def test_learning_curves_are_means_over_seeds():
    assert [datum["y"] for datum in charts({})["curves.validation_error"].data] == pytest.approx([0.8, 0.1])


def test_a_diverged_cell_is_marked_and_not_averaged_away():
    found = charts(*grid(noise__input=[0.0, 0.1], noise__hidden=[0.0, 0.5]), errors={3: [0.01, 0.01, "diverged"]})
    marked = [datum for datum in found["error.noise.input"].data if datum["diverged"]]
    assert [(datum["x"], "mean" in datum) for datum in marked] == [(0.1, False)]
    assert [datum["error"] is None for datum in found["heatmap.noise.input.noise.hidden"].data].count(True) == 1


def test_a_scheme_is_shown_at_the_setting_that_validation_chose():
    none = cell({"scheme": "none", "noise.input": 0.0}, ERRORS)
    chosen, lucky = cell({"noise.input": 0.1}, [0.2] * 3, [0.01] * 3), cell({"noise.input": 0.2}, [0] * 3, [0.02] * 3)
    data = figures(summarise(table(none, chosen, lucky), ["scheme", "noise.input"], 3))["schemes"].data
    assert [datum["label"] for datum in data] == ["dropout · 0.1", "none · 0"]


def test_axes_that_move_together_make_a_line_but_no_heat_map():
    found = charts(*({"noise.input": level, "noise.hidden": 2 * level} for level in (0.1, 0.2, 0.3)))
    assert "noise.hidden moves along" in found["error.noise.input"].note
    assert not [name for name in found if name.startswith("heatmap")]


def test_a_large_grid_is_thinned_keeps_its_best_cell_and_says_so():
    levels = [n / 100 for n in range(45)]
    found = charts(*grid(noise__input=levels, noise__hidden=levels), errors={2 * 45 + 2: [0.001]}, seeds=1)
    heat = found["heatmap.noise.input.noise.hidden"]
    assert [(datum["x"], datum["y"]) for datum in heat.data if datum["best"]] == [("0.02", "0.02")]
    assert "of 2,025 tiles" in heat.note
    assert "best 8 of 45 lines" in found["error.noise.input"].note
    assert max(len(figure.data) for figure in found.values()) < 1000


def test_odd_studies_give_valid_charts_that_render():
    studies = [
        charts({}, errors={0: [0.0]}, seeds=1),
        charts(*grid(noise__input=[0.0, 0.1]), errors={0: ["diverged"] * 3, 1: ["pruned"] * 3}),
        charts(*grid(architecture__hidden=[[], [8, 4]], training__max_norm=[None, 0.1, 4.0])),
        charts(*grid(noise__layers=[[0.1], [0.2, 0.3], [0.4, 0.5]], architecture__batch_norm=[False, True])),
        charts(*grid(dataset=["digits", "mnist"], scheme=["none", "<b>'\"&"]), errors={3: ["diverged"] * 3}),
    ]
    assert studies[1] == {}
    specs = [json.loads(json.dumps(figure.spec(), allow_nan=False)) for each in studies for figure in each.values()]
    for spec, svg in zip(specs, images.render(specs, "svg"), strict=True):
        alt.Root.validate(spec | {"data": {"values": []}})
        assert b"role-mark" in svg
        assert b"NaN" not in svg
        assert b"<b>" not in svg


OUTCOMES = st.sampled_from([0.0, 0.1, 0.25, 1.0, "diverged", "pruned", "failed", None])
SETTINGS = grid(dataset=["digits", "mnist"], scheme=["none", "dropout"], noise__input=[0.0, 0.1, 0.2])


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.dictionaries(st.integers(0, len(SETTINGS) - 1), st.lists(OUTCOMES, min_size=3, max_size=3)), st.booleans())
def test_any_moment_of_any_study_gives_strict_json(outcomes, finished):
    rows = table(*(cell(SETTINGS[n], errors, **MEASURES) for n, errors in outcomes.items()))
    summary = summarise(rows, list(SETTINGS[0]), 3, len(SETTINGS), finished)
    specs = [figure.spec() for figure in figures(summary).values()]
    text = json.dumps(
        [specs, summary.table.to_pylist(), leaders(summary, 5, True), [*map(vars, correlations(summary))]]
    )
    assert "NaN" not in text
    assert "Infinity" not in text
