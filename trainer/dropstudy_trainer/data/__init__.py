"""Data sets: their sizes, their identity and their arrays. Imports no torch."""

from dropstudy_trainer.data.arcs import Arcs
from dropstudy_trainer.data.cifar10 import CIFAR10
from dropstudy_trainer.data.dataset import DataError, Dataset, Shape, Split
from dropstudy_trainer.data.digits import Digits
from dropstudy_trainer.data.mnist import FASHION_MNIST, MNIST
from dropstudy_trainer.data.prepare import Preparation
from dropstudy_trainer.data.source import Source
from dropstudy_trainer.fields import SpecError, nearest
from dropstudy_trainer.spec import DatasetSpec

__all__ = ["SOURCES", "DataError", "Dataset", "Shape", "Split", "fingerprint", "load", "normalise", "shape"]

SOURCES: dict[str, Source] = {
    "digits": Digits(),
    "arcs": Arcs(),
    "mnist": MNIST,
    "fashion_mnist": FASHION_MNIST,
    "cifar10": CIFAR10,
}


def normalise(spec: DatasetSpec) -> DatasetSpec:
    """One form for equal data, with defaults filled in. Reads no file. Raises `SpecError`."""
    source = _source(spec)
    spec = source.normalise(spec)
    if spec.pca and spec.pca > (features := source.shape(spec).features):
        raise SpecError("dataset.pca", f"must be at most {features}, the number of features in {spec.name}", spec.pca)
    return spec


def shape(spec: DatasetSpec) -> Shape:
    """The sizes that `load` will give. Reads no file. Raises `SpecError`."""
    spec = normalise(spec)
    sizes = _source(spec).shape(spec)
    return sizes._replace(features=spec.pca or sizes.features, train=spec.train_size or sizes.train)


def fingerprint(spec: DatasetSpec) -> str:
    """A hash of the decoded raw data, however its files are packed. Downloads if need be. Raises `DataError`."""
    return Preparation(_source(spec), normalise(spec)).fingerprint


def load(spec: DatasetSpec) -> Dataset:
    """The prepared splits. Downloads if need be. Raises `DataError`."""
    return Preparation(_source(spec), normalise(spec)).dataset()


def _source(spec: DatasetSpec) -> Source:
    if spec.name not in SOURCES:
        raise SpecError("dataset", f"unknown data set; {nearest(spec.name, SOURCES)}", spec.name)
    return SOURCES[spec.name]
