"""CIFAR-10 (Krizhevsky, Nair and Hinton), in its binary layout: a label and 3,072 pixels for each image."""

import tarfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np

from dropstudy_trainer.data.dataset import DataError, Shape
from dropstudy_trainer.data.files import Download, check_size, find, reading
from dropstudy_trainer.data.source import Published, Raw
from dropstudy_trainer.spec import DatasetSpec

BATCHES = (*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin")
ARCHIVE = "cifar-10-binary.tar.gz"
PIXELS = 3072


@dataclass(frozen=True)
class Cifar10(Published):
    download: Download
    batch_rows: int = 10_000

    class_names = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
    scale = 1 / 255
    image = (3, 32, 32)

    def shape(self, spec: DatasetSpec) -> Shape:
        return Shape(PIXELS, 10, train=4 * self.batch_rows, validation=self.batch_rows, test=self.batch_rows)

    def own_files(self) -> list[Path] | None:
        folders = ["cifar10/cifar-10-batches-bin", "cifar10", "cifar-10-batches-bin"]
        unpacked = find(folders, [[name] for name in BATCHES])
        return unpacked or find(["cifar10", "."], [[ARCHIVE, ARCHIVE.removesuffix(".gz")]])

    def read(self, spec: DatasetSpec, files: Sequence[Path]) -> Raw:
        inputs = np.empty((len(BATCHES), self.batch_rows, PIXELS), np.uint8)
        labels = np.empty((len(BATCHES), self.batch_rows), np.uint8)
        size, missing = self.batch_rows * (1 + PIXELS), set(BATCHES)
        for name, where, file in _batches(files):
            with reading(where):
                content = file.read(size + 1)
            check_size(where, len(content), size)
            rows, index = np.frombuffer(content, np.uint8).reshape(self.batch_rows, -1), BATCHES.index(name)
            if rows[:, 0].max() >= len(self.class_names):
                raise DataError(f"{where} is damaged: it has the label {rows[:, 0].max()}")
            labels[index], inputs[index] = rows[:, 0], rows[:, 1:]
            missing.discard(name)
        if missing:
            raise DataError(f"{files[0]} is truncated, or is another archive: it lacks {', '.join(sorted(missing))}")
        return Raw(inputs.reshape(-1, PIXELS), labels.reshape(-1))


def _batches(files: Sequence[Path]) -> Iterator[tuple[str, str, IO[bytes]]]:
    """Each batch's name, its place and its content. An archive is read as it is, and never unpacked."""
    for path in files:
        with reading(path), path.open("rb") as file:
            if path.name in BATCHES:
                yield path.name, str(path), file
                continue
            with tarfile.open(fileobj=file) as archive:
                for member in archive:
                    name = PurePosixPath(member.name).name
                    if name in BATCHES and member.isfile() and (content := archive.extractfile(member)):
                        yield name, f"{name} in {path}", content


CIFAR10 = Cifar10(
    Download(
        "cifar10",
        ("https://www.cs.toronto.edu/~kriz/",),
        {ARCHIVE: "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"},
    )
)
