"""The registry of noise schemes: the built-in ones, and those that other packages install."""

import hashlib
import inspect
import sys
from collections.abc import Mapping
from functools import cache
from importlib.metadata import entry_points

from dropstudy_trainer.schemes.annealed_dropout import AnnealedDropout
from dropstudy_trainer.schemes.base import DropWeights, JitterWeights, Noise, Scheme
from dropstudy_trainer.schemes.dropconnect import DropConnect
from dropstudy_trainer.schemes.dropout import Dropout
from dropstudy_trainer.schemes.gaussian import Gaussian
from dropstudy_trainer.schemes.gaussian_dropout import GaussianDropout
from dropstudy_trainer.schemes.none import NoNoise
from dropstudy_trainer.schemes.pgn import PGN
from dropstudy_trainer.schemes.projection import Projection
from dropstudy_trainer.schemes.random_dropout import RandomDropout

__all__ = ["DropWeights", "JitterWeights", "Noise", "Scheme", "registry", "version"]

ENTRY_POINT_GROUP = "dropstudy.schemes"

BUILT_IN: dict[str, type[Scheme]] = {
    "none": NoNoise,
    "dropout": Dropout,
    "random_dropout": RandomDropout,
    "annealed_dropout": AnnealedDropout,
    "dropconnect": DropConnect,
    "gaussian": Gaussian,
    "gaussian_dropout": GaussianDropout,
    "pgn": PGN,
    "projection": Projection,
}


@cache
def registry() -> Mapping[str, type[Scheme]]:
    """Every scheme by name."""
    schemes = dict(BUILT_IN)
    for point in entry_points(group=ENTRY_POINT_GROUP):
        scheme = point.load()
        if not (isinstance(scheme, type) and issubclass(scheme, Scheme)):
            raise TypeError(f"The entry point {point.name} = {point.value} must name a subclass of Scheme")
        # Stored rows are found by the scheme's name, so two meanings of one name would mix their results.
        if schemes.setdefault(point.name, scheme) is not scheme:
            raise TypeError(f"The entry point {point.name} = {point.value} takes the name of another scheme")
        version(scheme)  # Read the source now, while it is what was imported.
    return schemes


@cache
def version(scheme: type[Scheme]) -> int | str:
    """What stands for a scheme's behaviour in a trial's id.

    For another package's scheme it includes the source of its module, so that editing a scheme and running its study
    again never returns the rows of the earlier text.
    """
    if scheme in BUILT_IN.values():
        return scheme.numerics
    source = inspect.getsource(sys.modules[scheme.__module__])
    return f"{scheme.numerics}-{hashlib.sha256(source.encode()).hexdigest()[:12]}"
