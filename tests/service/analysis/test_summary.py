import json

import numpy as np
import pytest
from made_up import cell, table
from scipy import stats

from dropstudy.analysis.cells import Cells
from dropstudy.analysis.leaders import leaders
from dropstudy.analysis.ranking import contest, rank
from dropstudy.analysis.sparsity import correlations
from dropstudy.analysis.summary import summarise

A, B, C = ({"noise.input": level} for level in (0.0, 0.1, 0.2))
LOW = [0.031, 0.028, 0.035, 0.030, 0.026]
NEAR = [0.033, 0.027, 0.036, 0.034, 0.027]
HIGH = [0.081, 0.079, 0.088, 0.078, 0.079]


def summary(*cells, seeds=5, axes=("noise.input",), **options):
    result = summarise(table(*cells), axes, seeds, **options)
    json.dumps([result.table.to_pylist(), result.best], allow_nan=False)
    leaders(result, 20, detail=True)
    return result


def column(result, name):
    return result.table[name].to_pylist()


def test_intervals_and_tests_match_scipy():
    result = summary(cell(A, NEAR), cell(B, LOW), cell(C, HIGH))
    rows = result.table.to_pylist()
    assert result.best["noise.input"] == 0.1
    assert column(result, "rank") == [2, 1, 3]
    for row, errors in zip(rows, (NEAR, LOW, HIGH), strict=True):
        interval = stats.t.interval(0.95, 4, np.mean(errors), stats.sem(errors))
        assert row["test_error.mean"] == pytest.approx(np.mean(errors))
        assert (row["test_error.ci_low"], row["test_error.ci_high"]) == pytest.approx(interval)
    # Three cells make three pairs, so Holm multiplies the smallest p-value by 3 and the next by 2.
    for row, errors, factor in ((rows[2], HIGH, 3), (rows[0], NEAR, 2)):
        test = stats.ttest_rel(errors, LOW)
        assert (row["p_value"], row["p_adjusted"]) == pytest.approx((test.pvalue, factor * test.pvalue))
        assert (row["difference.ci_low"], row["difference.ci_high"]) == pytest.approx(test.confidence_interval())
    assert column(result, "comparison") == ["unclear", "best", "worse"]
    assert result.verdict == "no_clear_winner"
    assert "clearly beats 1 and cannot be told from 1" in result.message


def test_the_test_sets_own_error_stands_beside_the_interval():
    best = summary(cell(A, [17 / 360, 18 / 360, 19 / 360]), seeds=3).best
    assert best["test_set.size"] == 360
    assert best["test_set.standard_error"] == pytest.approx(stats.binom.std(360, 0.05) / 360)
    wilson = stats.binomtest(18, 360).proportion_ci(method="wilson")
    assert (best["test_set.ci_low"], best["test_set.ci_high"]) == pytest.approx(wilson)


def test_a_winner_is_recommended_with_a_warning_if_its_lead_is_narrow():
    wide = summary(cell(A, HIGH), cell(B, LOW))
    narrow = summary(cell(A, np.add(LOW, [0.004, 0.005, 0.004, 0.005, 0.004])), cell(B, LOW))
    assert wide.verdict == narrow.verdict == "winner"
    assert wide.message.startswith("Use noise.input = 0.1.")
    assert "other data may reverse it" in narrow.message
    assert "other data may reverse it" not in wide.message


def test_seeds_are_paired_by_number_not_by_place():
    straight, turned = (summary(cell(A, LOW), cell(B, NEAR)[::step]) for step in (1, -1))
    assert column(straight, "p_value") == column(turned, "p_value")


def test_the_choice_ignores_test_error():
    result = summary(cell(A, HIGH, validation=LOW), cell(B, LOW, validation=NEAR))
    assert result.best["noise.input"] == 0
    assert column(result, "comparison") == ["best", "better"]
    assert result.verdict == "no_clear_winner"


def test_equal_validation_errors_are_settled_by_validation_loss():
    result = summary(cell(A, LOW, validation_loss=HIGH), cell(B, LOW[::-1], validation_loss=LOW))
    assert result.best["noise.input"] == 0.1


def test_a_diverged_seed_is_counted_and_compared_and_its_cell_is_never_best():
    lucky, poor = [0.01, 0.01, 0.02, 0.01, "diverged"], [0.5, 0.6, 0.5, 0.4, 0.5]
    result = summary(cell(A, lucky, **{"sparsity.1": LOW}), cell(B, poor))
    row, counted = result.table.to_pylist()[0], [*lucky[:4], 1]
    assert result.best["noise.input"] == 0.1
    assert (row["seeds"], row["diverged"], row["sparsity.1.mean"]) == (5, 1, None)
    assert row["test_error.mean"] == pytest.approx(np.mean(counted))
    assert row["p_value"] == pytest.approx(stats.ttest_rel(counted, poor).pvalue)
    assert "5 (1 diverged)" in leaders(result, 20, detail=False).rows[1]


def test_divergence_everywhere_is_said_plainly():
    some = summary(cell(A, ["diverged"] * 5), cell(B, [*LOW[:4], "diverged"]))
    assert (some.verdict, some.best["noise.input"]) == ("diverged", 0.1)
    every = summary(cell(A, ["diverged"] * 5), cell(B, ["diverged"] * 5))
    assert (every.verdict, every.best) == ("diverged", None)
    assert "best" not in column(every, "comparison")


@pytest.mark.parametrize("missing", [None, "failed"])
def test_a_cell_that_lacks_a_seed_is_neither_ranked_nor_compared(missing):
    result = summary(cell(A, [0.01, 0.01, 0.01, 0.01, missing]), cell(B, LOW), cell(C, HIGH), finished=False)
    assert column(result, "comparison") == ["incomplete", "best", "worse"]
    assert column(result, "seeds") == [4, 5, 5]
    assert result.verdict == "incomplete"


def test_a_pruned_cell_has_no_means_but_counts_as_a_rival():
    result = summary(cell(A, [0.01, 0.01, 0.01, 0.01, "pruned"]), cell(B, LOW), cell(C, HIGH))
    assert column(result, "comparison") == ["pruned", "best", "worse"]
    assert column(result, "test_error.mean")[0] is None
    assert column(result, "p_adjusted")[2] == pytest.approx(3 * stats.ttest_rel(HIGH, LOW).pvalue)
    assert "1 pruned cell" in result.message


@pytest.mark.parametrize("seeds", [1, 2])
def test_too_few_seeds_is_said(seeds):
    result = summary(cell(A, LOW[:seeds]), cell(B, HIGH[:seeds]), seeds=seeds)
    assert result.verdict == "too_few_seeds"
    assert "too few seeds" in result.message
    assert column(result, "p_value") == [None, None]
    assert (result.best["test_error.ci_low"] is None) == (seeds == 1)


def test_no_variance_is_not_certainty():
    result = summary(cell(A, [0.1, 0.2, 0.3]), cell(B, [0.2, 0.3, 0.4]), cell(C, [0.1, 0.2, 0.3]), seeds=3)
    assert column(result, "p_value") == [None, stats.binomtest(3, 3).pvalue, 1]
    assert "Every seed gave the same differences" in result.message


def test_a_study_without_rows():
    result = summary(finished=False, planned=4)
    assert (len(result.table), result.best, result.verdict, correlations(result)) == (0, None, "incomplete", [])


def test_data_sets_are_not_compared_with_each_other():
    mnist = {"dataset": "mnist"}
    cells = cell(A, LOW), cell(B, HIGH), cell(A | mnist, np.multiply(HIGH, 4)), cell(B | mnist, np.multiply(LOW, 4))
    result = summary(*cells, axes=["dataset", "noise.input"])
    assert result.verdict == "several_datasets"
    assert column(result, "comparison") == ["best", "worse", "worse", "best"]
    assert [(f.best["test_set.size"], f.verdict) for f in result.findings] == [(360, "winner"), (10_000, "winner")]


def test_sparsity_is_correlated_with_noise_in_each_layer():
    levels, first = [0, 0.1, 0.2, 0.3, 0.4], [0.4, 0.6, 0.5, 0.7, 0.7]
    cells = [
        cell({"noise.input": level}, [0.1], **{"sparsity.1": [share], "sparsity.2": [0.0]})
        for level, share in zip(levels, first, strict=True)
    ]
    one, two = correlations(summary(*cells, seeds=1))
    assert (one.layer, one.noise, one.cells, one.sweeps) == (1, "noise.input", 5, 1)
    assert one.rho == pytest.approx(stats.spearmanr(levels, first).statistic)
    assert (two.layer, two.rho) == (2, None)


def test_another_axis_does_not_confound_the_correlation():
    points = [(0, 0), (0.1, 0), (0.2, 0), (0, 0.2), (0, 0.4), (0, 0.6)]
    cells = [cell({"noise.input": i, "noise.hidden": h}, [0.1], **{"sparsity.1": [i / 10 + h]}) for i, h in points]
    found = correlations(summary(*cells, seeds=1, axes=["noise.input", "noise.hidden"]))
    assert [(each.noise, each.rho, each.cells) for each in found] == [("noise.input", 1, 3), ("noise.hidden", 1, 4)]


def simulate(cells, seeds, gap, shared, runs, step=0):
    """The shares of studies with a winner, and with any cell called different. The first cell is better by `gap`.

    `shared` is the correlation of a trial's validation and test errors, which is what makes a winner's curse.
    """
    random = np.random.default_rng(0)
    layout = Cells(table(*(cell({"noise.input": n / 100}, [0.1] * seeds) for n in range(cells))), seeds)
    drawn = {"validation_loss": np.zeros((cells, seeds))}
    layout.values = drawn.get
    winners = claims = 0
    for _ in range(runs):
        luck, *own = random.normal(size=(3, cells, seeds))
        for name, noise in zip(("validation_error", "test_error"), own, strict=True):
            deviations = shared**0.5 * luck + (1 - shared) ** 0.5 * noise
            deviations[0] -= gap
            drawn[name] = 0.1 + 0.01 * (np.round(deviations / step) * step if step else deviations)
        result = contest(layout, rank(layout), drawn["test_error"], cells, finished=True)
        winners += result.verdict == "winner"
        claims += bool({"worse", "better"} & set(result.standing))
    return winners / runs, claims / runs


@pytest.mark.parametrize(
    ("cells", "seeds", "shared", "step"), [(2, 5, 0.5, 0), (3, 5, 0.9, 0), (16, 10, 1, 0), (2, 3, 0.9, 1)]
)
def test_no_true_difference_gives_a_winner_at_most_one_time_in_twenty(cells, seeds, shared, step):
    runs = 2000
    winners, claims = simulate(cells, seeds, 0, shared, runs, step)
    assert winners <= 0.05
    assert claims <= stats.binom.ppf(0.99, runs, 0.05) / runs


def test_a_gap_of_three_deviations_is_found_with_five_seeds():
    assert simulate(2, 5, 3, 0, 1000)[0] >= 0.8
