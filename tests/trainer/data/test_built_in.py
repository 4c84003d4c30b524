import subprocess
import sys

import numpy as np
import pytest

from dropstudy_trainer import data
from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.spec import DatasetSpec


def joined(dataset):
    return [np.concatenate(part) for part in zip(dataset.train, dataset.validation, dataset.test, strict=True)]


def test_digits_are_those_of_scikit_learn_each_once():
    from sklearn.datasets import load_digits

    inputs, labels = joined(data.load(DatasetSpec(name="digits")))
    ours, theirs = np.column_stack([inputs * 16, labels]), np.column_stack(load_digits(return_X_y=True))
    assert sorted(ours.tolist()) == sorted(theirs.tolist())


def test_digits_are_stratified_in_every_split_and_subset():
    dataset = data.load(DatasetSpec(name="digits", train_size=100))
    for split in (dataset.train, dataset.validation, dataset.test):
        assert np.ptp(np.bincount(split.labels, minlength=10)) <= 2


@pytest.mark.parametrize(("name", "fingerprint"), [("digits", "cd549513"), ("arcs", "cb99738b")])
def test_splits_never_change(name, fingerprint):
    """Trial ids hash these, so a change would retrain every stored trial."""
    assert data.fingerprint(DatasetSpec(name=name)).startswith(fingerprint)


def test_loading_digits_imports_nothing_slow():
    code = (
        "import sys; from dropstudy_trainer import data, spec; data.load(spec.DatasetSpec(name='digits'));"
        "print(*{'torch', 'sklearn', 'scipy', 'pooch', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


@pytest.mark.parametrize("length", [1, 30, 1500])
def test_arcs_take_turns_around_the_circle(length):
    dataset = data.load(DatasetSpec(name="arcs", arc_length=length, train_size=1000))
    inputs, labels = joined(dataset)
    index = np.rint(np.arctan2(inputs[:, 1], inputs[:, 0]) * 15_000 / (2 * np.pi)).astype(int) % 15_000
    assert dataset.shape == (2, 10, 1000, 7000, 7000)
    assert sorted(index) == list(range(15_000))
    assert np.allclose(np.linalg.norm(inputs, axis=1), 1)
    assert (labels == index // length % 10).all()


@pytest.mark.parametrize(
    "given",
    [
        {"name": "digits"},
        {"name": "digits", "train_size": 1, "pca": 64},
        {"name": "arcs"},
        {"name": "arcs", "train_size": 14_998, "pca": 1},
        {"name": "arcs", "train_size": 7},
    ],
)
def test_shape_foretells_what_is_loaded(given):
    spec = DatasetSpec(**given)
    dataset = data.load(spec)
    assert dataset.shape == data.shape(spec)
    assert dataset.fingerprint == data.fingerprint(spec)
    for inputs, labels in (dataset.train, dataset.validation, dataset.test):
        assert (inputs.dtype, labels.dtype, inputs.flags.c_contiguous) == (np.float32, np.int64, True)


def test_shape_needs_no_files():
    assert data.shape(DatasetSpec(name="mnist")) == (784, 10, 50_000, 10_000, 10_000)
    assert data.shape(DatasetSpec(name="cifar10", pca=800)) == (800, 10, 40_000, 10_000, 10_000)


def test_equal_data_has_one_form():
    assert data.normalise(DatasetSpec(name="mnist", train_size=50_000)) == DatasetSpec(name="mnist")
    assert data.normalise(DatasetSpec(name="arcs")) == DatasetSpec(name="arcs", train_size=5000, arc_length=500)


@pytest.mark.parametrize(
    ("given", "field", "words"),
    [
        ({"name": "MNIST"}, "dataset", "did you mean 'mnist'"),
        ({"name": "../mnist/x"}, "dataset", "unknown data set"),
        ({"name": "digits", "pca": 65}, "dataset.pca", "at most 64"),
        ({"name": "mnist", "train_size": 60_000}, "dataset.train_size", "at most 50000"),
        ({"name": "mnist", "arc_length": 10}, "dataset.arc_length", "only to the data set arcs"),
        ({"name": "arcs", "arc_length": 7}, "dataset.arc_length", "divide 1500"),
        ({"name": "arcs", "train_size": 14_999}, "dataset.train_size", "at most 14998"),
    ],
)
def test_options_without_meaning_are_refused(given, field, words):
    with pytest.raises(SpecError, match=words) as caught:
        data.shape(DatasetSpec(**given))
    assert caught.value.field == field
