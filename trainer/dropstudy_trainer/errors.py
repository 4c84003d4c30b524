"""The one kind of error in what a user gives. Imports no pydantic, which client commands need not wait for."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from pydantic import ValidationError


class SpecError(ValueError):
    """A definition breaks `rule` at the dotted path `field`, where it has `value`."""

    def __init__(self, field: str, rule: str, value: object = None) -> None:
        super().__init__(field, rule, value)
        self.field, self.rule, self.value = field, rule, value

    def __str__(self) -> str:
        return f"{self.field}: {self.rule}" + ("" if self.value is None else f" (got {self.value!r:.200})")

    @classmethod
    def from_validation(cls, error: ValidationError, within: str = "") -> Self:
        """The first of pydantic's complaints, with its path made dotted."""
        first = error.errors()[0]
        path = [within] * bool(within) + [str(part) for part in first["loc"]]
        cause = first.get("ctx", {}).get("error")
        if isinstance(cause, SpecError):
            return cls(".".join(filter(None, [*path, cause.field])), cause.rule, cause.value)
        if first["type"] == "missing":
            return cls(".".join(path), "is required")
        rule = str(cause or first["msg"]).replace("Input should", "must").replace("a valid tuple", "a list")
        return cls(".".join(path), rule, first["input"])


def nearest(name: object, valid: Iterable[str]) -> str:
    """Advice for a name that is not among the valid ones."""
    names = list(valid)
    if close := difflib.get_close_matches(str(name)[:100].strip().lower(), names, n=1):
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join(names)}" if names else "none is accepted here"
