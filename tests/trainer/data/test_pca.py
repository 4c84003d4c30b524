import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from dropstudy_trainer import data
from dropstudy_trainer.data import pca
from dropstudy_trainer.data.cache import cached
from dropstudy_trainer.spec import DatasetSpec


def test_matches_scikit_learn_fitted_on_the_training_split(monkeypatch):
    from sklearn.decomposition import PCA

    monkeypatch.setattr(pca, "BLOCK_ROWS", 100)
    plain, reduced = data.load(DatasetSpec(name="digits")), data.load(DatasetSpec(name="digits", pca=12))
    reference = PCA(12, svd_solver="full").fit(plain.train.inputs.astype(np.float64))
    for split in ("train", "validation", "test"):
        expected = reference.transform(getattr(plain, split).inputs)
        np.testing.assert_allclose(getattr(reduced, split).inputs, expected, atol=1e-4)


@pytest.fixture
def fits(root, small_mnist, monkeypatch):
    """Records each fit."""
    small_mnist.write(root / "mnist")
    calls, fit = [], pca.fit
    monkeypatch.setattr(pca, "fit", lambda raw, scale: calls.append(len(raw)) or fit(raw, scale))
    return calls


def test_one_fit_serves_every_width_and_size(fits):
    wide = data.load(DatasetSpec(name="mnist", pca=9))
    narrow = data.load(DatasetSpec(name="mnist", pca=4, train_size=2))
    np.testing.assert_allclose(narrow.train.inputs, wide.train.inputs[:2, :4], atol=1e-5)
    assert fits == [50]


def test_preprocessing_turns_raw_rows_into_inputs(fits, small_mnist):
    dataset = data.load(DatasetSpec(name="mnist", pca=5))
    scale, mean, components = (dataset.preprocessing[part] for part in ("scale", "mean", "components"))
    np.testing.assert_allclose((small_mnist.inputs[60:] * scale - mean) @ components, dataset.test.inputs, atol=1e-5)


def test_damaged_cache_is_rebuilt(fits, tmp_path):
    spec = DatasetSpec(name="mnist", pca=5)
    first = data.load(spec).test.inputs.copy()
    for path in (tmp_path / "cache").rglob("*.npy"):
        path.write_bytes(path.read_bytes()[:-8])
    np.testing.assert_array_equal(data.load(spec).test.inputs, first)
    assert fits == [50, 50]


def test_works_without_a_cache(fits, tmp_path, caplog):
    (tmp_path / "cache").write_text("a file, so that nothing can be written under it")
    assert data.load(DatasetSpec(name="mnist", pca=5)).shape.features == 5
    assert "DROPSTUDY_CACHE" in caplog.text


def test_concurrent_writers_compute_once():
    calls = []

    def compute():
        calls.append(1)
        time.sleep(0.1)
        return np.arange(100_000)

    with ThreadPoolExecutor(4) as pool:
        arrays = list(pool.map(lambda _: cached("kind", "key", compute, keep=1), range(4)))
    assert calls == [1]
    assert all((array == np.arange(100_000)).all() for array in arrays)


def test_cache_is_bounded(tmp_path):
    for key in range(6):
        cached("kind", key, lambda: np.zeros(3), keep=2)
    assert len(list((tmp_path / "cache/kind").glob("*.npy"))) == 2
