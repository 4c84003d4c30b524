"""What every part of a definition is built from: a frozen model and one kind of error."""

import difflib
from collections.abc import Iterable
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator


class SpecError(ValueError):
    """A definition breaks `rule` at the dotted path `field`, where it has `value`."""

    def __init__(self, field: str, rule: str, value: object = None) -> None:
        super().__init__(field, rule, value)
        self.field, self.rule, self.value = field, rule, value

    def __str__(self) -> str:
        return f"{self.field}: {self.rule}" + ("" if self.value is None else f" (got {self.value!r:.200})")

    @classmethod
    def from_validation(cls, error: ValidationError) -> Self:
        """The first of pydantic's complaints, with its path made dotted."""
        first = error.errors()[0]
        path = [str(part) for part in first["loc"]]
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


class Section(BaseModel):
    """An immutable part of a definition, which refuses unknown keys and numbers that are not finite."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def of(cls, given: Any) -> Self:
        """As `model_validate`, but raises `SpecError`."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise SpecError.from_validation(error) from None

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        fields = cls.__pydantic_fields__
        if isinstance(given, str) and "name" in fields:
            return {"name": given}
        for key, value in given.items() if isinstance(given, dict) else ():
            if key not in fields:
                raise SpecError(str(key), f"unknown field; {nearest(key, fields)}", value)
            boolean = bool in map(type, value) if type(value) is list else type(value) is bool
            if boolean and fields[key].annotation is not bool:
                raise SpecError(key, "cannot be true or false", value)
        return given
