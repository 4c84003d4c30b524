"""Small stand-ins for the downloadable data sets, read by the real readers."""

import dataclasses
import gzip
import struct

import numpy as np
import pytest

from dropstudy_trainer import data
from dropstudy_trainer.data import cifar10, mnist


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """An empty DROPSTUDY_DATA, with a fresh cache and no downloads."""
    monkeypatch.setenv("DROPSTUDY_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("DROPSTUDY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("DROPSTUDY_MIRROR", "off")
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@dataclasses.dataclass
class Files:
    inputs: np.ndarray
    labels: np.ndarray
    content: dict[str, bytes]

    def write(self, folder, name=lambda name: name, pack=lambda content: content):
        folder.mkdir(parents=True, exist_ok=True)
        for file, content in self.content.items():
            (folder / name(file)).write_bytes(pack(content))
        return folder


def examples(rows, features):
    random = np.random.default_rng(0)
    return random.integers(0, 256, (rows, features), np.uint8), random.integers(0, 10, rows, np.uint8)


@pytest.fixture
def small_mnist(monkeypatch):
    """`mnist` with splits of 50, 10 and 10."""
    monkeypatch.setitem(data.SOURCES, "mnist", dataclasses.replace(mnist.MNIST, sizes=data.Shape(784, 10, 50, 10, 10)))
    inputs, labels = examples(70, 784)
    content = []
    for rows in (slice(60), slice(60, 70)):
        content.append(struct.pack(">4I", 2051, len(labels[rows]), 28, 28) + inputs[rows].tobytes())
        content.append(struct.pack(">2I", 2049, len(labels[rows])) + labels[rows].tobytes())
    return Files(inputs, labels, dict(zip(mnist.FILES, map(gzip.compress, content), strict=True)))


@pytest.fixture
def small_cifar(monkeypatch):
    """`cifar10` with 5 images in each batch."""
    monkeypatch.setitem(data.SOURCES, "cifar10", dataclasses.replace(cifar10.CIFAR10, batch_rows=5))
    inputs, labels = examples(30, 3072)
    batches = np.column_stack([labels, inputs]).reshape(6, -1)
    return Files(inputs, labels, {name: rows.tobytes() for name, rows in zip(cifar10.BATCHES, batches, strict=True)})
