"""Wan et al. 2013; equation 3 of Konda et al."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal

from dropstudy_trainer.schemes.base import DropWeights, Noise, Scheme

if TYPE_CHECKING:
    from dropstudy_trainer.site import Site


class DropConnect(Scheme):
    """Each weight into a hidden layer is dropped at that layer's level. The data gets ordinary dropout."""

    mask: Literal["example", "batch"] = "example"
    """A fresh mask for every example, as defined, or one for the whole batch, as most libraries do."""
    mask_bias: bool = False
    """Drop biases as well, as Wan et al. do."""

    inference: ClassVar[tuple[str, ...]] = ("sampling", "monte_carlo")

    def on_input(self, site: Site) -> Noise | None:
        return Noise(drop=site.level) if site.first else None

    def on_weights(self, site: Site) -> DropWeights | None:
        if site.last:
            return None
        return DropWeights(site.output_level, per_example=self.mask == "example", bias=self.mask_bias)
