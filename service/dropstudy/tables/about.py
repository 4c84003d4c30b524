"""How a table was understood."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class _Model(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, json_schema_serialization_defaults_required=True)


class ColumnAbout(_Model):
    name: str
    kind: Literal["numeric", "categorical", "label", "split", "identifier", "date", "empty", "ignored"]
    """Only numeric and categorical columns are features."""
    missing: int = 0
    values: str = ""
    """Its range, or its first categories."""


class About(_Model):
    """A data set, and how it was understood."""

    name: str
    content: str
    """A hash of the values, the labels and the splits. Trials are named by it."""
    label: str
    rows: int
    features: int
    """Columns that the network sees."""
    classes: int
    class_counts: dict[str, int]
    splits: dict[str, int]
    majority_error: float
    """The test error of always answering the training split's commonest class."""
    identifiers: list[str]
    """Columns that look like identifiers, and are left out."""
    notes: list[str]
    columns: list[ColumnAbout]
    added_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
