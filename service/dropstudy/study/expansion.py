"""Checks a definition and expands it into cells and seeds."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from pydantic import TypeAdapter, ValidationError

from dropstudy.study.axes import varying_columns
from dropstudy.study.cells import Cells, Common
from dropstudy.study.definition import SeedCount, StudyDefinition
from dropstudy.study.grid import Grid, check_overlap, parse_grids, size
from dropstudy.study.limits import MAX_POINTS, MAX_SEARCHES, MAX_TRIALS
from dropstudy.study.paths import SECTIONS, FieldPath, Settings, settings
from dropstudy.study.plain import plain
from dropstudy.study.scale import Scale
from dropstudy.study.searches import Search, searches_of
from dropstudy.study.sections import Sources
from dropstudy.study.space import Dimension, SearchOptions, corners, parse_options, parse_space
from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.spec import Seed, TrialSpec

_COUNT, _SEEDS = TypeAdapter[int](SeedCount), TypeAdapter(list[Seed])

_OBJECTIVE = FieldPath("training", "objective")

Ignored = dict[tuple[str, str], SpecError]


@dataclass(frozen=True)
class Study:
    """A valid definition. Its trials are every cell under every seed."""

    name: str
    definition: dict[str, Any]
    """As given."""
    cells: list[TrialSpec]
    """Distinct and resolved, with seed 0, in the grid's order. For a search, only the corners of its space."""
    seeds: list[int]
    axes: list[str]
    """The result columns that tell the cells apart, in the grid's order."""
    searches: list[Search] = field(default_factory=list)
    """If there are any, they choose the cells to train."""

    @property
    def uploads(self) -> dict[str, str]:
        """The content of each uploaded data set that the study uses."""
        return {cell.dataset.name: cell.dataset.content for cell in self.cells if cell.dataset.content}


def expand(definition: Mapping[str, Any], uploads: Mapping[str, str] | None = None) -> Study:
    """Applies every rule and limit. `uploads` gives each uploaded name's content. Raises `SpecError`."""
    given = plain(definition)
    fields = StudyDefinition.of(given)
    seeds, grids = seeds_of(given), parse_grids(fields.grid)
    _check_count(sum(map(size, grids)), len(seeds))
    for grid in grids:
        check_overlap(grid)
    options = None if fields.search is None else parse_options(fields.search)
    if options:
        dimensions = parse_space(options.space)
        grids = _with_corners(grids, options, dimensions, len(seeds))
    shared = dict(pair for section in SECTIONS for pair in settings(FieldPath(section), given.get(section)))
    axes = [axis for grid in grids for axis in grid]
    options = _with_objective(options, shared, axes)
    has_level = _has_level([shared, *(point for axis in axes for point in axis.points)])
    sources = Sources({} if uploads is None else uploads, fields.folds)
    common = Common(shared, "dropout" if has_level else "none", fields.scale or Scale(), sources)
    cells = _cells(common, grids)
    if not has_level and (noisy := next((cell for cell in cells if cell.scheme.name != "none"), None)):
        rule = f"{noisy.scheme.name} needs a level: give noise.input, noise.hidden or noise.layers, here or in the grid"
        raise SpecError("noise", rule, given.get("noise"))
    touched = dict.fromkeys(path for axis in axes for path in axis.touched)
    searches = searches_of(options, dimensions, common, grids) if options else []
    return Study(fields.name or "study", given, cells, seeds, varying_columns(cells, touched), searches)


def _with_corners(grids: list[Grid], options: SearchOptions, dimensions: list[Dimension], seeds: int) -> list[Grid]:
    """With the space's corners as one more axis, a search passes through every check that a grid does."""
    if (searches := sum(map(size, grids))) > MAX_SEARCHES:
        raise SpecError("grid", f"may have at most {MAX_SEARCHES} cells beside a search, since each has one", searches)
    if searches * options.trials > MAX_POINTS:
        rule = f"times the grid's {searches} cells must be at most {MAX_POINTS:,}"
        raise SpecError("search.trials", rule, options.trials)
    for grid in grids:
        check_overlap([*grid, *(dimension.axis for dimension in dimensions)])
    _check_count(searches * options.trials, seeds)
    axis = corners(dimensions)
    return [[*grid, axis] for grid in grids]


def _with_objective(options: SearchOptions | None, shared: Settings, axes: Grid) -> SearchOptions | None:
    """A study has one objective, which `training.objective` or its search may name. Adds it to the other."""
    for axis in axes:
        if _OBJECTIVE in axis.touched:
            raise SpecError(axis.field, "cannot vary training.objective, since cells are compared by it")
    if not options:
        return None
    if "objectives" not in options.model_fields_set:
        return options.model_copy(update={"objectives": (f"validation_{shared.get(_OBJECTIVE, 'error')}",)})
    own = options.objectives[0].removeprefix("validation_")
    if shared.setdefault(_OBJECTIVE, own) != own:
        raise SpecError("search.objectives", f"must agree with training.objective ({shared[_OBJECTIVE]})", own)
    return options


def seeds_of(definition: Mapping[str, Any]) -> list[int]:
    """Those of each cell's trials. Under k folds, the study's seed s stands for the seeds from s × k, one per fold."""
    seeds, folds = _parse_seeds(definition.get("seeds")), int(float(definition.get("folds") or 1))
    _check_count(folds, len(seeds))
    if (max(seeds) + 1) * folds > 2**53:
        raise SpecError("seeds", "times folds must be below 2⁵³", max(seeds))
    return [seed * folds + fold for seed in seeds for fold in range(folds)]


def _parse_seeds(given: Any) -> list[int]:
    if given is None:
        return [0]
    with suppress(ValidationError):
        return list(range(_COUNT.validate_python(given)))
    if not isinstance(given, list) or not given:
        raise SpecError("seeds", f"must be a count from 1 to {MAX_TRIALS:,}, or a list of seeds", given)
    try:
        seeds = _SEEDS.validate_python(given)
    except ValidationError as error:
        first = SpecError.from_validation(error)
        raise SpecError("seeds", first.rule, first.value) from None
    seed, times = Counter(seeds).most_common(1)[0]
    if times > 1:
        raise SpecError("seeds", "must name each seed once", seed)
    return seeds


def _check_count(cells: int, seeds: int) -> None:
    if (trials := cells * seeds) > MAX_TRIALS:
        rule = f"a study may have at most {MAX_TRIALS:,} trials (cells × seeds)"
        raise SpecError("grid", rule, trials if trials < 2**53 else f"{Decimal(trials):.1e}")


def _has_level(everywhere: Iterable[Settings]) -> bool:
    return any(path.section == "noise" and value is not None for given in everywhere for path, value in given.items())


def _cells(common: Common, grids: list[Grid]) -> list[TrialSpec]:
    """Refuses a setting that no cell it is given to can use."""
    first = Cells(common, grids[0])
    parts = [first, *map(first.of, grids[1:])]
    for part in parts:
        part.probe()
    cells: dict[TrialSpec, None] = {}
    everywhere: Ignored | None = None
    for part in parts:
        here, somewhere, distinct = None, Ignored(), dict[TrialSpec, None]()
        for spec, ignored in part:
            distinct[spec] = None
            found = {(error.field, error.rule): error for error in ignored}
            here, somewhere = _common(here, found), found | somewhere
        _check_own_settings(part.grid, list(distinct), somewhere, here or {})
        everywhere = _common(everywhere, here or {})
        cells |= distinct
    for error in (everywhere or {}).values():
        raise error
    return list(cells)


def _common(so_far: Ignored | None, found: Ignored) -> Ignored:
    return found if so_far is None else {key: error for key, error in so_far.items() if key in found}


def _check_own_settings(grid: Grid, cells: list[TrialSpec], somewhere: Ignored, everywhere: Ignored) -> None:
    """A grid's own axis must take effect in that grid."""
    own = {path.column for axis in grid for path in axis.touched}
    for key, error in somewhere.items():
        # A neutral value is never reported as ignored, so an axis such as [0, 0.5] shows only by changing nothing.
        if error.field in own and (key in everywhere or _constant(cells, error.field)):
            raise error


def _constant(cells: list[TrialSpec], column: str) -> bool:
    first = cells[0].columns().get(column)
    return all(cell.columns().get(column) == first for cell in cells)
