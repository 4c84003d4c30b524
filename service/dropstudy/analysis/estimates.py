"""Intervals and tests. An array has one row for each cell and one column for each seed."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special  # `scipy.stats` gives the same figures, and takes a second longer to import.

Floats = NDArray[np.float64]

ALPHA = 0.05
_ROUNDING = 1e-12
"""Errors are counts divided by the size of a split, so differences that are this close are the same count."""


class Interval(NamedTuple):
    mean: Floats
    low: Floats
    high: Floats


def t_interval(values: Floats, counted: NDArray[np.bool_] | None = None) -> Interval:
    """The mean of each row's `counted` values, with its 95% interval. NaN where it is undefined, or a value is."""
    mean, error, seeds = _moments(values, counted)
    half = special.stdtrit(seeds - 1, 1 - ALPHA / 2) * error
    return Interval(mean, mean - half, mean + half)


def paired_p(differences: Floats) -> Floats:
    """Two-sided p-values of the paired t test.

    Where every seed gives the same difference, that test would claim certainty. Errors are whole counts, so this
    happens by chance; the exact sign test takes its place.
    """
    mean, error, seeds = _moments(differences, None)
    constant = np.ptp(differences, axis=1) < _ROUNDING
    by_t = 2 * special.stdtr(seeds - 1, -np.abs(mean) / np.where(constant, 1, error))
    by_sign = np.where(np.abs(mean) < _ROUNDING, 1, 2.0 ** (1 - seeds))
    return np.where(constant, by_sign, by_t)


def holm(p_values: Floats, family: int) -> Floats:
    """Holm's correction, for these among `family` hypotheses. Those not given count as having a p-value of 1."""
    order = np.argsort(p_values)
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * (family - np.arange(len(order))))
    return np.minimum(adjusted, 1)


def wilson_interval(share: Floats, size: Floats) -> tuple[Floats, Floats]:
    """The 95% interval of a share that was counted on `size` examples."""
    pull = special.ndtri(1 - ALPHA / 2) ** 2 / size
    centre, half = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return np.maximum((centre - half) / (1 + pull), 0), np.minimum((centre + half) / (1 + pull), 1)


def normal_interval(mean: Floats, standard_error: Floats, most: float) -> tuple[Floats, Floats]:
    """The 95% interval of a score that lies between 0 and `most`."""
    half = special.ndtri(1 - ALPHA / 2) * standard_error
    return np.maximum(mean - half, 0), np.minimum(mean + half, most)


def _moments(values: Floats, counted: NDArray[np.bool_] | None) -> tuple[Floats, Floats, Floats]:
    """The mean, its standard error and the number of values."""
    counted = np.ones(values.shape, bool) if counted is None else counted
    seeds = counted.sum(axis=1).astype(float)
    with np.errstate(all="ignore"):
        mean = np.sum(values, axis=1, where=counted) / seeds
        squares = np.sum((values - mean[:, None]) ** 2, axis=1, where=counted)
        return mean, np.sqrt(squares / (seeds - 1) / seeds), seeds
