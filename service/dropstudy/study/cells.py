"""Resolves the cells of one grid."""

from collections.abc import Iterator, Sequence
from copy import copy
from itertools import product
from typing import Any, NamedTuple, Self

from dropstudy.study.grid import Grid, size
from dropstudy.study.limits import MAX_TRIAL_BYTES
from dropstudy.study.paths import SECTIONS, FieldPath, Settings
from dropstudy.study.scale import Scale
from dropstudy.study.sections import Built, Sources, build
from dropstudy_trainer import data, sizing
from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.resolve import Resolved, resolve
from dropstudy_trainer.spec import TrialSpec

Place = Sequence[int]
"""A cell's index on each axis."""

SCHEME_NAME = FieldPath("scheme", "name")


class Common(NamedTuple):
    """What a definition says outside its grid."""

    settings: Settings
    default_scheme: str
    scale: Scale
    sources: Sources


class Cells:
    """Cells share most of their sections, so each distinct section is built and checked only once."""

    def __init__(self, common: Common, grid: Grid) -> None:
        self.scale, self.sources = common.scale, common.sources
        self.shared: dict[str, Settings] = {name: {} for name in SECTIONS}
        for path, value in ({SCHEME_NAME: common.default_scheme} | common.settings).items():
            self.shared[path.section][path] = value
        self.unvaried: dict[str, Built] = {}
        self.sized: set[tuple[Any, ...]] = set()
        self._lay_out(grid)

    def of(self, grid: Grid) -> Self:
        """The cells of another grid of the same study."""
        other = copy(self)
        other._lay_out(grid)
        return other

    def _lay_out(self, grid: Grid) -> None:
        self.grid = grid
        self.axes: dict[str, list[int]] = {}
        for number, axis in enumerate(grid):
            for name in dict.fromkeys(path.section for path in axis.paths):
                self.axes.setdefault(name, []).append(number)
        fixed = [name for name in SECTIONS if name not in self.axes]
        self.unvaried |= {name: self._scaled(name, {}) for name in fixed if name not in self.unvaried}
        self.fixed = {name: self.unvaried[name].value for name in fixed}
        self.always_ignored = [error for name in fixed for error in self.unvaried[name].ignored]
        self.built: dict[tuple[Any, ...], Built] = {}

    def __iter__(self) -> Iterator[Resolved]:
        """Every cell, with the last axis varying fastest."""
        return map(self.resolve, product(*(range(axis.size) for axis in self.grid)))

    def probe(self) -> None:
        """Tries the far corner, and each axis alone. Most faults of a large grid show there, and so at once."""
        self.resolve([axis.size - 1 for axis in self.grid])
        for number, axis in enumerate(self.grid):
            if axis.size * 10 <= size(self.grid):
                for index in range(axis.size):
                    self.resolve([index if other == number else 0 for other in range(len(self.grid))])

    def resolve(self, place: Place) -> Resolved:
        given, ignored = self.fixed.copy(), self.always_ignored.copy()
        for name, numbers in self.axes.items():
            key = (name, *[place[number] for number in numbers])
            built = self.built.get(key) or self.built.setdefault(key, self._build(name, place))
            given[name] = built.value
            ignored += built.ignored
        spec, unused = resolve(given)
        if (key := (spec.dataset, spec.architecture, spec.training.batch_size)) not in self.sized:
            check_size(spec)
            self.sized.add(key)
        return Resolved(spec, ignored + unused)

    def _build(self, section: str, place: Place) -> Built:
        points = (self.grid[number].points[place[number]] for number in self.axes[section])
        own = {path: value for point in points for path, value in point.items() if path.section == section}
        return self._scaled(section, own)

    def _scaled(self, section: str, own: Settings) -> Built:
        value, ignored = build(section, self.shared[section], own, self.sources)
        return Built(self.scale.applied(value), ignored)


def check_size(spec: TrialSpec) -> None:
    """The rules that need the sizes of the data."""
    shape = data.shape(spec.dataset)
    if spec.architecture.batch_norm and shape.train < 2:
        raise SpecError("dataset.train_size", "batch normalisation needs at least 2", shape.train)
    if (needed := sizing.memory_bytes(spec, shape)) > MAX_TRIAL_BYTES:
        rule = (
            f"a trial would need {needed / 2**30:,.1f} GiB of memory, and the limit is {MAX_TRIAL_BYTES // 2**30} GiB"
        )
        unbatched = spec.model_copy(update={"training": spec.training.model_copy(update={"batch_size": 1})})
        if sizing.memory_bytes(unbatched, shape) <= MAX_TRIAL_BYTES:
            raise SpecError("training.batch_size", rule, spec.training.batch_size)
        raise SpecError("architecture.hidden", rule, list(spec.architecture.hidden))
