"""MNIST (LeCun, Cortes and Burges; CC BY-SA 3.0) and Fashion-MNIST (Zalando Research; MIT), in the IDX format."""

import gzip
import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dropstudy_trainer.data.dataset import DataError, Shape
from dropstudy_trainer.data.files import Download, check_size, find, reading
from dropstudy_trainer.data.source import Published, Raw
from dropstudy_trainer.spec import DatasetSpec

FILES = (
    "train-images-idx3-ubyte.gz",
    "train-labels-idx1-ubyte.gz",
    "t10k-images-idx3-ubyte.gz",
    "t10k-labels-idx1-ubyte.gz",
)
SIDE = 28


@dataclass(frozen=True)
class IdxImages(Published):
    download: Download
    other_folders: tuple[str, ...]
    """Where other tools put the same files."""
    class_names: tuple[str, ...] = Published.class_names
    scale: float = 1 / 255
    image: tuple[int, ...] | None = (28, 28)
    sizes: Shape = Shape(features=SIDE * SIDE, classes=10, train=50_000, validation=10_000, test=10_000)  # noqa: RUF009

    def shape(self, spec: DatasetSpec) -> Shape:
        return self.sizes

    def own_files(self) -> list[Path] | None:
        folders = [folder + raw for folder in (self.download.name, *self.other_folders) for raw in ("", "/raw")]
        return find(folders, [_spellings(name) for name in FILES])

    def read(self, spec: DatasetSpec, files: Sequence[Path]) -> Raw:
        rows = (self.sizes.train + self.sizes.validation, self.sizes.test)
        images = [_read_idx(path, count, SIDE, SIDE) for path, count in zip(files[::2], rows, strict=True)]
        labels = [_read_idx(path, count) for path, count in zip(files[1::2], rows, strict=True)]
        for path, part in zip(files[1::2], labels, strict=True):
            if part.max() >= self.sizes.classes:
                raise DataError(f"{path} is damaged: it has the label {part.max()}")
        return Raw(np.concatenate(images).reshape(sum(rows), -1), np.concatenate(labels))


def _spellings(name: str) -> tuple[str, ...]:
    """As published, as gunzip leaves it, and as stored inside MNIST's archives, which is what 7-Zip writes."""
    plain = name.removesuffix(".gz")
    return name, plain, plain.replace("-idx", ".idx")


def _read_idx(path: Path, *dimensions: int) -> NDArray[np.uint8]:
    header = struct.pack(f">HBB{len(dimensions)}I", 0, 8, len(dimensions), *dimensions)
    size = len(header) + math.prod(dimensions)
    with reading(path), path.open("rb") as file:
        # Browsers may decompress a download and keep its name.
        content = (gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file).read(size + 1)
    if not header.startswith(content[: len(header)]):
        raise DataError(f"{path} is not an IDX file of {' × '.join(map(str, dimensions))} bytes")
    check_size(path, len(content), size)
    return np.frombuffer(content, np.uint8, offset=len(header)).reshape(dimensions)


def _download(name: str, urls: tuple[str, ...], *sha256: str) -> Download:
    return Download(name, urls, dict(zip(FILES, sha256, strict=True)))


MNIST = IdxImages(
    _download(
        "mnist",
        ("https://storage.googleapis.com/cvdf-datasets/mnist/", "https://ossci-datasets.s3.amazonaws.com/mnist/"),
        "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    ),
    other_folders=("MNIST",),
)

FASHION_MNIST = IdxImages(
    _download(
        "fashion_mnist",
        ("https://storage.googleapis.com/tensorflow/tf-keras-datasets/",),
        "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
        "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
        "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
        "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
    ),
    other_folders=("FashionMNIST", "fashion-mnist"),
    class_names=("t-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot"),
)
