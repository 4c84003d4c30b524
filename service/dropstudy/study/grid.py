"""A grid's axes. A range is only counted here, so the size of any grid is known before a value is made."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

from dropstudy.study.paths import FieldPath, Settings, parse_path, settings
from dropstudy_trainer.errors import SpecError, nearest

RANGE_KEYS = ("from", "to", "step")


@dataclass(frozen=True)
class Steps:
    """The numbers `(first + i * step) / denominator`, each rounded once, so that the third from 0 by 0.1 is 0.3."""

    first: int
    step: int
    denominator: int
    count: int

    def __iter__(self) -> Iterator[float]:
        numerators = range(self.first, self.first + self.count * self.step, self.step)
        return iter(numerators) if self.denominator == 1 else (number / self.denominator for number in numerators)


@dataclass(frozen=True)
class Axis:
    field: str
    """Where the definition has it."""
    paths: tuple[FieldPath, ...]
    values: Sequence[Any] | Steps

    @property
    def size(self) -> int:
        return self.values.count if isinstance(self.values, Steps) else len(self.values)

    @cached_property
    def points(self) -> list[Settings]:
        """What each value sets."""
        return [self._point(value) for value in self.values]

    @cached_property
    def touched(self) -> dict[FieldPath, None]:
        """The fields that any value sets, in order."""
        return dict.fromkeys(path for point in self.points for path in point)

    def _point(self, value: Any) -> Settings:
        parts = zip(self.paths, self._parts(value), strict=True)
        pairs = [pair for path, part in parts for pair in settings(path, part)]
        if len(point := dict(pairs)) < len(pairs):
            raise SpecError(self.field, "sets a field a second time", value)
        return point

    def _parts(self, value: Any) -> list[Any]:
        """Tied paths share a single value, or take one each from a list."""
        if len(self.paths) == 1 or not isinstance(value, list):
            return [value] * len(self.paths)
        if len(value) != len(self.paths):
            raise SpecError(self.field, f"a list must have one value for each of the {len(self.paths)} paths", value)
        return value


Grid = list[Axis]


def parse_grids(given: Any) -> list[Grid]:
    """The grids of a union. A study without one has a single grid, with no axes and one cell."""
    grids = given if isinstance(given, list) else [] if given is None else [given]
    for grid in grids:
        if not isinstance(grid, dict):
            raise SpecError("grid", "must map dotted paths to their values, or be a list of such mappings", grid)
    return [_grid(grid) for grid in grids or [{}]]


def size(grid: Grid) -> int:
    return math.prod(axis.size for axis in grid)


def check_overlap(grid: Grid) -> None:
    """No field may be set by two axes, as through `scheme` and `scheme.steps`."""
    owners: dict[FieldPath, Axis] = {}
    for axis in grid:
        for path in axis.touched:
            if (owner := owners.setdefault(path, axis)) is not axis:
                raise SpecError(axis.field, f"sets {path.column}, which {owner.field} sets too")


def _grid(given: dict[str, Any]) -> Grid:
    grid, seen = [], set()
    for key, values in given.items():
        field = f"grid.{key[:100]}"
        paths = tuple(parse_path(text.strip(), field) for text in key.split(","))
        for path in paths:
            if path in seen:
                raise SpecError(field, f"sets {path.column} a second time")
            seen.add(path)
        grid.append(Axis(field, paths, _values(values, field)))
    return grid


def _values(given: Any, field: str) -> Sequence[Any] | Steps:
    if isinstance(given, dict):
        return _steps(given, field)
    if not isinstance(given, list) or not given:
        raise SpecError(field, "must be a list of one or more values, or a range with from, to and step", given)
    return given


def _steps(given: dict[str, Any], field: str) -> Steps:
    for key, value in given.items():
        if key not in RANGE_KEYS:
            hint = "a grid's keys are dotted paths, and a range has only from, to and step"
            raise SpecError(f"{field}.{key}", f"unknown field; {nearest(key, RANGE_KEYS)} ({hint})", value)
    for key in RANGE_KEYS:
        if type(given.get(key)) not in (int, float):
            raise SpecError(f"{field}.{key}", "must be a number" if key in given else "is required", given.get(key))
    start, end, step = (Fraction(str(given[key])) for key in RANGE_KEYS)
    if not step or (end - start) / step < 0:
        raise SpecError(f"{field}.step", f"must lead from {given['from']} to {given['to']}", given["step"])
    if (end - start) % step:
        rule = f"must reach {given['to']} from {given['from']} in whole steps, since both ends are included"
        raise SpecError(f"{field}.step", rule, given["step"])
    denominator = math.lcm(start.denominator, step.denominator)
    return Steps(int(start * denominator), int(step * denominator), denominator, (end - start) // step + 1)
