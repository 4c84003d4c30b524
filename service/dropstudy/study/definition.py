"""The fields of a study's definition, and their JSON schema."""

import unicodedata
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import ConfigDict, Field, SkipValidation, create_model, field_validator

from dropstudy.study.limits import MAX_FOLDS, MAX_NAME_LENGTH, MAX_TRIALS
from dropstudy.study.scale import Scale, Share
from dropstudy.study.space import SearchOptions
from dropstudy_trainer.data import SOURCES
from dropstudy_trainer.fields import Section
from dropstudy_trainer.schemes import registry
from dropstudy_trainer.spec import Architecture, DatasetSpec, Inference, Levels, Seed, Training

EXAMPLES: dict[str, dict[str, Any]] = {
    "noise-grid": {
        "name": "noise-grid",
        "dataset": "digits",
        "architecture": {"hidden": [128, 64], "activation": "relu"},
        "scheme": "dropout",
        "noise": {"hidden": 0.3},
        "training": {"epochs": 40, "batch_size": 32, "learning_rate": 0.03, "momentum": 0.9},
        "grid": {"noise.input": [0, 0.1, 0.2]},
        "seeds": 3,
    },
    "one-trial": {
        "name": "one-trial",
        "dataset": "digits",
        "architecture": {"hidden": [64]},
        "noise": {"input": 0.1, "hidden": 0.2},
        "training": {"epochs": 40, "batch_size": 32},
    },
    "schemes": {
        "name": "schemes",
        "dataset": "digits",
        "architecture": {"hidden": [64, 64]},
        "training": {"epochs": 40, "batch_size": 32},
        "grid": {
            "scheme": ["none", "dropout", "dropconnect", "gaussian"],
            "noise.input,noise.hidden": {"from": 0.1, "to": 0.3, "step": 0.1},
        },
        "seeds": 2,
    },
}


class Range(Section):
    """Evenly spaced values, counted in decimal, with both ends included."""

    start: float = Field(alias="from")
    to: float
    step: float


def _any_scheme() -> Any:
    """A registered scheme's name, or that name with the scheme's options."""
    literal: Any = Literal
    forms = [
        create_model(f"Scheme_{name}", __base__=scheme, __doc__=scheme.__doc__, name=(literal[name], ...))
        for name, scheme in registry().items()
    ]
    return reduce(or_, forms, literal[tuple(registry())])


if TYPE_CHECKING:
    AnyScheme = Any
else:
    AnyScheme = _any_scheme()

SeedCount = Annotated[int, Field(ge=1, le=MAX_TRIALS)]
Grid = dict[str, list[Any] | Range]


class StudyDefinition(Section):
    """A study: the fields that its trials share, a grid of the fields that vary, and the seeds of each cell."""

    # A trial's fields are only described here. They are checked cell by cell, since the grid may complete them.
    model_config = ConfigDict(coerce_numbers_to_str=True, json_schema_extra={"examples": [EXAMPLES["noise-grid"]]})

    name: str | None = Field(default=None, max_length=MAX_NAME_LENGTH)
    """A label. It need not be unique, and has no effect on any trial."""
    dataset: SkipValidation[str | DatasetSpec | None] = Field(default=None, examples=list(SOURCES))
    """Required, here or in the grid."""
    architecture: SkipValidation[Architecture | None] = None
    """Required, here or in the grid."""
    scheme: SkipValidation[AnyScheme | None] = None
    """By default `dropout` if any noise level is given, and otherwise `none`."""
    noise: SkipValidation[Levels | None] = None
    training: SkipValidation[Training | None] = None
    inference: SkipValidation[list[Literal["binary", "sampling", "monte_carlo"] | Inference] | None] = None
    """Further ways to score each trained network."""
    measures: SkipValidation[list[Literal["responses"]] | None] = None
    """Further measures of each trained network."""
    grid: SkipValidation[Grid | list[Grid] | None] = None
    """Maps a field's dotted path to its values. Paths joined by a comma move together. A list of grids is a union."""
    search: SkipValidation[SearchOptions | None] = None
    """Fields whose values Optuna chooses."""
    seeds: SkipValidation[SeedCount | list[Seed] | None] = 1
    """A count, meaning the seeds from 0 up, or a list of seeds."""
    folds: int | None = Field(default=None, ge=2, le=MAX_FOLDS)
    """Cross-validates: each seed is trained once for each of this many parts of the rows outside the test split."""
    scale: Scale | None = None
    """Shrinks every trial: a share of the epochs, the widths and the training rows, or one number for all three."""

    @field_validator("scale", mode="before", json_schema_input_type=Scale | Share | None)
    @classmethod
    def _number_or_shares(cls, given: Any) -> Any:
        return dict.fromkeys(Scale.model_fields, given) if type(given) in (int, float) else given

    @field_validator("name")
    @classmethod
    def _one_line(cls, name: str | None) -> str | None:
        if any(unicodedata.category(character) == "Cc" for character in name or ""):
            raise ValueError("must be one line, without control characters")
        return name
