"""What each trial of a stack has shown so far."""

from collections.abc import Mapping
from typing import Any, Self

import torch
from torch import Tensor

from dropstudy_trainer.network import State
from dropstudy_trainer.scoring import Score

CURVES = ("curve.train_loss", "curve.validation_error", "curve.validation_loss", "curve.validation_balanced_error")


class Record:
    """Float64 tensors on the CPU, with a leading trial axis so that they are split and saved like any other state."""

    def __init__(self, tensors: State) -> None:
        self.tensors = tensors
        self.curves, self.best_epoch, self.seconds = tensors["curves"], tensors["best_epoch"], tensors["seconds"]

    @classmethod
    def blank(cls, trials: int, epochs: int) -> Self:
        shapes = {"curves": (trials, epochs, len(CURVES)), "best_epoch": (trials,), "seconds": (trials,)}
        return cls({name: torch.zeros(shape, dtype=torch.float64) for name, shape in shapes.items()})

    def close_epoch(self, epoch: int, train_loss: Tensor, validation: Score, objective: str) -> Tensor:
        """Which trials do better on validation than ever before."""
        scores = [train_loss, validation.error, validation.loss, validation.balanced_error]
        self.curves[:, epoch] = torch.stack(scores, dim=1)
        curve = self.curves[:, :, CURVES.index(f"curve.validation_{objective}")]
        best = curve.gather(1, self.best_epoch.long()[:, None] - 1)[:, 0] if epoch else torch.inf
        improved = (curve[:, epoch] < best) | (epoch == 0)
        self.best_epoch.masked_fill_(improved, epoch + 1)
        return improved

    def add_ratios(self, ratios: Mapping[str, tuple[Tensor, Tensor]]) -> None:
        """Add to the numerator and the denominator of measures that are a ratio of sums."""
        for name, parts in ratios.items():
            added = torch.stack(parts, dim=1).double().cpu()
            self.tensors[f"ratio.{name}"] = self.tensors.get(f"ratio.{name}", 0) + added

    def ratios(self, trial: int) -> dict[str, float]:
        sums = {name: each[trial].tolist() for name, each in self.tensors.items() if name.startswith("ratio.")}
        return {name.removeprefix("ratio."): over / under for name, (over, under) in sums.items() if under}

    def learning_curves(self, trial: int, epochs: int, objective: str) -> dict[str, Any]:
        """Up to the last epoch whose values are all finite. The balanced error's is kept only as an objective."""
        curves = self.curves[trial, :epochs]
        names = CURVES if objective == "balanced_error" else CURVES[:-1]
        return dict(zip(names, curves[curves.isfinite().all(1)].T.tolist(), strict=False))
