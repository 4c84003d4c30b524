"""Chooses the best cell on the validation split, and tests that choice on the test split. See docs/statistics.md."""

from typing import Literal, NamedTuple

import numpy as np

from dropstudy.analysis.cells import Cells, Indices
from dropstudy.analysis.estimates import ALPHA, Floats, Interval, holm, paired_p, t_interval

MIN_SEEDS = 3
"""Two differences say next to nothing about their own spread."""

Verdict = Literal[
    "winner", "no_clear_winner", "too_few_seeds", "one_cell", "incomplete", "diverged", "several_datasets"
]


class Contest(NamedTuple):
    """The complete cells of one data set. The arrays after `ranked` hold one value for each but the best."""

    ranked: Indices
    difference: Interval
    """The cell's objective on the test split, minus the best cell's."""
    p_value: Floats
    p_adjusted: Floats
    standing: list[str]
    verdict: Verdict


def rank(cells: Cells) -> Indices:
    """The complete cells, best first. Reads nothing that was measured on the test set."""
    error, loss = cells.interval(cells.objective.validation).mean, cells.interval("validation_loss").mean
    diverged = cells.status["diverged"].sum(axis=1)
    order = np.lexsort((loss, error.round(12), diverged))
    return order[cells.complete[order]]


def contest(cells: Cells, ranked: Indices, errors: Floats, entrants: int, finished: bool) -> Contest:
    """`errors` are every cell's test scores. `entrants` counts the rivals that were pruned or are to come, too."""
    differences = errors[ranked[1:]] - errors[ranked[:1]]
    difference = t_interval(differences)
    if cells.seeds < MIN_SEEDS or len(ranked) < 2:
        p_value = p_adjusted = np.full(len(differences), np.nan)
        standing = ["too_few_seeds"] * len(differences)
    else:
        p_value = paired_p(differences)
        # Any cell might have come first, and a lucky seed is lucky on the test set too. So every pair counts.
        p_adjusted = holm(p_value, entrants * (entrants - 1) // 2)
        standing = np.where(p_adjusted < ALPHA, np.where(difference.mean > 0, "worse", "better"), "unclear").tolist()
    return Contest(ranked, difference, p_value, p_adjusted, standing, _verdict(cells, ranked, standing, finished))


def _verdict(cells: Cells, ranked: Indices, standing: list[str], finished: bool) -> Verdict:
    if not finished or not len(ranked):
        return "incomplete"
    if cells.status["diverged"][ranked[0]].any():
        return "diverged"
    if not standing:
        return "one_cell"
    if cells.seeds < MIN_SEEDS:
        return "too_few_seeds"
    return "winner" if set(standing) == {"worse"} else "no_clear_winner"
