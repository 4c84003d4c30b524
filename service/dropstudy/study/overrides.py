"""Changes a definition as `--set` asks."""

from collections.abc import Iterable, Mapping
from typing import Any

from dropstudy.study.reading import parse_definition
from dropstudy_trainer.errors import SpecError


def changed(definition: Mapping[str, Any], settings: Iterable[str]) -> dict[str, Any]:
    """A copy with settings such as `training.epochs=20`, whose values are YAML. Raises `SpecError`."""
    result = dict(definition)
    for setting in settings:
        path, equals, text = setting.partition("=")
        section, _, key = path.strip().partition(".")
        if not equals or not section:
            raise SpecError("--set", "must be PATH=VALUE", setting)
        value, old = parse_definition(f"value: {text}".encode(errors="replace"))["value"], result.get(section)
        if key and isinstance(old, str):  # The short form of a data set or a scheme.
            old = {"name": old}
        if key and not isinstance(old, dict | None):
            raise SpecError("--set", f"cannot change one part of this {section}; set all of it", setting)
        if section not in ("grid", "search") and path.strip() in _varied(result):
            raise SpecError("--set", f"would change nothing, since the study varies {path.strip()}", setting)
        result[section] = (old or {}) | {key: value} if key else value
    return result


def _varied(definition: Mapping[str, Any]) -> set[str]:
    """The paths that every cell takes from the grid or the search."""

    def paths(axes: Any) -> set[str]:
        return {path.strip() for key in axes for path in key.split(",")} if isinstance(axes, dict) else set()

    grid, search = definition.get("grid"), definition.get("search")
    searched = paths(search.get("space")) if isinstance(search, dict) else set()
    return searched | set.intersection(*map(paths, grid if isinstance(grid, list) and grid else [grid]))
