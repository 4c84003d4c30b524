"""The frozen description of one trial. Imports no torch."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SerializeAsAny, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from dropstudy_trainer.errors import SpecError, nearest
from dropstudy_trainer.fields import Section
from dropstudy_trainer.objectives import ObjectiveName
from dropstudy_trainer.schemes import Scheme, registry

Level = Annotated[float, Field(ge=0, le=1e6)]
Seed = Annotated[int, Field(ge=0, lt=2**53)]  # JSON readers round larger integers.
ActivationName = Literal["relu", "rectified_tanh", "tanh", "sigmoid"]
Precision = Literal["float32", "tf32", "bfloat16"]

ACTIVATION_MODULES = {"relu": ["ReLU"], "rectified_tanh": ["Tanh", "ReLU"], "tanh": ["Tanh"], "sigmoid": ["Sigmoid"]}
"""Each activation in the terms of `torch.nn`."""
DEFAULT_LEARNING_RATE = {"sgd": 0.03, "adam": 0.001}
DEFAULT_SAMPLES = {"sampling": 1000, "monte_carlo": 30}


class DatasetSpec(Section):
    """A data set, and how it is prepared."""

    name: str = Field(max_length=100)
    train_size: int | None = Field(default=None, ge=1)
    """Keep only this many of the first rows of the training split."""
    pca: int | None = Field(default=None, ge=1)
    """Project onto this many principal components of the training split, without whitening."""
    arc_length: int | None = Field(default=None, ge=1)
    """For `arcs`: how many neighbouring points share a class."""

    # A study fills these in.
    content: SkipJsonSchema[str | None] = None
    """The hash of an uploaded table, which outlasts a change of what its name stands for."""
    folds: SkipJsonSchema[int | None] = None
    fold: SkipJsonSchema[int | None] = None
    """Which of `folds` parts of the training and validation rows is the validation split."""

    @classmethod
    def of_row(cls, row: Mapping[str, Any]) -> Self:
        return cls(name=row["dataset"], **{key: row.get(f"dataset.{key}") for key in cls.model_fields if key != "name"})


class Architecture(Section):
    """A multi-layer perceptron."""

    hidden: tuple[Annotated[int, Field(ge=1, le=65_536)], ...] = Field(max_length=64)
    """The width of each hidden layer."""
    activation: ActivationName = "relu"
    batch_norm: bool = False
    """Normalise each hidden pre-activation over the batch."""
    init: Literal["torch", "he", "glorot"] = "torch"
    """How the weights start; `torch` is as in `torch.nn.Linear`."""

    @property
    def rectified(self) -> bool:
        """Whether a unit that is off gives exactly 0."""
        return self.activation in ("relu", "rectified_tanh")


class Levels(Section):
    """How much noise. A rate is always the share dropped."""

    input: Level = 0.0
    hidden: Level | None = None
    """One level for every hidden layer."""
    layers: tuple[Level, ...] | None = Field(default=None, max_length=64)
    """One level for each hidden layer, in place of `hidden`."""

    def given(self) -> Iterator[tuple[str, float]]:
        """Each level with its dotted path."""
        yield "noise.input", self.input
        if self.hidden is not None:
            yield "noise.hidden", self.hidden
        for index, level in enumerate(self.layers or ()):
            yield f"noise.layers.{index}", level


class Training(Section):
    """The optimiser, its schedule and the protocol."""

    epochs: int = Field(default=100, ge=1, le=100_000)
    batch_size: int = Field(default=100, ge=1, le=1_000_000)
    optimizer: Literal["sgd", "adam"] = "sgd"
    learning_rate: float = Field(default=DEFAULT_LEARNING_RATE["sgd"], gt=0)
    """By default 0.03 for SGD, and 0.001 for Adam."""
    momentum: float = Field(default=0.9, ge=0, lt=1)
    """SGD's momentum, or Adam's first beta."""
    schedule: Literal["constant", "linear", "cosine"] = "linear"
    decay_start: float = Field(default=0.5, ge=0, lt=1)
    """The share of training that passes before the learning rate starts falling to 0."""
    weight_decay: float = Field(default=0.0, ge=0)
    """Adds this multiple of every parameter to its gradient, as `torch.optim` does."""
    max_norm: float | None = Field(default=None, gt=0)
    """After each step, the weights into any unit are scaled down to at most this length."""
    refit_epochs: int = Field(default=0, ge=0, le=100_000)
    """Further epochs from the best state, on the training and validation splits together."""
    refit_learning_rate: float | None = Field(default=None, gt=0)
    """The refit starts at this rate and follows the schedule anew. By default it holds the best epoch's rate."""
    average_last: int | None = Field(default=None, ge=1)
    """How many of the last refit epochs `test_error.refit` averages: by default half, or 1 on a schedule."""
    precision: Precision = "float32"
    """The precision of the factors in matrix products. Sums and weights are always float32."""
    objective: ObjectiveName = "error"
    """What chooses the best epoch and the best cell, on the validation split."""

    @model_validator(mode="before")
    @classmethod
    def _learning_rate_of_optimizer(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("optimizer") == "adam":
            return {"learning_rate": DEFAULT_LEARNING_RATE["adam"]} | given
        return given


class Inference(Section):
    """A further way to score the trained network."""

    name: Literal["binary", "sampling", "monte_carlo"]
    samples: int | None = Field(default=None, ge=1, le=100_000)
    """Draws per unit for `sampling` (1,000), or noisy passes for `monte_carlo` (30)."""


class TrialSpec(Section):
    """Everything that decides one trial's result. Build it with `resolve`, which makes equal trials equal."""

    dataset: DatasetSpec
    architecture: Architecture
    scheme: SerializeAsAny[Scheme] = Field(default="none", validate_default=True)
    noise: Levels = Levels()
    training: Training = Training()
    inference: tuple[Inference, ...] = Field(default=(), max_length=3)
    measures: tuple[Literal["responses"], ...] = Field(default=(), max_length=1)
    """Further measures. `responses` is the comparison in Figure 4 of Konda et al."""
    seed: Seed = 0

    @field_validator("scheme", mode="before")
    @classmethod
    def _registered_scheme(cls, given: Any) -> Any:
        if isinstance(given, Scheme):
            return given
        name = given.get("name") if isinstance(given, dict) else given
        if not isinstance(name, str) or name not in registry():
            raise SpecError("", f"unknown scheme; {nearest(name, registry())}", name)
        return registry()[name].model_validate(given)

    @property
    def levels(self) -> tuple[float, ...]:
        """The level of the data, then that of each hidden layer."""
        return (self.noise.input, *(self.noise.layers or ()))

    def with_seed(self, seed: int) -> Self:
        """Under cross-validation, successive seeds take successive folds."""
        folds = self.dataset.folds
        dataset = self.dataset.model_copy(update={"fold": seed % folds}) if folds else self.dataset
        return self.model_copy(update={"seed": seed, "dataset": dataset})

    def columns(self) -> dict[str, Any]:
        """The trial's definition as the flat columns of a result row."""
        return {path: inner for name, value in vars(self).items() for path, inner in columns_of(name, value).items()}


def columns_of(name: str, value: Any) -> dict[str, Any]:
    """The columns of one of a trial's fields. Each is `name`, or begins with `name` and a dot."""
    if isinstance(value, Section):
        return {name if key == "name" else f"{name}.{key}": v for key, v in value.model_dump(mode="json").items()}
    if name == "inference":
        samples = {f"inference.{mode.name}.samples": mode.samples for mode in value if mode.samples}
        return {name: [mode.name for mode in value], **samples}
    return {name: list(value) if isinstance(value, tuple) else value}
