import numpy as np
import pandas as pd
import pytest
from tables import plants

from dropstudy.store.cells import identify
from dropstudy_trainer.data import encoding
from dropstudy_trainer.errors import SpecError


def rows_of(split):
    return {row.tobytes() for row in split.inputs}


def test_splits_are_stratified_and_seeded(shop):
    frame = plants(300).drop(index=range(2, 225, 3))
    first = shop.add(frame).content
    dataset = shop.load()
    counts = [np.bincount(split.labels).tolist() for split in (dataset.train, dataset.validation, dataset.test)]
    assert counts == [[15, 60, 60], [5, 20, 20], [5, 20, 20]]
    assert np.bincount(shop.load(dataset={"name": "t", "train_size": 45}).train.labels).tolist() == [5, 20, 20]
    assert shop.add(frame).content == first != shop.add(frame, seed=1).content


@pytest.mark.parametrize("changes", [{}, {"folds": 4}])
def test_identical_rows_never_straddle_splits(shop, changes):
    frame = plants(60)
    shop.add(pd.concat([frame, frame.assign(species="fern"), frame[:20]]).assign(**{"plant id": range(140)}))
    for seed in range(4):
        dataset = shop.load(seed, **changes)
        parts = [rows_of(split) for split in (dataset.train, dataset.validation, dataset.test)]
        assert len(set.union(*parts)) == sum(map(len, parts)) == 60


def test_augmented_copies_stay_with_their_source(shop):
    copies = [plants(60, seed).assign(**{"augment.source": range(60), "augment.copy": seed}) for seed in range(3)]
    about = shop.add(pd.concat(copies), ignore="plant id")
    parts = shop.store.datasets.table(about.content).parts.reshape(3, 60)
    assert (parts == parts[0]).all() and (about.features, about.splits["test"]) == (4, 36)
    assert shop.add(pd.concat(copies), test=plants(30, 4), ignore="plant id").splits["test"] == 30


def test_a_column_or_a_file_gives_the_splits_and_repeats_of_test_rows_are_left_out(shop):
    frame = plants().assign(part=["Train"] * 70 + ["val"] * 30 + ["test"] * 20)
    assert shop.add(frame, split="part").splits == {"train": 70, "validation": 30, "test": 20}
    frame = plants()
    about = shop.add(frame[:100], test=frame[95:][frame.columns[::-1]].to_parquet)
    assert (about.splits["test"], about.rows) == (25, 120) and "repeating one that is held out: 5" in about.notes[0]


def test_preprocessing_sees_the_training_split_alone(shop):
    frame = plants().assign(part=["train"] * 70 + ["val"] * 30 + ["test"] * 20)
    shop.add(frame, split="part")
    clean = shop.load(dataset={"name": "t", "pca": 3})
    frame.loc[70:, ["height", "weight"]] *= 1000
    frame.loc[70:, "soil"] = "rock"
    shop.add(frame, split="part")
    other = shop.load(dataset={"name": "t", "pca": 3})
    assert other.encoding == clean.encoding
    np.testing.assert_allclose(other.preprocessing["components"], clean.preprocessing["components"], atol=1e-5)
    weight = clean.encoding.columns[2]
    assert (weight.fill, weight.flag) == (pytest.approx(frame["weight"][:70].mean()), True)
    assert not shop.load().test.inputs[:, 4:].any()  # An unseen category lights none of the four inputs.


def test_decoding_undoes_encoding(shop):
    frame = plants()
    shop.add(frame)
    dataset = shop.load()
    columns = encoding.decode(dataset.encoding.columns, dataset.train.inputs)
    found = pd.DataFrame(
        {c.name: np.array(c.categories)[c.values] if c.categories else c.values.astype(float).round(2) for c in columns}
    )
    assert len(found.merge(frame.fillna({"soil": ""}).astype({"leaves": float}))) == 72


@pytest.mark.parametrize("name", ["t", "digits"])
def test_folds_validate_on_every_row_once_and_leave_the_test_split_alone(shop, name):
    shop.add(plants())
    whole, folds = shop.load(dataset=name), [shop.load(seed, dataset=name, folds=4) for seed in range(4)]
    held = whole.shape.train + whole.shape.validation
    assert sum(fold.shape.validation for fold in folds) == held
    assert {fold.shape.train + fold.shape.validation for fold in folds} == {held}
    assert np.ptp([np.bincount(fold.validation.labels) for fold in folds], axis=0).max() <= 1
    assert all((fold.test.labels == whole.test.labels).all() for fold in folds)
    assert shop.study(dataset=name, folds=4, seeds=[0, 2]).seeds == [0, 1, 2, 3, 8, 9, 10, 11]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"dataset": "tt"}, "did you mean 't'"),
        ({"dataset": {"name": "t", "content": "../x"}}, "filled in by the study"),
        ({"dataset": {"name": "t", "folds": 3}}, "beside seeds"),
        ({"dataset": {"name": "t", "pca": 9}}, "at most 8"),
        ({"folds": 100}, "too many"),
        ({"folds": 1}, "folds"),
        ({"grid": {"training.objective": ["error", "loss"]}}, "cannot vary"),
        (
            {
                "training": {"objective": "loss"},
                "search": {"space": {"noise.input": [0, 0.1]}, "objectives": "validation_error"},
            },
            "must agree",
        ),
    ],
)
def test_a_study_without_meaning_is_refused(shop, changes, words):
    shop.add(plants())
    with pytest.raises(SpecError, match=words):
        shop.study(**changes)


def test_a_table_stays_for_as_long_as_a_name_or_a_study_refers_to_it(shop):
    old, store = shop.add(plants()).content, shop.store
    study = shop.study()
    cells = identify(study.cells, [0])
    key = store.studies.create(study.definition, cells, study.uploads)
    new = shop.add(plants(seed=1)).content
    assert identify(shop.study().cells, [0])[0].trial_ids != cells[0].trial_ids
    shop.add(plants(seed=1), "twin")
    store.datasets.delete("t")
    assert store.datasets.table(old) and store.datasets.table(new)
    store.delete(key)
    store.datasets.delete("twin")
    assert shop.files() == []
    with pytest.raises(SpecError, match="deleted just now"):
        store.datasets.require(study.uploads)
