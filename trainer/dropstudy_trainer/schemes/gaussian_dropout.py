"""Dropout's mean and variance, from a Gaussian."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dropstudy_trainer.schemes.base import Noise, Scheme

if TYPE_CHECKING:
    from dropstudy_trainer.site import Site


class GaussianDropout(Scheme):
    """Multiplies each input of a layer by a Gaussian of mean 1 and variance level / (1 - level)."""

    def on_input(self, site: Site) -> Noise:
        return Noise(gain=site.normal().mul_((site.level / (1 - site.level)).sqrt()).add_(1))
