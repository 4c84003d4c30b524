"""What every part of a definition is built from."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from dropstudy_trainer.errors import SpecError, nearest


class Section(BaseModel):
    """An immutable part of a definition, which refuses unknown keys and numbers that are not finite."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def of(cls, given: Any, within: str = "") -> Self:
        """As `model_validate`, but raises `SpecError`. `within` is the section's own dotted path."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise SpecError.from_validation(error, within) from None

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
