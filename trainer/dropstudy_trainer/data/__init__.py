"""Data sets: their sizes, their identity and their arrays. Imports no torch."""

from functools import lru_cache

from dropstudy_trainer.data import table
from dropstudy_trainer.data.arcs import Arcs
from dropstudy_trainer.data.cifar10 import CIFAR10
from dropstudy_trainer.data.dataset import DataError, Dataset, Shape, Split
from dropstudy_trainer.data.digits import Digits
from dropstudy_trainer.data.mnist import FASHION_MNIST, MNIST
from dropstudy_trainer.data.prepare import Preparation, split_sizes
from dropstudy_trainer.data.source import Published, Source
from dropstudy_trainer.errors import SpecError, nearest
from dropstudy_trainer.spec import DatasetSpec

__all__ = [
    "SOURCES",
    "DataError",
    "Dataset",
    "Shape",
    "Split",
    "fingerprint",
    "image",
    "load",
    "needs_download",
    "normalise",
    "shape",
]

SOURCES: dict[str, Source] = {
    "digits": Digits(),
    "arcs": Arcs(),
    "mnist": MNIST,
    "fashion_mnist": FASHION_MNIST,
    "cifar10": CIFAR10,
}


def normalise(spec: DatasetSpec) -> DatasetSpec:
    """One form for equal data, with defaults filled in. Reads no built-in data set's files. Raises `SpecError`."""
    spec = Arcs.normalise(spec) if spec.name == "arcs" else _within_training_split(spec)
    if spec.pca and spec.pca > (features := min(_sizes(fold).features for fold in _folds(spec))):
        raise SpecError("dataset.pca", f"must be at most {features}, the number of features in {spec.name}", spec.pca)
    return spec


def shape(spec: DatasetSpec) -> Shape:
    """The sizes that `load` will give. Raises `SpecError`."""
    sizes = _sizes(spec := normalise(spec))
    return sizes._replace(features=spec.pca or sizes.features, train=spec.train_size or sizes.train)


def image(spec: DatasetSpec) -> tuple[int, ...] | None:
    """The shape of a raw row, if it is a picture."""
    return table.find(spec).image if spec.content else _source(spec).image


def needs_download(name: str) -> bool:
    """Whether its first use would start one. Raises `DataError`."""
    source = SOURCES.get(name)
    return isinstance(source, Published) and source.download.is_due and not source.own_files()


def fingerprint(spec: DatasetSpec) -> str:
    """A hash of the decoded raw data, however its files are packed. Downloads if need be. Raises `DataError`."""
    return spec.content or Preparation(_source(spec), normalise(spec)).fingerprint


def load(spec: DatasetSpec) -> Dataset:
    """The prepared splits. Downloads if need be. Raises `DataError` and `SpecError`."""
    spec = normalise(spec)
    return table.find(spec).dataset(spec) if spec.content else Preparation(_source(spec), spec).dataset()


@lru_cache(maxsize=4096)
def _within_training_split(spec: DatasetSpec) -> DatasetSpec:
    if spec.arc_length is not None:
        raise SpecError("dataset.arc_length", "applies only to the data set arcs", spec.arc_length)
    whole = spec.model_copy(update={"train_size": None})
    rows = [_sizes(fold).train for fold in _folds(whole)]
    if spec.train_size is not None and spec.train_size > min(rows):
        rule = f"must be at most {min(rows)}, the size of the training split of {spec.name}"
        raise SpecError("dataset.train_size", rule, spec.train_size)
    return whole if spec.train_size == max(rows) else spec


def _folds(spec: DatasetSpec) -> list[DatasetSpec]:
    return [spec.model_copy(update={"fold": fold}) for fold in range(spec.folds or 0)] or [spec]


@lru_cache(maxsize=4096)
def _sizes(spec: DatasetSpec) -> Shape:
    return table.find(spec).shape(spec) if spec.content else split_sizes(_source(spec), spec)


def _source(spec: DatasetSpec) -> Source:
    if spec.name not in SOURCES:
        raise SpecError("dataset", f"unknown data set; {nearest(spec.name, SOURCES)}", spec.name)
    return SOURCES[spec.name]
