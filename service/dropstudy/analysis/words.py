"""How settings and figures are written, in sentences, tables and charts alike."""

from collections.abc import Mapping, Sequence
from typing import Any


def value_text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(value_text, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.6g}"
    return "–" if value is None else str(value)


def setting_text(row: Mapping[str, Any], axes: Sequence[str]) -> str:
    return ", ".join(f"{axis} = {value_text(row[axis])}" for axis in axes if row[axis] is not None)


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.2%}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
