"""What a user can say about a table, and its limits."""

import unicodedata
from typing import Any, Literal

from pydantic import Field, field_validator

from dropstudy_trainer.fields import Section
from dropstudy_trainer.spec import Seed

MOST_BYTES = 4 * 2**30
"""Of an upload, and of what a compressed file unpacks to."""
MOST_VALUES = 1_000_000_000
MOST_SHEET_VALUES = 10_000_000
MOST_COLUMNS = 50_000
MOST_CLASSES = 1000

SOURCE, COPY = "augment.source", "augment.copy"
"""The columns that say where an augmented example came from."""


class Reading(Section):
    """How a file is to be read, where it does not say so itself."""

    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    encoding: str = Field(default="utf-8", max_length=30)
    """Of a text file, such as cp1252 or utf-16."""
    missing: list[str] = Field(default=[], max_length=100)
    """Further values that stand for a missing one, such as -999."""
    sheet: str | None = None
    """Of a workbook."""

    @field_validator("missing", "ignore", "categorical", "numeric", mode="before", check_fields=False)
    @classmethod
    def _one_or_more(cls, given: Any) -> Any:
        return [str(each) for each in (given if isinstance(given, list | tuple) else [given])]

    @field_validator("encoding")
    @classmethod
    def _known(cls, name: str) -> str:
        try:
            "a".encode(name)
        except (LookupError, ValueError):
            raise ValueError("must name a text encoding, such as cp1252 or utf-16") from None
        return name


class Options(Reading):
    """Column names match whatever their letter case and spacing."""

    label: str = Field(min_length=1)
    """The column to predict."""
    ignore: list[str] = Field(default=[], max_length=MOST_COLUMNS)
    """Columns to leave out."""
    categorical: list[str] = Field(default=[], max_length=MOST_COLUMNS)
    """Columns to take as categories, whatever they hold."""
    numeric: list[str] = Field(default=[], max_length=MOST_COLUMNS)
    """Columns to take as numbers, even if they look like identifiers."""
    split: str | None = None
    """A column that says train, validation or test."""
    seed: Seed = 0
    """Of the splits."""
    scaling: Literal["columns", "shared"] | None = None
    """Standardise each column, or divide all by their largest value. The default is shared only for images."""


def folded(name: str) -> str:
    """The form in which column names are compared."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())
