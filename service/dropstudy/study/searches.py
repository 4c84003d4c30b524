"""A study's searches, one for each distinct cell of its grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from dropstudy.study.axes import varying_columns
from dropstudy.study.cells import Cells, Common
from dropstudy.study.grid import Grid
from dropstudy.study.space import Dimension, Points, SearchOptions
from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.spec import TrialSpec

_Base = tuple[Common, Grid, Sequence[int]]
"""With a place in the grid."""


@dataclass(frozen=True)
class Search:
    options: SearchOptions
    dimensions: list[Dimension]
    cell: dict[str, Any]
    """The columns of the grid that tell this search from the study's others."""
    epochs: int
    """The most that any of its points trains for."""
    _base: _Base

    def resolve(self, coordinates: Sequence[float]) -> TrialSpec:
        """The cell at a point. Raises `SpecError`, since a space with valid corners may have gaps."""
        common, grid, place = self._base
        values = [dimension.value(at) for dimension, at in zip(self.dimensions, coordinates, strict=True)]
        return Cells(common, [*grid, Points.of(self.dimensions, [values])]).resolve([*place, 0]).spec


def searches_of(options: SearchOptions, dimensions: list[Dimension], common: Common, grids: list[Grid]) -> list[Search]:
    """The last axis of each grid holds the corners of the space. Cells whose corners are all equal count once."""
    bases: dict[tuple[TrialSpec, ...], _Base] = {}
    for grid in grids:
        cells = Cells(common, grid)
        for place in product(*(range(axis.size) for axis in grid[:-1])):
            corners = tuple(cells.resolve([*place, corner]).spec for corner in range(grid[-1].size))
            _check_objectives(options, corners)
            bases.setdefault(corners, (common, grid[:-1], place))
    touched = dict.fromkeys(path for grid in grids for axis in grid[:-1] for path in axis.touched)
    axes = varying_columns([corners[0] for corners in bases], touched)
    return [
        Search(
            options,
            dimensions,
            {axis: corners[0].columns().get(axis) for axis in axes},
            max(corner.training.epochs for corner in corners),
            base,
        )
        for corners, base in bases.items()
    ]


def _check_objectives(options: SearchOptions, corners: Sequence[TrialSpec]) -> None:
    for name, corner in product(options.objectives[1:], corners):
        layer = int(name.partition(".")[2] or 1)
        if len(corner.architecture.hidden) < layer:
            raise SpecError("search.objectives", f"needs {layer} or more hidden layers at every point", name)
