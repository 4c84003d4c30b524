"""Writes augmented examples as Parquet, NPZ or a picture."""

from collections.abc import Mapping
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray

from dropstudy.tables.options import COPY, SOURCE
from dropstudy_trainer.data import Dataset
from dropstudy_trainer.data.encoding import Column

Copies = Mapping[int, list[Column]]
"""By their number. That of x itself is 0."""

_PICTURE_WIDTH = 1000
_LEAST_SIDE = 56
_GAP = 12


def parquet(out: IO[bytes], copies: Copies, dataset: Dataset) -> None:
    kinds = _kinds(copies)
    rows = len(next(iter(copies.values()))[0].values)
    label = dataset.encoding.label if dataset.encoding else "label"
    labels = pa.array(dataset.class_names).take(dataset.train.labels[:rows])
    tables = [
        pa.table(
            {column.name: _array(column, kind) for column, kind in zip(columns, kinds, strict=True)}
            | {label: labels, SOURCE: np.arange(rows), COPY: np.full(rows, number)}
        )
        for number, columns in copies.items()
    ]
    pyarrow.parquet.write_table(pa.concat_tables(tables), out, use_dictionary=[label, COPY])


def npz(out: IO[bytes], copies: Copies, dataset: Dataset) -> None:
    first = next(iter(copies.values()))
    rows, numeric = len(first[0].values), [column.name for column in first if column.categories is None]
    arrays: dict[str, Any] = {
        "x": _numbers(copies).reshape(len(copies) * rows, *(dataset.image or [len(numeric)])),
        "y": np.tile(dataset.train.labels[:rows], len(copies)),
        "source": np.tile(np.arange(rows), len(copies)),
        "copy": np.repeat(list(copies), rows),
        "class_names": np.array(dataset.class_names),
        "columns": np.array(numeric, str),
    }
    for n, column in enumerate(first):
        if column.categories is not None:
            texts = [np.array(columns[n].categories, str)[columns[n].values] for columns in copies.values()]
            arrays[f"category.{column.name}"] = np.concatenate(texts)
    np.savez(out, **arrays)


def png(out: IO[bytes], copies: Copies, dataset: Dataset) -> None:
    """Each x, and to its right its x*, on the scale of x."""
    from PIL import Image

    assert dataset.image
    numbers = _numbers(copies).reshape(len(copies), -1, *dataset.image)
    low, high = np.nanmin(numbers[0]), np.nanmax(numbers[0])
    shades = (np.nan_to_num((numbers - low) / ((high - low) or 1)).clip(0, 1) * 255).round().astype(np.uint8)
    groups = [np.hstack([_pixels(each) for each in example]) for example in shades.swapaxes(0, 1)]
    zoom = max(1, _LEAST_SIDE // len(groups[0]))
    height, width = (zoom * side + _GAP for side in groups[0].shape[:2])
    across = min(len(groups), max(1, _PICTURE_WIDTH // width))
    sheet = Image.new("RGB", (across * width + _GAP, -(-len(groups) // across) * height + _GAP), "white")
    for n, group in enumerate(groups):
        place = n % across * width + _GAP, n // across * height + _GAP
        sheet.paste(Image.fromarray(group.repeat(zoom, 0).repeat(zoom, 1)), place)
    sheet.save(out, "png")


WRITERS = {"parquet": parquet, "npz": npz, "png": png}


def _pixels(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Grey or RGB, with its colours last. Any other stack of planes is laid out from top to bottom."""
    image = np.atleast_2d(image.squeeze())
    if image.ndim == 3 and image.shape[2] in (3, 4):
        return image[..., :3]
    if image.ndim == 3 and len(image) == 3:
        return image.transpose(1, 2, 0)
    return image.reshape(-1, image.shape[-1])


def _kinds(copies: Copies) -> list[Any]:
    """The type that holds each column in every copy."""
    return [np.result_type(np.float32, *(each.values for each in same)) for same in zip(*copies.values(), strict=True)]


def _numbers(copies: Copies) -> NDArray[Any]:
    """The numeric columns, shaped (copies, rows, columns)."""
    rows = len(next(iter(copies.values()))[0].values)
    numbers = np.array([[each.values for each in columns if each.categories is None] for columns in copies.values()])
    return numbers.reshape(len(copies), -1, rows).swapaxes(1, 2)


def _array(column: Column, kind: Any) -> pa.Array:
    if column.categories is None:
        return pa.array(column.values.astype(kind, copy=False), from_pandas=True)
    return pa.array([category or None for category in column.categories], pa.string()).take(column.values)
