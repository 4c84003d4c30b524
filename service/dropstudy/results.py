"""Filters, sorts and exports a study's rows."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pydantic_core import to_json

from dropstudy.store import parquet, schema
from dropstudy_trainer.errors import SpecError, nearest

MOST_TERMS = 200
"""Of each of filter values, sort keys and column patterns."""
_FORMULA_START = r"^([=+\-@\t\r])"


@dataclass(frozen=True)
class Query:
    filters: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each column, the values that a row may have, as they are typed: `0.2`, `relu`, `[64, 32]`, `null`."""
    sort: Sequence[str] = ()
    """Columns, each with a leading `-` for descending order. Nulls come last either way."""
    columns: Sequence[str] = ()
    """Names, or patterns with `*`. By default, all but the long series such as learning curves."""
    offset: int = 0
    limit: int | None = None


def select(table: pa.Table, query: Query) -> tuple[int, pa.Table]:
    """How many rows match, and the page of them that was asked for. Raises `SpecError`."""
    values = [value for choices in query.filters.values() for value in choices]
    for name, terms in {"filters": values, "sort": query.sort, "columns": query.columns}.items():
        if len(terms) > MOST_TERMS:
            raise SpecError(name, f"must have at most {MOST_TERMS} terms", len(terms))
    shown = pa.table({name: _column(table, name, "columns") for name in _names(table, query.columns)})
    matches = pa.repeat(True, len(table))
    for name, choices in query.filters.items():
        matches = pc.and_(matches, _matches(_column(table, name, name), name, choices))
    rows = pc.indices_nonzero(matches)
    if query.sort:
        keys = [_sortable(_column(table, key.removeprefix("-"), "sort").take(rows), key) for key in query.sort]
        order = [(str(n), "descending" if key.startswith("-") else "ascending") for n, key in enumerate(query.sort)]
        rows = rows.take(pc.sort_indices(pa.table(keys, [name for name, _ in order]), order))
    return len(rows), shown.take(rows[query.offset :][: query.limit])


def to_page(total: int, table: pa.Table) -> bytes:
    """Strict JSON: a number that is not finite becomes null."""
    return to_json({"total": total, "rows": table.to_pylist()}, inf_nan_mode="null")


def to_parquet(table: pa.Table) -> bytes:
    return parquet.encode(table)


def to_csv(table: pa.Table) -> bytes:
    """Lists are written as JSON. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    columns = [
        _list_text(column)
        if pa.types.is_list(column.type)
        else pc.replace_substring_regex(column, _FORMULA_START, r"'\1")
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
        else column
        for column in table.combine_chunks().columns
    ]
    sink = pa.BufferOutputStream()
    names = pc.replace_substring_regex(pa.array(table.column_names, pa.string()), _FORMULA_START, r"'\1").to_pylist()
    pyarrow.csv.write_csv(pa.table(columns, names), sink)
    return bytes(sink.getvalue())


def _names(table: pa.Table, patterns: Sequence[str]) -> Iterable[str]:
    if not patterns:
        return [name for name in table.column_names if not schema.is_series(name)]
    names = []
    for pattern in patterns:
        names += [name for name in table.column_names if fnmatchcase(name, pattern)] if "*" in pattern else [pattern]
    if not names:
        return ["trial_id"]
    return dict.fromkeys(names)


def _column(table: pa.Table, name: str, parameter: str) -> pa.Array:
    """A known column that no row has yet is null, so that a query holds from a study's start to its end."""
    if name in table.column_names:
        column = table[name]
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    known = schema.schema()
    if name in known.names:
        return pa.nulls(len(table), known.field(name).type)
    raise SpecError(parameter, f"unknown column; {nearest(name, table.column_names)}", name)


def _matches(column: pa.Array, name: str, choices: Sequence[str]) -> pa.Array:
    if schema.is_series(name):
        raise SpecError(name, "a series cannot be filtered", list(choices))
    wanted = pa.concat_arrays([_typed(text.strip(), column.type, name) for text in choices])
    if pa.types.is_list(column.type):
        column, wanted = _list_text(column), _list_text(wanted)
    return pc.is_in(column, wanted)


def _typed(text: str, kind: pa.DataType, name: str) -> pa.Array:
    if text == "null":
        return pa.nulls(1, kind)
    with suppress(pa.ArrowException, ValueError, OverflowError, RecursionError):
        if not pa.types.is_list(kind):
            return pa.array([text]).cast(kind)
        items: list[Any] = json.loads(text) if text.startswith("[") else [i.strip() for i in text.split(",") if i]
        return pa.array([[str(item) for item in items]], pa.list_(pa.string())).cast(kind)
    wording = {"double": "a number", "int64": "a whole number", "bool": "true or false"}
    expected = "a list, such as [64, 32]" if pa.types.is_list(kind) else wording.get(str(kind), "a time in ISO 8601")
    raise SpecError(name, f"must be {expected}", text)


def _list_text(column: pa.Array) -> pa.Array:
    items = column.cast(pa.list_(pa.string()))
    if not pa.types.is_string(column.type.value_type):
        return pc.binary_join_element_wise("[", pc.binary_join(items, ", "), "]", "")
    quoted = pc.binary_join_element_wise('["', pc.binary_join(items, '", "'), '"]', "")
    return pc.replace_substring(quoted, '[""]', "[]")


def _sortable(column: pa.Array, key: str) -> pa.Array:
    """Arrow cannot sort lists, so each gets its rank among the few distinct ones."""
    if schema.is_series(key.removeprefix("-")):
        raise SpecError("sort", "a series cannot be sorted", key)
    if not pa.types.is_list(column.type):
        return column
    text = _list_text(column)
    return pc.index_in(text, pa.array(sorted(pc.unique(text).drop_null().to_pylist(), key=json.loads), pa.string()))
