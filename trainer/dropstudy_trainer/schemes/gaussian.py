"""Figure 3c of Konda et al., extended to the hidden layers."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from dropstudy_trainer.schemes.base import Noise, Scheme

if TYPE_CHECKING:
    from dropstudy_trainer.site import Site


class Gaussian(Scheme):
    """Adds Gaussian noise of deviation `level` to the data and to each hidden pre-activation."""

    levels_are_rates: ClassVar[bool] = False

    def on_input(self, site: Site) -> Noise | None:
        return Noise(offset=site.level * site.normal()) if site.first else None

    def on_preactivation(self, site: Site) -> Noise | None:
        return None if site.last else Noise(offset=site.output_level * site.normal())
