import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from tables import as_bytes, plants

import dropstudy
from dropstudy_trainer.errors import SpecError

FRAME = plants()
CSV = FRAME.to_csv(index=False)
HEADER, _, BODY = CSV.partition("\n")


def workbook(file):
    with pd.ExcelWriter(file) as writer:
        pd.DataFrame([["Read me"]]).to_excel(writer, sheet_name="Notes", index=False, header=False)
        FRAME.to_excel(writer, sheet_name="Data", index=False, startrow=2, startcol=1)
        writer.sheets["Data"]["B1"] = "Plants, spring"
        for cell in writer.sheets["Data"]["G"]:
            cell.data_type = "s"  # Or "=oak" would be a formula.
        for cell in ("XFD3", "A20000"):
            writer.sheets["Data"][cell].number_format = "0.00"


def arrays(file):
    np.savez(
        file, **{name: np.array(c.fillna("").tolist() if name == "soil" else c.tolist()) for name, c in FRAME.items()}
    )


def changed(column, row, value):
    frame = FRAME.astype({column: object})
    frame.loc[row, column] = value
    return frame


def test_the_answer_says_how_each_column_was_understood(shop):
    about = shop.add(CSV)
    assert (about.rows, about.features, about.classes, about.identifiers) == (120, 4, 3, ["plant id"])
    assert [(column.kind, column.missing) for column in about.columns] == [
        ("identifier", 0), ("numeric", 0), ("numeric", 0), ("numeric", 18), ("categorical", 11), ("label", 0),
    ]  # fmt: skip
    assert about.splits == {"train": 72, "validation": 24, "test": 24}
    assert about.majority_error == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    "content",
    [
        FRAME.to_csv(index=False, sep=";", decimal=","),
        FRAME.to_csv(index=False, decimal=","),
        FRAME.to_csv(index=False, sep="\t"),
        FRAME.to_csv(index=False, quoting=1),
        FRAME.to_csv(),
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        "Plants, spring\n\n" + CSV,
        "Plants,,,,,\n,,,,,\n" + CSV,
        HEADER + "\n\n" + BODY.replace("fern\n", "fern\n\n,,,,,\n") + "\n\n",
        HEADER.upper().replace(",", " , ") + "\n" + BODY,
        CSV.replace(",", ", "),
        CSV.replace("\n", ",\n"),
        CSV.rstrip(),
        FRAME.assign(weight=FRAME["weight"].astype(object).fillna("NA")),
        FRAME.to_parquet,
        FRAME.astype({"soil": "category", "species": "category"}).to_parquet,
        workbook,
        arrays,
    ],
    ids=lambda content: "",
)
def test_a_table_is_the_same_however_it_was_saved(shop, content):
    assert shop.add(content, "other").content == shop.add(CSV).content


def test_another_encoding_is_named_and_then_read(shop):
    text = CSV.replace("clay", "glaise séchée")
    with pytest.raises(SpecError, match="encoding"):
        shop.add(text.encode("cp1252"))
    contents = {
        shop.add(text.encode(encoding), encoding=encoding).content for encoding in ("utf-8", "cp1252", "utf-16")
    }
    assert len(contents) == 1


def test_accents_and_line_breaks_in_a_value_are_kept(shop):
    composed, decomposed = (CSV.replace("clay", f'"red\nm{letter}lange"') for letter in ("é", "e\u0301"))
    assert shop.add(decomposed).columns[4].values == "peat, red\nmélange, sand"
    assert shop.add(composed).content == shop.add(decomposed).content


def test_a_mark_that_may_group_thousands_must_be_given(shop):
    text = "a;species\n" + "".join(f"{n + 1}.{n * 7:03};{n % 2}\n" for n in range(30))
    with pytest.raises(SpecError, match="decimal"):
        shop.add(text)
    assert shop.add(text, decimal=".").columns[0].values == "1 to 30.203"
    assert shop.add(text, decimal=",").columns[0].values == "1000 to 30203"


def test_numbers_that_the_first_rows_do_not_foretell_are_read(shop):
    frame = pd.DataFrame({"a": [*[1, 2] * 200, 70000.5], "b": [*[None] * 400, 2], "species": np.arange(401) % 2})
    frame["c"] = np.arange(401) / 2
    about = shop.add(frame.astype(object).to_csv(index=False).replace(".0,", ","))
    assert [(column.kind, column.values) for column in about.columns[:2]] == [
        ("numeric", "1 to 70000.5"),
        ("numeric", "2 to 2"),
    ]


def test_options_override_what_was_understood(shop):
    about = shop.add(
        changed("height", 4, -999), numeric="Plant ID", categorical=["leaves"], ignore=["soil"], missing=-999
    )
    kinds = [(column.kind, column.missing) for column in about.columns]
    assert kinds[:3] + kinds[4:5] == [("numeric", 0), ("numeric", 1), ("categorical", 0), ("ignored", 0)]


def test_dates_and_unlabelled_rows_are_left_out_with_a_note(shop):
    about = shop.add(changed("species", 3, None).assign(day=pd.date_range("2020-01-01", periods=120)))
    assert (about.rows, about.columns[-1].kind) == (119, "date")
    assert "no label: 1" in about.notes[0] and "day" in about.notes[-1]


def test_images_keep_their_zeros_and_their_own_splits(shop):
    x = np.random.default_rng(0).integers(0, 3, (50, 4, 5)).astype(np.uint8) * 100
    y = np.arange(50) % 2
    about = shop.add(
        lambda file: np.savez(file, x_train=x[:40], y_train=y[:40], x_test=x[40:], y_test=y[40:]), label="y"
    )
    dataset = shop.load()
    assert (about.splits, dataset.image) == ({"train": 32, "validation": 8, "test": 10}, (4, 5))
    np.testing.assert_array_equal(dataset.test.inputs, x[40:].reshape(10, 20) / 200)


def test_python_may_give_special_types_numbered_columns_and_sparse_arrays(tmp_path):
    frame = pd.DataFrame({0: pd.cut(FRAME["height"], 3), 1: FRAME["height"], 2: FRAME["species"].astype("category")})
    about = dropstudy.add_dataset("frame", frame, 2, store=tmp_path)
    assert [column["kind"] for column in about["columns"]] == ["categorical", "numeric", "label"]
    x, y = FRAME[["height", "leaves"]].to_numpy(), FRAME["species"]
    sparse, dense = (dropstudy.add_dataset("x", (each, y), store=tmp_path) for each in (csr_array(x), x))
    assert sparse["content"] == dense["content"]


def zipped(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("table.csv", CSV)


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (CSV, {"label": "specie"}, "did you mean 'species'"),
        (CSV, {"ignore": ["colour"]}, "no such column"),
        (CSV, {"label": "height"}, "is continuous"),
        (CSV, {"split": "soil"}, "must say train, validation or test"),
        (CSV, {"name": "mnist"}, "built-in"),
        (CSV, {"name": "../x"}, "letters, digits"),
        (CSV, {"test": FRAME.drop(columns="height")}, "every column"),
        (FRAME.assign(species="fern"), {}, "only one"),
        (FRAME[["plant id", "species"]], {}, "no column of features"),
        (FRAME[:3], {}, "too few distinct rows"),
        (changed("height", 4, np.inf), {}, "row 5 is infinite"),
        (changed("height", 4, "tall"), {}, "row 5 does not"),
        (changed("leaves", 100, "3 or 4"), {}, "row 101 does not"),
        (FRAME.assign(height=FRAME["height"].astype(str) + " cm"), {}, "must hold numbers"),
        (changed("species", 4, "Fern"), {}, "letter case"),
        (changed("soil", 4, "Clay"), {}, "letter case"),
        (changed("species", 4, "NA"), {}, "a class or a gap"),
        (CSV.replace("leaves", " Height"), {}, "two columns"),
        (CSV + "1,2,3\n", {}, "Expected 6 columns"),
        (BODY, {"label": "fern"}, "add a header"),
        ("", {}, "is empty"),
        (HEADER + "\n", {}, "no rows"),
        (as_bytes(FRAME.to_parquet)[:-20], {}, "cannot be read|cut short"),
        (as_bytes(workbook)[:-50], {}, "cut short"),
        (zipped, {}, "unpack it"),
        (lambda file: np.savez(file, x=np.array([{}, {}]), species=[0, 1]), {}, "never unpickled"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_bad_table_is_refused_with_the_cause_and_changes_nothing(shop, content, options, words):
    before, files = shop.add(CSV), shop.files()
    with pytest.raises(SpecError, match=words):
        shop.add(content, **options)
    assert (shop.store.datasets.about("t"), shop.files()) == (before, files)
