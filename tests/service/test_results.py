import csv
import io
import json

import pytest

from dropstudy import results
from dropstudy.results import Query
from dropstudy.store import schema
from dropstudy_trainer.errors import SpecError

COLUMNS = ("seed", "architecture.hidden", "noise.input", "test_error", "inference", "architecture.batch_norm", "error")
TABLE = schema.to_table(
    [
        dict(zip(COLUMNS, values, strict=True))
        for values in [
            (0, [100], 0.1, 0.3, [], False, None),
            (1, [20, 5], 0.3, None, ["binary", "sampling"], True, "=1+1"),
            (2, [20], 0.1, 0.2, ["binary"], False, 'a "quoted",\nline'),
            (3, [], 0.0, float("inf"), [], False, None),
        ]
    ]
)


def seeds(**query):
    return results.select(TABLE, Query(**query))[1]["seed"].to_pylist()


@pytest.mark.parametrize(
    ("column", "values", "wanted"),
    [
        ("noise.input", ["0.10"], [0, 2]),
        ("noise.input", ["0", " 3e-1"], [1, 3]),
        ("architecture.hidden", ["[20, 5]"], [1]),
        ("architecture.hidden", ["20,5", "100"], [0, 1]),
        ("architecture.hidden", ["[]"], [3]),
        ("inference", ['["binary"]', "binary,sampling"], [1, 2]),
        ("architecture.batch_norm", ["True"], [1]),
        ("test_error", ["null"], [1]),
    ],
)
def test_filters_read_values_as_people_type_them(column, values, wanted):
    assert seeds(filters={column: values}) == wanted


def test_sorting_puts_nulls_last_and_orders_lists_by_number():
    assert (seeds(sort=["test_error"]), seeds(sort=["-test_error"])) == ([2, 0, 3, 1], [3, 0, 2, 1])
    assert seeds(sort=["architecture.hidden"]) == [3, 2, 1, 0]
    assert seeds(sort=["noise.input", "-seed"], offset=1, limit=2) == [2, 0]
    assert seeds(offset=2**53, limit=2**53) == []


def test_a_query_on_a_study_without_rows_is_empty():
    query = Query({"architecture.hidden": ["[8]"], "sparsity.2": ["0"]}, ["architecture.hidden", "-sparsity.1"])
    total, page = results.select(TABLE.slice(0, 0).drop_columns(["sparsity.1", "sparsity.2"]), query)
    assert (total, len(results.to_csv(page).splitlines())) == (0, 1)


@pytest.mark.parametrize(
    "query",
    [
        Query({"seed": ["0.5"]}),
        Query({"architecture.hidden": ["[" * 5000]}),
        Query({"curve.train_loss": ["1"]}),
        Query(sort=["curve.train_loss"]),
        Query(columns=["test_eror"]),
        Query(sort=["seed"] * 201),
    ],
)
def test_a_bad_query_is_refused(query):
    with pytest.raises(SpecError):
        results.select(TABLE, query)


def test_csv_keeps_text_as_text_and_lists_as_json():
    rows = list(csv.DictReader(io.StringIO(results.to_csv(TABLE).decode())))
    assert [row["error"] for row in rows] == ["", "'=1+1", 'a "quoted",\nline', ""]
    for column in ("architecture.hidden", "inference"):
        assert [json.loads(row[column]) for row in rows] == TABLE[column].to_pylist()


def test_json_is_strict():
    assert json.loads(results.to_page(4, TABLE), parse_constant=pytest.fail)["rows"][3]["test_error"] is None
