"""Saves what Python users hand over as a file, so that it is read like any other."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from dropstudy_trainer.errors import SpecError

ARRAY_LABEL = "y"


@contextmanager
def _as_file(data: Any) -> Iterator[Path]:
    """`data` is a path, a DataFrame, or a pair of features and labels. The labels of a pair are called `y`."""
    if isinstance(data, str | os.PathLike):
        if not (path := Path(data).expanduser()).is_file():
            raise SpecError("file", "does not exist, or is no file", str(path))
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        _save(data, path := Path(folder, "data.npz"))
        yield path


@contextmanager
def as_files(data: Any, test: Any) -> Iterator[tuple[Path, Path | None]]:
    with _as_file(data) as file, nullcontext() if test is None else _as_file(test) as test_file:
        yield file, test_file


def label_of(data: Any, label: Any) -> str:
    if label is None and not isinstance(data, tuple):
        raise SpecError("label", "is required: name the column to predict")
    return ARRAY_LABEL if label is None else str(label)


def _save(data: Any, path: Path) -> None:
    import numpy as np
    import pandas as pd
    import pyarrow.parquet

    if isinstance(data, tuple) and len(data) == 2:
        features, labels = data[0].toarray() if hasattr(data[0], "toarray") else data[0], np.asarray(data[1])
        if labels.size != len(features):
            raise SpecError("label", f"needs one value for each of the {len(features):,} rows", list(labels.shape))
        if not isinstance(features, pd.DataFrame):
            arrays = (np.asarray(features), labels)
            x, y = (np.where(pd.isna(a), "", a).astype(str) if a.dtype == object else a for a in arrays)
            np.savez(path, x=x, y=y)
            return
        data = pd.concat([features.reset_index(drop=True), pd.Series(labels.ravel(), name=ARRAY_LABEL)], axis=1)
    if not isinstance(data, pd.DataFrame):
        raise SpecError("data", "must be a file, a DataFrame, or a pair of features and labels", type(data).__name__)
    pyarrow.parquet.write_table(arrow_table(data), path, compression="none", use_dictionary=False)


def arrow_table(frame: Any) -> Any:
    """A DataFrame without its index. A column of mixed or special types becomes text, as it would in a CSV file."""
    import pyarrow as pa

    def array(column: Any) -> pa.Array:
        with suppress(pa.ArrowException, OverflowError):
            plain = pa.array(column.astype(object) if column.dtype == "category" else column, from_pandas=True)
            if not isinstance(plain.type, pa.BaseExtensionType):
                return plain
        return pa.array(column.astype("string"), from_pandas=True)

    return pa.table([array(column) for _, column in frame.items()], list(map(str, frame.columns)))
