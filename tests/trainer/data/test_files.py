import gzip
import os
import shutil

import numpy as np
import pytest

from dropstudy_trainer import data
from dropstudy_trainer.data.source import Raw
from dropstudy_trainer.spec import DatasetSpec

MNIST, CIFAR = DatasetSpec(name="mnist"), DatasetSpec(name="cifar10")
IMAGES, LABELS = "train-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"


def assert_reads(spec, files, edges):
    dataset = data.load(spec)
    expected = zip(np.split(files.inputs, edges), np.split(files.labels, edges), strict=True)
    for split, (inputs, labels) in zip((dataset.train, dataset.validation, dataset.test), expected, strict=True):
        np.testing.assert_allclose(split.inputs, inputs / 255, rtol=1e-6)
        np.testing.assert_array_equal(split.labels, labels)
    assert dataset.train.inputs.max() == 1
    assert dataset.fingerprint == Raw(files.inputs, files.labels).fingerprint()


@pytest.mark.parametrize(
    ("folder", "name", "pack"),
    [
        pytest.param("mnist", str, bytes, id="published"),
        pytest.param("mnist", lambda name: name[:-3], gzip.decompress, id="gunzip"),
        pytest.param("mnist", lambda name: name[:-3].replace("-idx", ".idx"), gzip.decompress, id="7-zip"),
        pytest.param("mnist", str, gzip.decompress, id="browser"),
        pytest.param("MNIST/raw", lambda name: name[:-3], gzip.decompress, id="torchvision"),
    ],
)
def test_idx_files_as_people_have_them(root, small_mnist, folder, name, pack):
    small_mnist.write(root / folder, name, pack)
    before = sorted(root.rglob("*"))
    assert_reads(MNIST, small_mnist, [50, 60])
    assert sorted(root.rglob("*")) == before


@pytest.mark.parametrize("folder", ["cifar10/cifar-10-batches-bin", "cifar10", "cifar-10-batches-bin"])
def test_cifar_batches(root, small_cifar, folder):
    small_cifar.write(root / folder)
    assert_reads(CIFAR, small_cifar, [20, 25])


@pytest.fixture
def archive(root, tmp_path, small_cifar):
    small_cifar.write(tmp_path / "unpacked/cifar-10-batches-bin")
    shutil.make_archive(root / "cifar10/cifar-10-binary", "gztar", tmp_path / "unpacked")
    return root / "cifar10/cifar-10-binary.tar.gz"


def test_cifar_archive(archive, small_cifar):
    assert_reads(CIFAR, small_cifar, [20, 25])


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.95])
def test_truncated_archive_is_named(archive, share):
    os.truncate(archive, int(archive.stat().st_size * share))
    with pytest.raises(data.DataError, match=archive.name):
        data.load(CIFAR)


def test_train_size_keeps_the_first_rows(root, small_mnist):
    small_mnist.write(root / "mnist")
    whole, part = data.load(MNIST), data.load(DatasetSpec(name="mnist", train_size=7))
    np.testing.assert_array_equal(part.train.inputs, whole.train.inputs[:7])
    np.testing.assert_array_equal(part.validation.inputs, whole.validation.inputs)


@pytest.mark.parametrize(
    ("file", "damage", "words"),
    [
        (IMAGES, lambda content: content[:-100], "truncated"),
        (IMAGES, lambda content: content[:-4], "truncated"),
        (IMAGES, lambda content: b"", "truncated"),
        (IMAGES, lambda content: gzip.decompress(content)[:-1], "truncated"),
        (IMAGES, lambda content: gzip.decompress(content) + b"0", "too long"),
        (IMAGES, lambda content: content[:999] + b"flipped" + content[1006:], "cannot be read"),
        (IMAGES, lambda content: b"<html>403 Forbidden</html>", "not an IDX file"),
        (LABELS, lambda content: gzip.decompress(content)[:-1] + b"\x0a", "the label 10"),
    ],
)
def test_damaged_idx_file_is_named_and_left_alone(root, small_mnist, file, damage, words):
    path = small_mnist.write(root / "mnist") / file
    data.fingerprint(MNIST)
    path.write_bytes(damaged := damage(path.read_bytes()))
    for ask in (data.fingerprint, data.load):
        with pytest.raises(data.DataError, match=f"{file}.*{words}"):
            ask(MNIST)
    assert path.read_bytes() == damaged


def test_truncated_batch_is_named(root, small_cifar):
    os.truncate(small_cifar.write(root / "cifar10") / "data_batch_3.bin", 3073)
    with pytest.raises(data.DataError, match=r"data_batch_3\.bin is truncated"):
        data.load(CIFAR)


def test_partial_set_names_what_it_lacks(root, small_mnist):
    (small_mnist.write(root / "mnist") / LABELS).unlink()
    with pytest.raises(data.DataError, match=f"lacks {LABELS}"):
        data.load(MNIST)


@pytest.mark.parametrize(("name", "file"), [("mnist", IMAGES), ("fashion_mnist", LABELS), ("cifar10", "cifar-10-bin")])
def test_missing_set_says_where_its_files_go(root, monkeypatch, name, file):
    with pytest.raises(data.DataError, match=f"{file}.* in {root / name}$"):
        data.fingerprint(DatasetSpec(name=name))
    monkeypatch.delenv("DROPSTUDY_DATA")
    with pytest.raises(data.DataError, match=f"a folder named {name}, and set DROPSTUDY_DATA"):
        data.load(DatasetSpec(name=name))


def test_fingerprint_is_cached_until_a_file_changes(root, small_mnist, monkeypatch):
    path = small_mnist.write(root / "mnist", pack=gzip.decompress) / IMAGES
    first, stat = data.fingerprint(MNIST), path.stat()
    with monkeypatch.context() as patch:
        patch.delattr(Raw, "fingerprint")
        assert data.fingerprint(DatasetSpec(name="mnist", pca=3, train_size=5)) == first
    content = bytearray(path.read_bytes())
    content[-1] ^= 1
    while path.stat().st_ctime_ns == stat.st_ctime_ns:
        path.write_bytes(content)
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert data.fingerprint(MNIST) != first
