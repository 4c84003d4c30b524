"""Section 7.3 of Konda et al."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from dropstudy_trainer.schemes.base import JitterWeights, Noise, Scheme

if TYPE_CHECKING:
    from dropstudy_trainer.site import Site


class PGN(Scheme):
    """Every layer but the first gives `wᵀx + b + level · sqrt((w²)ᵀx²) · ε`. The data gets additive Gaussian noise."""

    levels_are_rates: ClassVar[bool] = False

    def on_input(self, site: Site) -> Noise | None:
        return Noise(offset=site.level * site.normal()) if site.first else None

    def on_weights(self, site: Site) -> JitterWeights | None:
        return None if site.first else JitterWeights(site.level)
