"""Hinton et al. 2012; equation 2 of Konda et al."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dropstudy_trainer.schemes.base import Noise, Scheme

if TYPE_CHECKING:
    from dropstudy_trainer.site import Site


class Dropout(Scheme):
    """Each input of a layer is dropped with probability `level`; the others are scaled by 1 / (1 - level)."""

    def on_input(self, site: Site) -> Noise:
        return Noise(drop=site.level)
