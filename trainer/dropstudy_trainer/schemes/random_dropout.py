"""Section 4.3 of Konda et al."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.schemes.base import Noise, Scheme

if TYPE_CHECKING:
    from dropstudy_trainer.site import Site
    from dropstudy_trainer.spec import TrialSpec


class RandomDropout(Scheme):
    """Dropout whose rate is drawn from [`low`, `level`] for each example and layer."""

    low: float = Field(default=0.0, ge=0, lt=1)
    """The least rate. A layer whose level is 0 has no noise, whatever this is."""

    def on_input(self, site: Site) -> Noise:
        low = site.level.clamp(max=self.low)
        return Noise(drop=low + (site.level - low) * site.uniform(units=1))

    def check(self, spec: TrialSpec) -> None:
        super().check(spec)
        for field, level in spec.noise.given():
            if 0 < level < self.low:
                raise SpecError(field, f"the top rate must be 0, or at least scheme.low ({self.low})", level)
