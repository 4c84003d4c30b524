"""The interface of a noise scheme.

A scheme describes its noise and never applies it. The network then knows which zeros the kernels may skip, and
derives the gradient itself. Nothing here imports torch, so a definition is checked without it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.fields import Section

if TYPE_CHECKING:
    from torch import Tensor

    from dropstudy_trainer.site import Chunk, Site
    from dropstudy_trainer.spec import TrialSpec


@dataclass(slots=True)
class Noise:
    """Turns values `v` into `v · mask / (1 - drop) · gain + offset`. Any part may be left out.

    `drop` is the share of values set to zero: one rate per trial, shaped (trials, 1, 1), or one per example, shaped
    (trials, examples, 1). `gain` and `offset` broadcast against (trials, examples, units).
    """

    drop: Tensor | None = None
    gain: Tensor | None = None
    offset: Tensor | None = None


@dataclass(slots=True)
class DropWeights:
    """Sets the share `rate` of a layer's weights to zero, and scales the others by `1 / (1 - rate)`."""

    rate: Tensor
    per_example: bool = True
    bias: bool = False


@dataclass(slots=True)
class JitterWeights:
    """Multiplies each weight by a Gaussian of mean 1 and deviation `std`, afresh for each example."""

    std: Tensor


class Scheme(Section):
    """A kind of noise. Its fields are its options, and it overrides the hooks that it needs.

    Hooks run at every training step for a whole stack of trials. They must draw from the site alone, and must not
    branch on the values in a tensor, since a GPU records them once and replays them.
    """

    name: str

    numerics: ClassVar[int] = 1
    """Raise this when the scheme's results change, so that stored trials are trained again."""
    neutral: ClassVar[Mapping[str, Any]] = {}
    """For each option added after a release, the value that behaves as before and so keeps old trial ids."""
    levels_are_rates: ClassVar[bool] = True
    """Rates lie in [0, 1). Other levels are deviations, and have no upper bound."""
    inference: ClassVar[tuple[str, ...]] = ("monte_carlo",)
    """The noisy inference modes that have a meaning for this scheme."""

    def on_input(self, site: Site) -> Noise | None:
        """Noise on what enters a layer: the data at the first layer, and activations at the others."""
        return None

    def on_weights(self, site: Site) -> DropWeights | JitterWeights | None:
        """Noise on a layer's weights."""
        return None

    def on_preactivation(self, site: Site) -> Noise | None:
        """Noise on a layer's output, after any batch normalisation and before the activation."""
        return None

    def replaces_data(self, epoch: int) -> bool:
        """Whether this epoch, counted from 0, trains on what `on_data` returns."""
        return False

    def on_data(self, chunk: Chunk) -> list[Tensor]:
        """One or more stand-ins for a chunk of examples. A batch then holds every stand-in of its examples."""
        return [chunk.inputs]

    def check(self, spec: TrialSpec) -> None:
        """Raise `SpecError` if the trial has no meaning under this scheme."""
        for field, level in spec.noise.given():
            if self.levels_are_rates and level >= 1:
                raise SpecError(field, f"{self.name} takes the share dropped, which must be less than 1", level)
