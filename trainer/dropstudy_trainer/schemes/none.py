"""The control."""

from __future__ import annotations

from typing import ClassVar

from dropstudy_trainer.schemes.base import Scheme


class NoNoise(Scheme):
    """No noise. The levels are ignored, and rows show them as 0."""

    inference: ClassVar[tuple[str, ...]] = ()
