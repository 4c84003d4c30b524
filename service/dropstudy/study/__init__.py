"""Turns a study's definition into trials. Imports neither torch nor Ray."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dropstudy.study.reading import parse_definition, read_definition, shipped_studies

if TYPE_CHECKING:
    from dropstudy.study.definition import EXAMPLES, StudyDefinition
    from dropstudy.study.expansion import Study, expand

__all__ = ["EXAMPLES", "Study", "StudyDefinition", "expand", "parse_definition", "read_definition", "shipped_studies"]


def __getattr__(name: str) -> Any:
    """A client only reads a definition, and should not wait for the rules to load."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'expansion' if name in ('Study', 'expand') else 'definition'}"), name)
