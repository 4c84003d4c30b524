"""Dotted paths into a trial's fields, and the settings that a value at such a path stands for."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from dropstudy_trainer.errors import SpecError, nearest
from dropstudy_trainer.fields import Section
from dropstudy_trainer.schemes import registry
from dropstudy_trainer.spec import DEFAULT_SAMPLES, Architecture, DatasetSpec, Levels, Training

MODELS: dict[str, type[Section]] = {
    "dataset": DatasetSpec,
    "architecture": Architecture,
    "noise": Levels,
    "training": Training,
}
LISTS = ("inference", "measures")
FILLED_IN = ("content", "folds", "fold")
"""Fields of a data set that no definition may set."""
SECTIONS = ("dataset", "architecture", "scheme", "noise", "training", *LISTS)


class FieldPath(NamedTuple):
    section: str
    key: str = ""
    """Empty for a whole section."""
    item: int | None = None
    """The place in a field that is a list, counted from 0."""

    @property
    def column(self) -> str:
        """The result column that shows this field."""
        return self.section if self.key in ("", "name") else f"{self.section}.{self.key}"


Settings = dict[FieldPath, Any]


@cache
def known_paths() -> dict[str, FieldPath]:
    keys = {section: list(model.__pydantic_fields__) for section, model in MODELS.items()}
    keys["dataset"] = [key for key in keys["dataset"] if key not in FILLED_IN]
    keys["scheme"] = [option for scheme in registry().values() for option in scheme.__pydantic_fields__]
    keys["inference"] = [f"{mode}.samples" for mode in DEFAULT_SAMPLES]
    paths = {section: FieldPath(section) for section in SECTIONS}
    return paths | {f"{section}.{key}": FieldPath(section, key) for section in keys for key in keys[section]}


def parse_path(text: str, field: str) -> FieldPath:
    """The path that `text` spells, where the definition has it at `field`."""
    if text in known_paths():
        return known_paths()[text]
    if match := re.fullmatch(r"(architecture\.hidden|noise\.layers|scheme\.\w+)\.([0-9]{1,2})", text):
        return parse_path(match[1], field)._replace(item=int(match[2]))
    if text in ("seed", "seeds"):
        raise SpecError(field, "seeds are not part of the grid; give them in the field seeds", text)
    endings = [path for path in known_paths() if path.endswith(f".{text}")]
    advice = f"did you mean {' or '.join(map(repr, endings))}?" if endings else nearest(text, known_paths())
    raise SpecError(field, f"unknown field; {advice}", text)


def settings(path: FieldPath, value: Any) -> Iterator[tuple[FieldPath, Any]]:
    """A value as single fields. One for a whole section sets only the fields that it names."""
    if path.key or path.section in LISTS:
        yield path, value
    elif isinstance(value, dict):
        for key, inner in value.items():
            if not key:
                raise SpecError(path.section, "a field's name cannot be empty", value)
            yield FieldPath(path.section, key), inner
    elif path.section in ("dataset", "scheme") and isinstance(value, str):
        yield FieldPath(path.section, "name"), value
    elif value is not None:
        names = ", ".join(known.key for known in known_paths().values() if known.section == path.section and known.key)
        short = "a name, or " if path.section in ("dataset", "scheme") else ""
        raise SpecError(path.section, f"must be {short}a mapping of fields ({names})", value)
