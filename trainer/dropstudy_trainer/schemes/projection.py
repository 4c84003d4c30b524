"""Sections 3.1 and 5.1 of Konda et al."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field

from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.schemes.base import Scheme

if TYPE_CHECKING:
    from torch import Tensor

    from dropstudy_trainer.site import Chunk
    from dropstudy_trainer.spec import TrialSpec


class Projection(Scheme):
    """Trains without noise, on x and x* in turn. x* is an input whose activations imitate those of x under dropout."""

    steps: int = Field(default=20, ge=0, le=10_000)
    """Descent steps per example. With 0, x* is its starting point."""
    weights: tuple[Annotated[float, Field(ge=0)], ...] | None = None
    """The weight of each hidden layer in the descent's loss: by default 300 for the first, and 30 for each other."""
    start: Literal["masked", "clean"] = "masked"
    """Whether the descent starts from x under its input mask, or from x itself."""
    per_layer: bool = False
    """Find one x* for each hidden layer (equation 11), and train on them all."""

    inference: ClassVar[tuple[str, ...]] = ()

    def replaces_data(self, epoch: int) -> bool:
        return epoch % 2 == 1

    def on_data(self, chunk: Chunk) -> list[Tensor]:
        from dropstudy_trainer.descent import project

        depth = chunk.network.depth
        weights = self.weights or (300.0, *[30.0] * (depth - 1))
        goals = [(*[0.0] * n, weights[n]) for n in range(depth)] if self.per_layer else [weights]
        return project(chunk, goals, self.steps, from_clean=self.start == "clean")

    def check(self, spec: TrialSpec) -> None:
        super().check(spec)
        depth = len(spec.architecture.hidden)
        if not depth:
            raise SpecError("architecture.hidden", "projection needs a hidden layer", [])
        if self.weights is not None and (len(self.weights) != depth or not any(self.weights)):
            rule = f"must have one weight for each of the {depth} hidden layers, and not all 0"
            raise SpecError("scheme.weights", rule, list(self.weights))
        if spec.training.epochs < 2:
            raise SpecError("training.epochs", "projection first trains on x* in epoch 2", spec.training.epochs)
