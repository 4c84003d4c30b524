"""A trial is named by its content: the resolved spec, the data and the version of the numerics."""

import hashlib
import json
from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import Any

from dropstudy_trainer.schemes import Scheme, version
from dropstudy_trainer.spec import TrialSpec, columns_of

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
    "training.objective": "error",
}
_as_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def trial_ids(spec: TrialSpec, fingerprint: str, seeds: Iterable[int]) -> list[str]:
    """The id of `spec` under each seed, on the raw data that has this fingerprint."""
    spec = spec.with_seed(0) if spec.dataset.fold else spec
    sections = [_section_text(name, value) for name, value in sorted(vars(spec).items()) if name != "seed"]
    cell = f"{NUMERICS} {version(type(spec.scheme))} {fingerprint} {''.join(sections)} "
    return [hashlib.sha256(f"{cell}{seed}".encode()).hexdigest()[:24] for seed in seeds]


@lru_cache(maxsize=4096)
def _section_text(name: str, value: Hashable) -> str:
    """Cached, since the cells of a grid share most of their sections."""
    neutral = {f"scheme.{key}": old for key, old in value.neutral.items()} if isinstance(value, Scheme) else NEUTRAL
    columns = columns_of(name, value).items()
    fields = {path: _unsigned(each) for path, each in columns if each not in (None, []) and each != neutral.get(path)}
    return _as_json(fields) if fields else ""


def _unsigned(value: Any) -> Any:
    """-0.0 equals 0, so it must not be written differently."""
    if isinstance(value, list):
        return list(map(_unsigned, value))
    return value + 0.0 if isinstance(value, float) else value
