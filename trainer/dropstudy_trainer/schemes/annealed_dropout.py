"""The schedule that section 4.3 of Konda et al. argues against."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dropstudy_trainer.schemes.base import Noise, Scheme

if TYPE_CHECKING:
    from dropstudy_trainer.site import Site


class AnnealedDropout(Scheme):
    """Dropout whose rate falls linearly, step by step, from `level` to 0 at the end of training."""

    def on_input(self, site: Site) -> Noise:
        return Noise(drop=site.level * (1 - site.progress))
