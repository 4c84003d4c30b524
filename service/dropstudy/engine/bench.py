"""Carries out orders on one stack at a time. Runs inside a worker, and is the service's only importer of torch."""

import gc
import time
import traceback

import safetensors.numpy
import torch

from dropstudy.engine.messages import Ending, Failure, Order, Report, Start
from dropstudy.models.best import contenders
from dropstudy_trainer import loop


class Bench:
    def __init__(self, gpus: float) -> None:
        self.gpu_bytes: int | None = None
        self.warning: str | None = None
        if gpus and torch.cuda.is_available():
            self.gpu_bytes = int(torch.cuda.get_device_properties(0).total_memory * gpus)
        elif gpus:
            self.warning = "a worker holds a GPU that its torch cannot use, so it trains on the CPU"
        self._run: loop.Run | None = None
        self._ids: list[str] = []
        self._keep_weights: frozenset[str] = frozenset()
        self._cell_size = 0
        self._threaded = [0.0, 0.0]
        """The stack's progress so far, and the same weighted by the threads that made it."""
        loop.warm_up()

    def carry_out(self, order: Order) -> Report:
        report = Report(order.worker)
        try:
            self._carry_out(order, report)
        except Exception as error:
            traceback.print_exc()
            reason = "".join(traceback.format_exception_only(error)).strip()[:1000]
            unreadable = order.start and order.start.checkpoints and not self._run
            kind = "memory" if isinstance(error, MemoryError) else "checkpoint" if unreadable else "error"
            report.failure = Failure(kind, reason)  # type: ignore[arg-type]
        if report.failure or not (self._run and self._run.active):
            self._release()
        return report

    def _carry_out(self, order: Order, report: Report) -> None:
        if run := self._run:
            for index in list(run.active):
                if self._ids[index] in order.drop:
                    run.drop(index)
                elif self._ids[index] in order.prune:
                    self._note([run.stop(index)], report)
            del run
        if order.start:
            self._take_up(order.start, order.threads)
        if not (run := self._run) or not run.active:
            return
        if order.checkpoint:
            report.checkpoints = {self._ids[index]: run.checkpoint(index) for index in run.active}
            report.position = run.position
        else:
            run.threads = order.threads
            before = run.progress
            self._advance(run, order, report)
            made = run.progress - before
            self._threaded = [self._threaded[0] + made, self._threaded[1] + made * order.threads]
            for ending in report.ended.values():
                ending.measures["threads"] = round(self._threaded[1] / self._threaded[0], 2) if made else 1.0
        report.progress, report.epoch = run.progress, run.epoch

    def _take_up(self, start: Start, threads: int) -> None:
        self._release()
        self._ids, self._keep_weights = list(start.specs), start.keep_weights
        self._cell_size, self._threaded = start.cell_size, [0.0, 0.0]
        device = "cpu" if self.gpu_bytes is None else "cuda"
        specs = list(start.specs.values())
        self._run = loop.Run(specs, start.dataset, device=device, threads=threads, checkpoints=start.checkpoints)

    def _advance(self, run: loop.Run, order: Order, report: Report) -> None:
        if order.review_epoch is None:
            self._note(run.advance(order.seconds), report)
            return
        deadline = time.monotonic() + order.seconds
        while run.active and run.epoch < order.review_epoch and time.monotonic() < deadline:
            self._note(run.advance(0), report)
        if run.epoch == order.review_epoch:
            report.curves = {self._ids[index]: run.curves(index) for index in run.active}

    def _note(self, outcomes: list[loop.Outcome], report: Report) -> None:
        wanted = {outcome.index for outcome in outcomes}
        if self._cell_size and self._run:
            rows = {o.index: o.measures if o.status == "finished" else None for o in outcomes}
            wanted = contenders(rows, self._run.specs, self._cell_size)
        for outcome in outcomes:
            trial = self._ids[outcome.index]
            keep = trial in self._keep_weights and outcome.index in wanted
            weights = safetensors.numpy.save(outcome.weights) if keep and outcome.weights else None
            report.ended[trial] = Ending(outcome.status, outcome.measures, weights)

    def _release(self) -> None:
        """An idle worker holds no stack's memory, which matters most on a GPU that others share."""
        self._run = None
        gc.collect()
        if self.gpu_bytes is not None:
            torch.cuda.empty_cache()
