"""A trial is named by its content: the resolved spec, the data and the version of the numerics."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from dropstudy_trainer.schemes import version
from dropstudy_trainer.spec import TrialSpec

NUMERICS = 1
"""Raise this when a change outside the schemes alters results by more than rounding."""

# A field is left out of the hash while it has this value, so adding a field keeps every stored id. These are not
# the defaults, which may change: an entry here never does. Fields that are null or empty are left out as well.
NEUTRAL: dict[str, Any] = {
    "architecture.batch_norm": False,
    "architecture.init": "torch",
    "training.weight_decay": 0.0,
    "training.refit_epochs": 0,
    "training.precision": "float32",
}


def trial_ids(spec: TrialSpec, fingerprint: str, seeds: Iterable[int]) -> list[str]:
    """The id of `spec` under each seed, on the raw data that has this fingerprint."""
    neutral = NEUTRAL | {f"scheme.{option}": value for option, value in spec.scheme.neutral.items()}
    fields = {
        path: value
        for path, value in spec.columns().items()
        if path != "seed" and value not in (None, []) and value != neutral.get(path)
    }
    cell = json.dumps([NUMERICS, version(type(spec.scheme)), fingerprint, fields], sort_keys=True)
    return [hashlib.sha256(f"{cell}{seed}".encode()).hexdigest()[:24] for seed in seeds]
