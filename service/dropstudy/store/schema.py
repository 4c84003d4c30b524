"""The columns of a result row. A column has the same type in every file."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import pyarrow as pa
from pydantic import BaseModel

from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.objectives import OBJECTIVES
from dropstudy_trainer.schemes import registry
from dropstudy_trainer.spec import DEFAULT_SAMPLES, TrialSpec

Row = dict[str, Any]

_SCALARS = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
_SERIES = ("curve.", "responses.example.")
_OUTCOME = (
    {"trial_id": pa.string(), "status": pa.string()}
    | {f"{split}_{measure}": pa.float64() for measure in OBJECTIVES for split in ("validation", "test", "train")}
    | {"majority_error": pa.float64()}
)
_PROVENANCE = {
    "best_epoch": pa.int64(),
    "train_seconds": pa.float64(),
    "error": pa.string(),
    "kernels": pa.string(),
    "device": pa.string(),
    "stack_size": pa.int64(),
    "threads": pa.float64(),
    "host": pa.string(),
    "data_fingerprint": pa.string(),
    "version": pa.string(),
    "finished_at": pa.timestamp("us", "UTC"),
}
# pandas takes a folder's columns from its first file, so every file has the usual measures, even if they are null.
_USUAL = [
    *(f"test_error.{way}" for way in ("binary", "sampling", "monte_carlo", "refit")),
    *(f"{measure}.{layer}" for measure in ("sparsity", "dead") for layer in range(1, 6)),
    "projection_residual",
    "objective_standard_error",
    *(
        f"curve.{measure}"
        for measure in ("validation_error", "validation_balanced_error", "validation_loss", "train_loss")
    ),
]


@cache
def definition_columns() -> dict[str, pa.DataType]:
    """The columns of `TrialSpec.columns`, under any scheme. Raises `SpecError` if a plug-in's cannot be stored."""
    columns: dict[str, pa.DataType] = {}
    for name, field in TrialSpec.model_fields.items():
        if name == "scheme":
            for scheme in registry().values():
                for column, kind in _section(name, scheme):
                    if (other := columns.setdefault(column, kind)) != kind:
                        rule = f"is of type {other} in another scheme, and a column has one type; rename the option"
                        raise SpecError(column, f"{scheme.__name__}'s option {rule}")
        elif name == "inference":
            columns[name] = pa.list_(pa.string())
            columns |= {f"inference.{mode}.samples": pa.int64() for mode in DEFAULT_SAMPLES}
        elif isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            columns.update(_section(name, field.annotation))
        else:
            columns[name] = _arrow_type(field.annotation)
    return columns


def is_series(column: str) -> bool:
    """Whether the column holds a long list of numbers, such as a learning curve."""
    return column.startswith(_SERIES)


def is_optional(column: str) -> bool:
    """Whether only some trials have this column: a scheme's option, or a measure that depends on the network."""
    if column in definition_columns():
        return column.startswith(("scheme.", "inference.", "dataset.content", "dataset.fold"))
    return column not in _OUTCOME and column not in _PROVENANCE


def schema(columns: Iterable[str] = ()) -> pa.Schema:
    """Every known column and those given, in the order in which they are shown."""
    first = definition_columns() | _OUTCOME
    further = sorted({*columns, *_USUAL} - first.keys() - _PROVENANCE.keys(), key=_natural_order)
    measures = {name: pa.float64() for name in further if not is_series(name)}
    series = {name: pa.list_(pa.float64()) for name in further if is_series(name)}
    return pa.schema(first | measures | _PROVENANCE | series)


def to_table(rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    return pa.Table.from_pylist(rows, schema({column for row in rows for column in row}))


def concatenate(tables: Iterable[pa.Table]) -> pa.Table:
    """One table, with nulls where a part lacks a column."""
    table = pa.concat_tables([schema().empty_table(), *tables], promote_options="default")
    return table.select(schema(table.column_names).names)


def _natural_order(column: str) -> tuple[bool, bool, str, int]:
    stem, _, last = column.rpartition(".")
    rank = (not column.startswith("test_error"), not column.startswith("sparsity"))
    return (*rank, stem, int(last)) if last.isdigit() else (*rank, column, 0)


def _section(name: str, model: type[BaseModel]) -> Iterator[tuple[str, pa.DataType]]:
    for key, field in model.model_fields.items():
        try:
            yield name if key == "name" else f"{name}.{key}", _arrow_type(field.annotation)
        except TypeError:
            rule = f"{model.__name__}'s option must be one of bool, int, float and str, or a tuple of one of them"
            raise SpecError(f"{name}.{key}", rule, str(field.annotation)) from None


def _arrow_type(annotation: Any) -> pa.DataType:
    """Raises `TypeError` unless one Arrow type holds every value."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _arrow_type(arguments[0])
    if origin is None and annotation in _SCALARS:
        return _SCALARS[annotation]
    members = map(type, arguments) if origin is Literal else arguments
    kinds = {_arrow_type(member) for member in members if member not in (NoneType, ...)}
    if len(kinds) != 1 or origin not in (Literal, Union, UnionType, tuple):
        raise TypeError(annotation)
    return pa.list_(kinds.pop()) if origin is tuple else kinds.pop()
