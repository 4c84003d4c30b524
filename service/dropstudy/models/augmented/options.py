"""What a user can ask of augmented examples."""

from typing import Annotated, Literal

from pydantic import Field

from dropstudy_trainer import data
from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.fields import Section
from dropstudy_trainer.schemes.projection import Projection
from dropstudy_trainer.spec import Levels, Seed, TrialSpec

Rate = Annotated[float, Field(ge=0, lt=1)]

MOST_VALUES = 1_000_000_000
PICTURE_ROWS = 24
MOST_PICTURES = 2000
_PAPERS_RATES = 0.2, 0.5


class Augmenting(Section):
    format: Literal["parquet", "npz", "png"] = "parquet"
    """`png` shows each x beside its x*."""
    copies: int = Field(default=1, ge=1, le=1000)
    """How many x* to make of each example, each under masks of its own."""
    originals: bool = False
    """Also write x, as copy 0."""
    rows: int | None = Field(default=None, ge=1)
    """Use only this many of the first rows of the training split."""
    steps: int | None = Field(default=None, ge=0, le=10_000)
    """Of the descent. By default 20, or those of a trial that used projection."""
    input: Rate | None = None
    """The share of inputs dropped. By default the trial's, or 0.2 if it dropped nothing."""
    hidden: Rate | None = None
    """The share of hidden units dropped. By default the trial's, or 0.5 if it dropped nothing."""
    seed: Seed = 0
    """Of the masks."""

    def rows_of(self, spec: TrialSpec) -> int:
        train = data.shape(spec.dataset).train
        return min(train, self.rows or (PICTURE_ROWS if self.format == "png" else train))

    def projecting(self, spec: TrialSpec) -> TrialSpec:
        """The trial, with the projection that is asked for as its scheme. Raises `SpecError`."""
        if not (depth := len(spec.architecture.hidden)):
            raise SpecError("trial", "has no hidden layer, and so no activations for x* to imitate")
        self._check_size(spec)
        own = spec.scheme.levels_are_rates and any(spec.levels)
        first, *layers = spec.levels if own else (_PAPERS_RATES[0], *[_PAPERS_RATES[1]] * depth)
        layers = layers if self.hidden is None else [self.hidden] * depth
        noise = Levels(input=first if self.input is None else self.input, layers=tuple(layers))
        if not noise.input and not any(layers):
            raise SpecError("hidden", "or input must be above 0, since x* is otherwise x itself", self.hidden)
        scheme = spec.scheme if isinstance(spec.scheme, Projection) else Projection(name="projection")
        scheme = scheme.model_copy(
            update={"steps": scheme.steps if self.steps is None else self.steps, "per_layer": False}
        )
        return spec.model_copy(update={"scheme": scheme, "noise": noise, "seed": self.seed})

    def _check_size(self, spec: TrialSpec) -> None:
        examples = self.rows_of(spec) * (self.copies + 1)
        if self.format == "png" and not data.image(spec.dataset):
            raise SpecError("format", f"needs images, and the rows of {spec.dataset.name} are none", self.format)
        if self.format == "png" and examples > MOST_PICTURES:
            raise SpecError(
                "rows", f"times copies, with x itself, must be at most {MOST_PICTURES:,} pictures", examples
            )
        if (values := examples * data.shape(spec.dataset.model_copy(update={"pca": None})).features) > MOST_VALUES:
            raise SpecError("copies", f"would give {values:,} values, and the limit is {MOST_VALUES:,}", self.copies)
