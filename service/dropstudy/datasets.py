"""Adds a table to a store from Python, without a server."""

from typing import Any

from dropstudy.jobs import refuse_if_temporary
from dropstudy.settings import Location, Settings
from dropstudy.store import Store
from dropstudy.tables.given import as_files, label_of
from dropstudy.tables.options import Options


def add_dataset(
    name: str,
    data: Any,
    label: str | None = None,
    *,
    test: Any = None,
    store: Location = None,
    **options: Any,
) -> dict[str, Any]:
    """Add a table under this name, or replace it, and return how it was understood.

    `data` and `test` are each a file, a DataFrame, or a pair of features and labels. `options` are those of
    `dropstudy dataset add`. Raises `SpecError` and `StoreError`.
    """
    checked = Options.of({"label": label_of(data, label)} | options)
    location = Settings.load(store=store).store
    refuse_if_temporary("store", location)
    with as_files(data, test) as (file, test_file):
        return Store(location).datasets.add(name, file, checked, test_file).model_dump(mode="json")
