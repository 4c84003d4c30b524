"""Reads the rows that `dropstudy run paper/NAME --output NAME.parquet` wrote."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from dropstudy.analysis.summary import Summary, summarise
from dropstudy.study import shipped_studies
from dropstudy_trainer.errors import SpecError

Cell = dict[str, Any]
"""A row of a summary."""

DATASETS = {"mnist": "MNIST", "cifar10": "CIFAR-10"}


class Results:
    def __init__(self, folder: Path | None = None) -> None:
        """By default, the rows that ship with dropstudy. Raises `SpecError`."""
        folder = folder or shipped_studies()["paper/table-1"].parent / "results"
        names = {name.removeprefix("paper/") for name in shipped_studies() if name.startswith("paper/")}
        self.summaries = {path.stem: _summary(path) for path in folder.glob("*.parquet") if path.stem in names}
        if not self.summaries:
            raise SpecError(
                "--results", "must hold files named after the studies, such as table-1.parquet", str(folder)
            )

    def cells(self, study: str, where: Mapping[str, Any] | None = None) -> list[Cell]:
        """None of a study that has not been run."""
        found: list[Cell] = self.summaries[study].table.to_pylist() if study in self.summaries else []
        return [cell for cell in found if all(cell.get(name) == value for name, value in (where or {}).items())]


def error_of(cell: Cell) -> str:
    """The paper reports the error after the refit. A study that was run without one has only the best epoch's."""
    return "test_error.refit" if cell["training.refit_epochs"] else "test_error"


def widths(cell: Cell) -> str:
    return "-".join(map(str, cell["architecture.hidden"]))


def _summary(path: Path) -> Summary:
    try:
        rows = pyarrow.parquet.read_table(path)
        return summarise(rows, [], len(rows["seed"].unique()))
    except (pa.ArrowException, KeyError) as error:
        raise SpecError("--results", f"holds a file that is not a study's rows: {error!s:.100}", path.name) from None
