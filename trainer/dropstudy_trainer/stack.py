"""Trials that train as one computation, chunk by chunk."""

import math
import time
from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dropstudy_trainer.initial import initial_state
from dropstudy_trainer.kernels.cpu.draws import fill_permutations
from dropstudy_trainer.kernels.interface import Kernels
from dropstudy_trainer.network import Network, State
from dropstudy_trainer.optimizers import Schedules
from dropstudy_trainer.record import Record
from dropstudy_trainer.replay import stepper
from dropstudy_trainer.resident import Examples, Resident
from dropstudy_trainer.scoring import clean_score, significant
from dropstudy_trainer.site import Chunk, Moment
from dropstudy_trainer.sizing import widths
from dropstudy_trainer.spec import TrialSpec
from dropstudy_trainer.streams import Purpose, child_keys, root_keys
from dropstudy_trainer.timeline import Place, Timeline

DIVERGED_LOSS = 1000
"""A trial has diverged when an epoch's mean loss is not finite, or is this many times the loss of guessing."""


def under(prefix: str, state: State) -> State:
    return {f"{prefix}/{name}": tensor for name, tensor in state.items()}


def within(prefix: str, state: State) -> State:
    return {name.removeprefix(f"{prefix}/"): tensor for name, tensor in state.items() if name.startswith(f"{prefix}/")}


class Stack:
    """All that it knows is in `state()`, so a stack can be split, saved, and put together from other trials."""

    def __init__(
        self, specs: Sequence[TrialSpec], data: Resident, kernels: Kernels, state: State, position: int
    ) -> None:
        self.specs, self.data, self.kernels, self.position = specs, data, kernels, position
        self.timeline = Timeline(specs[0].training, data.shape)
        self.record = Record({name: tensor.cpu() for name, tensor in within("record", state).items()})
        self.best = self._on_device(within("best", state))
        self._training, self._keys = specs[0].training, root_keys(spec.seed for spec in specs)
        trainings, rate = [spec.training for spec in specs], self._training.refit_learning_rate
        self._schedules = Schedules(trainings)
        self._refit_schedules = rate and Schedules([t.model_copy(update={"learning_rate": rate}) for t in trainings])
        self._train_from(self._on_device(within("now", state)))
        self._loss_sum = state["loss_sum"].to(data.device)
        self._order: Tensor | None = self._shuffled(self.timeline.at(position))
        frozen = self._on_device(within("frozen", state))
        self._frozen = Network(specs, frozen, kernels) if frozen else None

    @classmethod
    def start(cls, specs: Sequence[TrialSpec], data: Resident, kernels: Kernels) -> Self:
        keys = torch.from_numpy(child_keys(root_keys(spec.seed for spec in specs), Purpose.INIT)).to(data.device)
        initial = initial_state(specs[0].architecture, widths(specs[0], data.shape), keys, kernels)
        record = Record.blank(len(specs), specs[0].training.epochs)
        state = under("now", initial) | under("best", initial) | under("record", record.tensors)
        return cls(specs, data, kernels, state | {"loss_sum": torch.zeros_like(record.seconds)}, 0)

    def state(self) -> State:
        state = under("now", self.network.state(moments=True)) | under("record", self.record.tensors)
        frozen = self._frozen.state() if self._frozen else {}
        return state | under("best", self.best) | under("frozen", frozen) | {"loss_sum": self._loss_sum}

    @property
    def best_progress(self) -> Tensor:
        """The share of training that had passed in the middle of each trial's best epoch."""
        return (self.record.best_epoch - 0.5).clamp(min=0) / self._training.epochs

    def train_chunk(self) -> list[int]:
        """Returns the trials that have diverged, which the caller must take out."""
        started, place = time.perf_counter(), self.timeline.at(self.position)
        if self.position == self.timeline.refit_start:
            self._train_from(self.best)
        steps = np.array(place.steps)[:, None]
        done = (place.epoch - place.refit * self._training.epochs) * place.epoch_steps + steps
        schedules, progress = self._schedule(place, done)
        progress = np.broadcast_to(progress, (len(steps), len(self.specs)))
        keys = child_keys(self._keys[None], Purpose.NOISE, place.epoch, steps)
        numbers = schedules.step_numbers(done, progress)
        keys_at, progress_at, numbers_at = (
            torch.from_numpy(table).to(self.data.device)
            for table in (keys, progress[..., None, None].astype(np.float32), numbers)
        )
        (inputs, labels), batches = self._batches(place, progress_at[0])
        losses = []
        for batch, *moment, its_numbers in zip(batches, keys_at, progress_at, numbers_at, strict=True):
            losses.append(self._step(torch.embedding(inputs, batch), labels.take(batch), Moment(*moment), its_numbers))
        self._loss_sum += torch.cat(losses, dim=1).double().mean((1, 2)) * (place.rows.stop - place.rows.start)
        diverged = self._close_epoch(place) if place.rows.stop == place.epoch_rows else []
        self.position += 1
        self.record.seconds += (time.perf_counter() - started) / len(self.specs)
        return diverged

    def _schedule(self, place: Place, done: NDArray[np.int64]) -> tuple[Schedules, NDArray[np.float64]]:
        """The schedules in force, and the share of them that has passed after `done` steps of this phase."""
        if not place.refit:
            return self._schedules, done / (self._training.epochs * place.epoch_steps)
        if self._refit_schedules:
            return self._refit_schedules, done / (self._training.refit_epochs * place.epoch_steps)
        return self._schedules, self.best_progress.numpy()

    def _batches(self, place: Place, progress: Tensor) -> tuple[Examples, Sequence[Tensor]]:
        """Examples, and for each step the rows of them that each trial trains on."""
        examples, size = self.data.refit if place.refit else self.data.train, self._training.batch_size
        if self._order is None:
            self._order = self._shuffled(place)
        rows = self._order[:, place.rows]
        if not self.network.scheme.replaces_data(place.epoch):
            return examples, rows.split(size, dim=1)
        self._frozen = self._frozen or Network(self.specs, self.network.state(), self.kernels)
        keys = torch.from_numpy(child_keys(self._keys, Purpose.DATA, place.epoch, place.steps.start))
        chunk = Chunk(self._frozen, Moment(keys.to(rows.device), progress), examples.inputs[rows], {})
        inputs = torch.stack(self.network.scheme.on_data(chunk), dim=2)
        self.record.add_ratios(chunk.ratios)
        copies, labels = inputs.shape[2], examples.labels[rows]
        rows = torch.arange(labels.numel() * copies, device=rows.device).view(len(rows), -1)
        return Examples(inputs.flatten(0, 2), labels.repeat_interleave(copies)), rows.split(size * copies, dim=1)

    def _shuffled(self, place: Place) -> Tensor:
        order = np.empty((len(self.specs), place.epoch_rows), np.int64)
        fill_permutations(child_keys(self._keys, Purpose.ORDER, place.epoch), order)
        return torch.from_numpy(order).to(self.data.device)

    def _close_epoch(self, place: Place) -> list[int]:
        loss = significant(self._loss_sum / place.epoch_rows)
        self._loss_sum.zero_()
        self._order = self._frozen = None
        healthy = loss < DIVERGED_LOSS * math.log(max(self.data.shape.classes, 2))
        if not place.refit:
            validation = clean_score(self.network, self.data.validation)
            healthy &= validation.loss.isfinite()
            improved = self.record.close_epoch(place.epoch, loss, validation, self._training.objective)
            if improved.any():
                now, where = self.network.state(), improved.to(self.data.device)[:, None, None]
                self.best = now if improved.all() else {name: now[name].where(where, self.best[name]) for name in now}
        elif self._training.epochs + self._training.refit_epochs - place.epoch <= (self._training.average_last or 0):
            test = clean_score(self.network, self.data.test)
            healthy &= test.loss.isfinite()
            self.record.add_ratios({"test_error.refit": (test.error, torch.ones_like(test.error))})
        diverged: list[int] = (~healthy).nonzero()[:, 0].tolist()
        return diverged

    def _train_from(self, state: State) -> None:
        self.network = Network(self.specs, state, self.kernels, trainable=True)
        self._step = stepper(self.network, self.data.device)

    def _on_device(self, state: State) -> State:
        return {name: tensor.to(self.data.device) for name, tensor in state.items()}
