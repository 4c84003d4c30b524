"""A definition is stored and served as strict JSON, so whatever Python or YAML adds to that is converted or refused."""

import math
from collections.abc import Mapping
from typing import Any

from dropstudy.study.limits import MAX_DEFINITION_BYTES, MAX_DEPTH
from dropstudy_trainer.errors import SpecError

TOO_DEEP = f"must be nested at most {MAX_DEPTH} deep"
TOO_LARGE = f"must be at most {MAX_DEFINITION_BYTES:,} bytes"


def plain(definition: object) -> dict[str, Any]:
    """A copy made of dicts, lists, text, finite numbers, booleans and None. Raises `SpecError`."""
    if not isinstance(definition, Mapping):
        found = "nothing" if definition is None else f"a {type(definition).__name__}"
        raise SpecError("definition", f"must be a mapping of fields such as dataset and architecture, not {found}")
    copy: dict[str, Any] = _Copier().copy(definition, "", 0)
    return copy


class _Copier:
    def __init__(self) -> None:
        self.size = 0  # Never more than the length of the value's shortest JSON.

    def copy(self, value: Any, field: str, depth: int) -> Any:
        self.size += 1 + (len(value) if isinstance(value, str) else 0)
        if self.size > MAX_DEFINITION_BYTES:
            raise SpecError("definition", TOO_LARGE)
        if depth > MAX_DEPTH:
            raise SpecError(field, TOO_DEEP)
        if isinstance(value, Mapping):
            return dict(self._entry(key, item, field, depth + 1) for key, item in value.items())
        if hasattr(value, "tolist") and not getattr(value, "ndim", 1):  # A scalar of NumPy's or of torch's.
            value = value.tolist()
        if isinstance(value, list | tuple | range) or hasattr(value, "tolist"):
            return [self.copy(item, field, depth + 1) for item in value]
        return _scalar(value, field or "definition")

    def _entry(self, key: object, value: object, field: str, depth: int) -> tuple[str, Any]:
        name = self.copy(key, field, depth)
        if not isinstance(name, str):
            raise SpecError(field or "definition", "keys must be text; is this a decimal comma?", name)
        return name, self.copy(value, f"{field}.{name[:100]}" if field else name[:100], depth)


def _scalar(value: object, field: str) -> object:
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            raise SpecError(field, "must be valid Unicode", ascii(value)) from None
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise SpecError(field, "must be a finite number", str(value))
    elif isinstance(value, int):
        if value.bit_length() > 64:
            raise SpecError(field, "must be a number of at most 64 bits")
    elif value is not None:
        raise SpecError(field, "must be text, a number, a list or a mapping", type(value).__name__)
    return value
