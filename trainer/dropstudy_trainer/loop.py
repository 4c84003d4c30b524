"""Runs trials to their outcomes. A run can be paused, saved and resumed, and trials can leave it at any time."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray

from dropstudy_trainer.check import check_kernels
from dropstudy_trainer.data.dataset import Dataset
from dropstudy_trainer.export import sequential_weights
from dropstudy_trainer.kernels import is_out_of_memory, kernels_for
from dropstudy_trainer.kernels.cpu.threads import cpu_threads
from dropstudy_trainer.measures import measure
from dropstudy_trainer.network import Network, State
from dropstudy_trainer.resident import Resident
from dropstudy_trainer.resolve import resolve
from dropstudy_trainer.sizing import stack_key
from dropstudy_trainer.spec import TrialSpec
from dropstudy_trainer.stack import Stack

Status = Literal["finished", "diverged", "pruned"]


@dataclass(frozen=True)
class Outcome:
    index: int
    """Into the run's specs."""
    status: Status
    measures: dict[str, Any]
    """Flat, and never NaN. Those of the epoch that did best on validation."""
    weights: dict[str, NDArray[Any]] | None
    """That epoch's, as the state dict of a `torch.nn.Sequential`. A diverged trial has none."""


class Run:
    """Trials with one `stack_key`. Running out of device memory raises `MemoryError`."""

    def __init__(
        self,
        specs: Sequence[TrialSpec],
        dataset: Dataset,
        device: str = "cpu",
        threads: int = 1,
        checkpoints: Sequence[bytes] | None = None,
    ) -> None:
        if len({stack_key(spec) for spec in specs}) != 1:
            raise ValueError("A run needs one or more trials, all with the same stack key")
        self.specs, self.threads, self.active = list(specs), threads, list(range(len(specs)))
        self._device, self._saved = torch.device(device), State()
        with self._computing():
            check_kernels(
                max(specs, key=lambda spec: spec.training.max_norm is not None), self._device, dataset.shape.features
            )
            data, kernels = Resident(dataset, self._device), kernels_for(self._device)
            if checkpoints is None:
                self._stack = Stack.start(self.specs, data, kernels)
            else:
                self._stack = Stack(self.specs, data, kernels, *_joined(checkpoints, len(specs)))
        self._rows = list(self.active)  # The stack may still hold trials that have left; see `_shrink`.

    @property
    def position(self) -> int:
        """Only checkpoints taken at the same position can resume together."""
        return self._stack.position

    @property
    def progress(self) -> float:
        return self.position / self._stack.timeline.end

    @property
    def epoch(self) -> int:
        """How many are complete."""
        return self._stack.timeline.at(self.position).epoch

    def advance(self, seconds: float) -> list[Outcome]:
        """Train for about this long, and for at least one chunk. Returns the trials that ended."""
        deadline, outcomes = time.monotonic() + seconds, []
        with self._computing():
            while self.active:
                self._shrink()
                self._saved = {}
                if self.position < self._stack.timeline.end:
                    outcomes += self._end([self._rows[row] for row in self._stack.train_chunk()], "diverged")
                if self.position == self._stack.timeline.end:
                    outcomes += self._end(list(self.active), "finished")
                if time.monotonic() >= deadline:
                    break
        return outcomes

    def curves(self, index: int) -> dict[str, list[float]]:
        return self._stack.record.learning_curves(self._rows.index(index), self.epoch, self.specs[0].training.objective)

    def checkpoint(self, index: int) -> bytes:
        """One trial's whole state, as safetensors."""
        with self._computing():
            self._saved = self._saved or self._stack.state()  # Trials are saved together, so one copy serves them all.
            state = _rows_of(self._saved, [self._rows.index(index)])
            return safetensors.torch.save(state | {"position": torch.tensor([self.position])})

    def stop(self, index: int) -> Outcome:
        """End a trial early, scored at its best epoch so far."""
        with self._computing():
            return self._end([index], "pruned")[0]

    def drop(self, index: int) -> None:
        self.active.remove(index)

    def _shrink(self) -> None:
        """Rebuild the stack without the trials that have left, once for however many did."""
        if self._rows != self.active:
            stack, specs = self._stack, [self.specs[index] for index in self.active]
            state = _rows_of(stack.state(), [self._rows.index(index) for index in self.active])
            self._stack, self._rows = Stack(specs, stack.data, stack.kernels, state, stack.position), list(self.active)

    def _end(self, indices: list[int], status: Status) -> list[Outcome]:
        if not indices:
            return []
        stack, rows, outcomes = self._stack, [self._rows.index(index) for index in indices], []
        measured: list[dict[str, Any]] = [{}] * len(rows)
        if status != "diverged":
            specs = [self.specs[index] for index in indices]
            progress = stack.best_progress[rows, None, None].float().to(self._device)
            measured = measure(Network(specs, _rows_of(stack.best, rows), stack.kernels), specs, stack.data, progress)
        for index, row, measures in zip(indices, rows, measured, strict=True):
            weights = None
            if status != "diverged":
                measures = measures | stack.record.ratios(row) | {"best_epoch": int(stack.record.best_epoch[row])}
                weights = sequential_weights(stack.best, row, self.specs[index].architecture)
            finite = {name: value for name, value in measures.items() if np.isfinite(value).all()}
            outcomes.append(Outcome(index, status, finite | self.curves(index) | self._provenance(row), weights))
            self.drop(index)
        return outcomes

    def _provenance(self, row: int) -> dict[str, Any]:
        return {
            "train_seconds": float(self._stack.record.seconds[row]),
            "kernels": self._stack.kernels.name,
            "device": torch.cuda.get_device_name(self._device) if self._device.type == "cuda" else self._device.type,
            "stack_size": len(self.specs),
        }

    @contextmanager
    def _computing(self) -> Iterator[None]:
        try:
            with cpu_threads(self.threads), torch.inference_mode():
                yield
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise MemoryError(f"A stack of {len(self.active)} does not fit on {self._device}: {error}") from None


def train(specs: Sequence[TrialSpec], dataset: Dataset, device: str = "cpu", threads: int = 1) -> list[Outcome]:
    """Train one stack to its end. Outcomes are in the order of the specs."""
    return sorted(Run(specs, dataset, device, threads).advance(math.inf), key=lambda outcome: outcome.index)


def warm_up() -> None:
    """Load the commonest kernels, so that a fresh worker's first trial starts at once."""
    spec = resolve({"dataset": "digits", "architecture": {"hidden": [1]}, "scheme": "dropout"}).spec
    with cpu_threads(1), torch.inference_mode():
        check_kernels(spec, torch.device("cpu"))


def _rows_of(state: State, rows: list[int]) -> State:
    return {name: tensor[rows] for name, tensor in state.items()}


def _joined(checkpoints: Sequence[bytes], trials: int) -> tuple[State, int]:
    states = [safetensors.torch.load(checkpoint) for checkpoint in checkpoints]
    positions = {int(state.pop("position")) for state in states}
    if len(states) != trials or len(positions) != 1:
        raise ValueError(f"{trials} trials need as many checkpoints of one position, not {len(states)} of {positions}")
    return {name: torch.cat([state[name] for state in states]) for name in states[0]}, positions.pop()
