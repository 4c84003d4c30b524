"""Builds one section of a trial from the study's shared settings and those of a cell."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from dropstudy.study.paths import FILLED_IN, LISTS, MODELS, FieldPath, Settings, known_paths
from dropstudy_trainer import data
from dropstudy_trainer.errors import SpecError, nearest
from dropstudy_trainer.fields import Section
from dropstudy_trainer.schemes import registry

_REPLACES = {"hidden": "layers", "layers": "hidden"}


class Built(NamedTuple):
    value: Any
    """Ready for `resolve`."""
    ignored: list[SpecError]
    """Settings that only other data sets, schemes or inference modes have."""


class Sources(NamedTuple):
    """What completes the section `dataset`."""

    uploads: Mapping[str, str]
    """The content of each uploaded name."""
    folds: int | None


def build(section: str, shared: Settings, own: Settings, sources: Sources) -> Built:
    """The section with the cell's own settings laid over the shared ones. Raises `SpecError`."""
    fields = {path.key: value for path, value in shared.items()}
    if section == "noise":  # The grid may say per layer what the study says for all layers, and the reverse.
        for path in own:
            fields.pop(_REPLACES.get(path.key, ""), None)
    fields.update((path.key, value) for path, value in own.items() if path.item is None)
    for path, value in own.items():
        if path.item is not None:
            fields[path.key] = _with_item(fields.get(path.key), path, value)
    if section == "scheme":
        return _scheme(fields)
    if section == "dataset":
        return _dataset(fields, sources)
    if section in LISTS:
        return _list(section, fields)
    return Built(_validate(MODELS[section], section, fields), [])


def _with_item(items: Any, path: FieldPath, value: Any) -> list[Any]:
    place = path.item or 0
    if not isinstance(items, list) or place >= len(items):
        raise SpecError(f"grid.{path.column}.{place}", f"needs a list of {place + 1} or more in {path.column}", items)
    return [*items[:place], value, *items[place + 1 :]]


def _validate(model: type[Section], section: str, fields: dict[str, Any]) -> Any:
    try:
        return model.of(fields, section)
    except SpecError as error:
        raise SpecError(error.field.removesuffix(".name"), error.rule, error.value) from None


def _scheme(fields: dict[str, Any]) -> Built:
    name = fields["name"]
    if not isinstance(name, str) or name not in registry():
        raise SpecError("scheme", f"unknown scheme; {nearest(name, registry())}", name)
    scheme, ignored = registry()[name], []
    for option in [key for key in fields if key not in scheme.__pydantic_fields__]:
        field, value = f"scheme.{option}", fields.pop(option)
        owners = [other for other, model in registry().items() if option in model.__pydantic_fields__]
        if not owners:
            options = [path.key for path in known_paths().values() if path.section == "scheme" and path.key]
            raise SpecError(field, f"unknown field; {nearest(option, options)}", value)
        ignored.append(SpecError(field, f"is an option of {' and '.join(owners)} only", value))
    return Built(_validate(scheme, "scheme", fields), ignored)


def _dataset(fields: dict[str, Any], sources: Sources) -> Built:
    for key in fields.keys() & FILLED_IN:
        raise SpecError(
            f"dataset.{key}", "is filled in by the study; to cross-validate, set folds beside seeds", fields[key]
        )
    spec, ignored = _validate(MODELS["dataset"], "dataset", fields), []
    if spec.arc_length is not None and spec.name != "arcs":
        ignored.append(SpecError("dataset.arc_length", "applies only to the data set arcs", spec.arc_length))
        spec = spec.model_copy(update={"arc_length": None})
    content = None if spec.name in data.SOURCES else sources.uploads.get(spec.name)
    if spec.name not in data.SOURCES and not content:
        raise SpecError(
            "dataset", f"unknown data set; {nearest(spec.name, [*data.SOURCES, *sources.uploads])[:500]}", spec.name
        )
    filled = {"content": content, "folds": sources.folds, "fold": sources.folds and 0}
    return Built(data.normalise(spec.model_copy(update=filled)), ignored)


def _list(section: str, fields: dict[str, Any]) -> Built:
    """The other fields are paths such as `inference.sampling.samples`."""
    given, ignored = fields.pop("", None), []
    items = [] if given is None else given
    if not isinstance(items, list):
        raise SpecError(section, "must be a list", given)
    for key, samples in fields.items():
        mode = key.removesuffix(".samples")
        named = [item == mode or (isinstance(item, dict) and item.get("name") == mode) for item in items]
        if not any(named):
            ignored.append(SpecError(f"{section}.{key}", f"needs {mode} in {section}", samples))
        items = [
            ({"name": mode} if item == mode else item) | {"samples": samples} if found else item
            for item, found in zip(items, named, strict=True)
        ]
    return Built(items, ignored)
