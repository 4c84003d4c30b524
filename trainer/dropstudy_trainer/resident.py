"""A data set as tensors on the training device."""

import warnings
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from dropstudy_trainer.data.dataset import Dataset, Split


class Examples(NamedTuple):
    inputs: Tensor
    labels: Tensor


class Resident:
    def __init__(self, dataset: Dataset, device: torch.device) -> None:
        self.shape, self.device = dataset.shape, device
        self.train, self.validation, self.test = map(self._moved, (dataset.train, dataset.validation, dataset.test))

    @cached_property
    def refit(self) -> Examples:
        return Examples(*map(torch.cat, zip(self.train, self.validation, strict=True)))

    def _moved(self, split: Split) -> Examples:
        with warnings.catch_warnings():
            # Workers share read-only arrays. Nothing writes to them, and a copy for each would be most of its memory.
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            return Examples(*(torch.from_numpy(array).to(self.device) for array in split))
