"""Reads a definition from JSON or YAML."""

import json
import re
from collections.abc import Hashable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import yaml

from dropstudy.study.limits import MAX_DEFINITION_BYTES, MAX_DEPTH
from dropstudy.study.plain import TOO_DEEP, TOO_LARGE, plain
from dropstudy_trainer.errors import SpecError, nearest


def shipped_studies() -> dict[str, Path]:
    """The ready-made studies by name: from the installed package, or from the checkout that it is run in."""
    package = Path(__file__).parents[1]
    folder = package / "studies" if (package / "studies").is_dir() else package.parents[1] / "studies"
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in sorted(folder.rglob("*.yaml"))}


def read_definition(path_or_shipped_name: str) -> dict[str, Any]:
    """The definition in a file or, failing that, in a ready-made study. It is named after the file by default.

    This opens any path, so a server must pass it only names from `shipped_studies`. Raises `SpecError`.
    """
    path = Path(path_or_shipped_name)
    try:
        if not path.exists() or path.is_dir():
            shipped = shipped_studies()
            if path_or_shipped_name not in shipped:
                rule = f"is neither a file nor a ready-made study; {nearest(path_or_shipped_name, shipped)}"
                raise SpecError("study", rule, path_or_shipped_name)
            path = shipped[path_or_shipped_name]
        with path.open("rb") as file:
            data = file.read(MAX_DEFINITION_BYTES + 1)
    except OSError as error:
        raise SpecError("study", f"cannot be read: {error.strerror}", path_or_shipped_name) from None
    return {"name": path.stem} | parse_definition(data)


def parse_definition(data: bytes) -> dict[str, Any]:
    """The mapping that JSON or YAML spells. Its fields are checked by `expand`. Raises `SpecError`."""
    if len(data) > MAX_DEFINITION_BYTES:
        raise SpecError("definition", TOO_LARGE)
    try:
        return plain(_parse(data.decode(json.detect_encoding(data))))
    except SpecError:
        raise
    except UnicodeDecodeError as error:
        raise SpecError("definition", f"must be saved as UTF-8 (byte {error.start} is not)") from None
    except RecursionError:
        raise SpecError("definition", TOO_DEEP) from None
    except (yaml.YAMLError, ValueError) as error:
        raise SpecError("definition", f"is not valid JSON or YAML: {error}") from None


def _parse(text: str) -> Any:
    with suppress(json.JSONDecodeError):
        return json.loads(text, object_pairs_hook=_unique)
    try:
        _check_extent(text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        if not (mark := error.problem_mark):
            raise
        problem = ", ".join(filter(None, [error.context, error.problem]))
        rule = f"is not valid JSON or YAML at line {mark.line + 1}, column {mark.column + 1}: {problem}"
        near = "".join(text.splitlines()[mark.line : mark.line + 1])[max(0, mark.column - 60) : mark.column + 40]
        raise SpecError("definition", rule, near or None) from None


def _unique(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise SpecError(ascii(key)[:100].strip("'"), "is given twice")
        mapping[key] = value
    return mapping


def _check_extent(text: str) -> None:
    """Measures the document with its aliases written out, without building it."""
    size, sizes = 0, dict[str | None, int]()
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            sizes[event.anchor] = MAX_DEFINITION_BYTES  # An alias within its own anchor never ends.
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = size - start
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value)
            size += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
        if len(opened) > MAX_DEPTH:
            raise SpecError("definition", TOO_DEEP)
        if size > MAX_DEFINITION_BYTES:
            raise SpecError("definition", f"{TOO_LARGE} with its aliases written out")


_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.CSafeLoader):
    """Reads scalars as YAML 1.2 does. In PyYAML's 1.1, `1e-3` is text, `010` is 8 and `1:30` is 90."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]
    yaml_constructors: ClassVar[dict[Any, Any]] = {
        tag: yaml.SafeLoader.yaml_constructors[tag]
        for tag in (None, *(_TAG + name for name in ("null", "str", "seq", "map")))
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        if isinstance(node, yaml.MappingNode):
            _unique((key.value, None) for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        return super().construct_mapping(node, deep)


def _add_scalar(name: str, pattern: str, convert: Any = None) -> None:
    def construct(loader: _Loader, node: Any) -> Any:
        return convert(loader.construct_scalar(node))

    _Loader.add_implicit_resolver(_TAG + name, re.compile(f"(?:{pattern})$"), None)
    if convert:
        _Loader.add_constructor(_TAG + name, construct)


_add_scalar("null", "~|null|Null|NULL|")
_add_scalar("merge", "<<")
_add_scalar("bool", "true|True|TRUE|false|False|FALSE", lambda text: json.loads(text.lower()))
_add_scalar("int", "[-+]?[0-9]+", int)
_add_scalar("float", r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?", float)
