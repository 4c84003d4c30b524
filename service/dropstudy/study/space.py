"""The `search` section of a definition: its options, and the dimensions of its space."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from typing import Annotated, Any, Literal, Self, TypeVar, get_args, get_origin

from pydantic import Field, SkipValidation, field_validator, model_validator

from dropstudy.study.grid import Axis
from dropstudy.study.limits import MAX_DIMENSIONS, MAX_GENERATION, MAX_GENERATIONS, MAX_POINTS
from dropstudy.study.paths import MODELS, FieldPath, Settings, parse_path
from dropstudy_trainer.errors import SpecError, nearest
from dropstudy_trainer.fields import Section
from dropstudy_trainer.objectives import OBJECTIVES
from dropstudy_trainer.schemes import registry
from dropstudy_trainer.spec import Seed

ERRORS = tuple(objective.validation for objective in OBJECTIVES.values())
_MOST_COMBINATIONS = 64
_Model = TypeVar("_Model", bound=Section)


class Interval(Section):
    """Numbers from `low` to `high`, both included. They are whole if the field takes whole numbers."""

    low: float
    high: float
    log: bool = False
    """Sample evenly in the logarithm."""
    step: float | None = Field(default=None, gt=0)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.high <= self.low:
            raise SpecError("high", f"must be above low ({self.low:g})", self.high)
        if self.log and self.low <= 0:
            raise SpecError("low", "must be above 0 on a log scale", self.low)
        if self.log and self.step:
            raise SpecError("step", "cannot be used with log", self.step)
        if self.step and (Fraction(str(self.high)) - Fraction(str(self.low))) % Fraction(str(self.step)):
            raise SpecError("step", f"must reach {self.high:g} from {self.low:g} in whole steps", self.step)
        return self


class Choices(Section):
    """Values with no order. A plain list means the same."""

    choices: SkipValidation[list[Any]]


class Pruner(Section):
    """Stops a trial whose validation curve lags behind those of the finished points of earlier generations."""

    name: Literal["median", "percentile", "none"] = "median"
    percentile: float | None = Field(default=None, gt=0, lt=100)
    """For `percentile`: a trial goes on if it is within this best share of them. By default 25."""
    reviews: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = Field(
        default=(0.2, 0.4, 0.6), min_length=1, max_length=100
    )
    """The shares of the epochs after which trials are judged."""

    @model_validator(mode="after")
    def _options_apply(self) -> Self:
        if self.percentile and self.name != "percentile":
            raise SpecError("percentile", "is an option of the pruner percentile only", self.percentile)
        if self.name == "none" and "reviews" in self.model_fields_set:
            raise SpecError("reviews", "needs a pruner", list(self.reviews))
        return self


class SearchOptions(Section):
    """An Optuna search. With a grid, each cell of the grid has a search of its own."""

    space: SkipValidation[dict[str, Interval | Choices | list[Any]]]
    """Maps a field's dotted path to an interval or a list. Paths joined by a comma move together."""
    trials: int = Field(default=40, ge=1, le=MAX_POINTS)
    """How many points each search tries. A point is trained under every seed."""
    sampler: Literal["tpe", "random", "qmc"] = "tpe"
    pruner: Pruner | None = None
    """By default `median`, or `none` if there are several objectives."""
    objectives: tuple[str, ...] = Field(default=("validation_error",), min_length=1, max_length=4)
    """`training.objective` on validation, which is minimised, and any of `sparsity` and `sparsity.N`."""
    generation: int = Field(default=8, ge=1, le=MAX_GENERATION)
    """How many points are asked for at a time."""
    seed: Seed = 0
    """The sampler's."""

    @field_validator("objectives", mode="before")
    @classmethod
    def _one_or_more(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @field_validator("pruner", mode="before")
    @classmethod
    def _null_means_none(cls, given: Any) -> Any:
        return "none" if given is None else given

    @field_validator("objectives")
    @classmethod
    def _error_first(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name.startswith("test_"):
                raise SpecError("", "nothing is ever chosen on the test split; use validation_error", name)
            if name not in ERRORS and not re.fullmatch(r"sparsity(\.[1-9][0-9]?)?", name):
                raise SpecError("", f"unknown objective; {nearest(name, [*ERRORS, 'sparsity', 'sparsity.1'])}", name)
        if sum(name in ERRORS for name in names) != 1 or len(set(names)) < len(names):
            raise SpecError("", f"must have one of {', '.join(ERRORS)}, and no name twice", list(names))
        return tuple(sorted(names, key=lambda name: name not in ERRORS))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.trials > MAX_GENERATIONS * self.generation:
            rule = f"must be large enough for {self.trials} points in {MAX_GENERATIONS} generations"
            raise SpecError("generation", rule, self.generation)
        if len(self.objectives) > 1 and self.pruner and self.pruner.name != "none":
            raise SpecError("pruner", "a search with several objectives cannot prune", self.pruner.name)
        return self

    @property
    def pruning(self) -> Pruner:
        """The pruner in force."""
        return self.pruner or Pruner(name="median" if len(self.objectives) == 1 else "none")


@dataclass(frozen=True)
class Dimension:
    """A sampler deals in coordinates: a number of the interval, or the index of a choice."""

    name: str
    axis: Axis
    """Of the choices, or of the interval's ends."""
    interval: Interval | None = None
    whole: bool = False

    def value(self, coordinate: float) -> Any:
        if not self.interval:
            return list(self.axis.values)[int(coordinate)]
        return int(coordinate) if self.whole else coordinate

    def rounded(self, coordinate: float) -> float:
        """To a thousandth of the interval or finer, so that a result can be read and typed again."""
        if not (interval := self.interval) or self.whole:
            return coordinate
        if interval.step:
            step, low = Fraction(str(interval.step)), Fraction(str(interval.low))
            return float(low + round((Fraction(coordinate) - low) / step) * step)
        span = min(interval.high - interval.low, coordinate if interval.log else math.inf)
        return min(max(round(coordinate, 3 - math.floor(math.log10(span))), interval.low), interval.high)


class Points(Axis):
    """An axis whose values each hold a value for every dimension."""

    @classmethod
    def of(cls, dimensions: Sequence[Dimension], values: Sequence[Sequence[Any]]) -> Self:
        axes = [dimension.axis for dimension in dimensions]
        paths = tuple(path for axis in axes for path in axis.paths)
        return cls("search.space", paths, [list(zip(axes, point, strict=True)) for point in values])

    def _point(self, value: Any) -> Settings:
        return {path: setting for axis, part in value for path, setting in axis._point(part).items()}


def parse_options(given: Any) -> SearchOptions:
    return _validate(SearchOptions, given, "search")


def parse_space(given: Any) -> list[Dimension]:
    if not isinstance(given, dict) or not 0 < len(given) <= MAX_DIMENSIONS:
        raise SpecError("search.space", f"must map from 1 to {MAX_DIMENSIONS} dotted paths to their values", given)
    return [_dimension(name, values) for name, values in given.items()]


def corners(dimensions: Sequence[Dimension]) -> Points:
    """Enough points to show every choice and both ends of every interval. The rules are checked on these."""
    lists = [list(dimension.axis.values) for dimension in dimensions]
    if math.prod(map(len, lists)) <= _MOST_COMBINATIONS:
        return Points.of(dimensions, list(product(*lists)))
    places = product(range(max(map(len, lists))), (0, 1))
    pairs = list(zip(dimensions, lists, strict=True))
    return Points.of(dimensions, [[v[end if d.interval else n % len(v)] for d, v in pairs] for n, end in places])


def _dimension(name: str, given: Any) -> Dimension:
    field = f"search.space.{name[:100]}"
    paths = tuple(parse_path(text.strip(), field) for text in name.split(","))
    if isinstance(given, dict) and "choices" not in given:
        return _numbers(name, field, paths, _validate(Interval, given, field))
    choices = _validate(Choices, given, field).choices if isinstance(given, dict) else given
    if not isinstance(choices, list) or not 0 < len(choices) <= MAX_POINTS:
        raise SpecError(field, f"must be an interval with low and high, or a list of 1 to {MAX_POINTS} values", given)
    return Dimension(name, Axis(field, paths, choices))


def _numbers(name: str, field: str, paths: tuple[FieldPath, ...], interval: Interval) -> Dimension:
    kinds = {_number_type(path) for path in paths}
    if None in kinds:
        rule = "takes a list of values, since it is not a single number"
        raise SpecError(field, f"{rule} (one layer's width is architecture.hidden.0)", interval.model_dump())
    whole, ends = int in kinds, [interval.low, interval.high]
    for key in ("low", "high", "step") if whole else ():
        if (number := getattr(interval, key)) and (number % 1 or abs(number) > 2**53):
            raise SpecError(f"{field}.{key}", "must be a whole number", number)
    return Dimension(name, Axis(field, paths, list(map(int, ends)) if whole else ends), interval, whole)


def _number_type(path: FieldPath) -> type | None:
    if path.section == "inference":
        return int if path.key else None
    models = registry().values() if path.section == "scheme" else filter(None, [MODELS.get(path.section)])
    fields = (model.__pydantic_fields__.get(path.key) for model in models)
    annotation: Any = next((field.annotation for field in fields if field), None)
    while get_args(annotation):
        if get_origin(annotation) is tuple and path.item is None:
            return None
        annotation = get_args(annotation)[0]
    return annotation if annotation in (int, float) else None


def _validate(model: type[_Model], given: Any, field: str) -> _Model:
    if not isinstance(given, dict):
        raise SpecError(field, f"must be a mapping of fields ({', '.join(model.__pydantic_fields__)})", given)
    return model.of(given, field)
