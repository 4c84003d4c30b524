"""Asks Optuna for a study's next generation of points."""

import warnings
from collections.abc import Iterator
from itertools import count, islice

import numpy as np
import optuna
from optuna.exceptions import ExperimentalWarning
from optuna.samplers import QMCSampler, RandomSampler, TPESampler
from optuna.trial import TrialState

from dropstudy.search.history import History
from dropstudy.store import Cell
from dropstudy.store.cells import identify
from dropstudy.store.searches import Point
from dropstudy.study import Study
from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.spec import TrialSpec

Coordinates = tuple[float, ...]

STARTUP_POINTS = 8
"""TPE takes over from the quasi-random stream once it has this many results."""
TPE_ATTEMPTS = 3
STREAM_ATTEMPTS = 200
"""A space counts as exhausted after this many draws in a row that are invalid or known."""


class Stream:
    """Points that depend on no result. A study's searches share them, which pairs their comparison."""

    def __init__(self, history: History) -> None:
        options = history.search.options
        seed = _seed(options.seed)
        with warnings.catch_warnings(category=ExperimentalWarning, action="ignore"):
            sampler = RandomSampler(seed) if options.sampler == "random" else QMCSampler(scramble=True, seed=seed)
        self._history, self._study = history, optuna.create_study(sampler=sampler)
        self._drawn: list[Coordinates] = []
        if options.sampler != "random":
            self._ask()  # QMC learns the space from its first trial, which is no part of its sequence.

    def __getitem__(self, index: int) -> Coordinates:
        while len(self._drawn) <= index:
            self._drawn.append(self._ask())
        return self._drawn[index]

    def _ask(self) -> Coordinates:
        trial = self._study.ask(self._history.distributions)
        self._study.tell(trial, state=TrialState.PRUNED)
        return _coordinates(self._history, trial)


class Asker:
    def __init__(self, study: Study) -> None:
        self.histories = [History(search) for search in study.searches]
        self.stream = Stream(self.histories[0])
        self._seeds = study.seeds
        self._known: list[set[TrialSpec]] = [set() for _ in study.searches]

    def ask(self, generation: int) -> tuple[list[Point], list[Cell]]:
        """The next points of every search that has not ended. The histories must have been told all earlier ones."""
        asked = [(n, *point) for n in range(len(self.histories)) for point in self._ask(n, generation)]
        cells = identify([spec for *_, spec in asked], self._seeds)
        pairs = zip(asked, cells, strict=True)
        return [Point(n, generation, at, tuple(cell.trial_ids), drawn) for (n, at, drawn, _), cell in pairs], cells

    def _ask(self, number: int, generation: int) -> Iterator[tuple[Coordinates, int, TrialSpec]]:
        history, known = self.histories[number], self._known[number]
        search, done = history.search, len(history.verdicts)
        options = search.options
        if done < generation * options.generation:  # A short generation was the last.
            return
        known.update(search.resolve(verdict.point.coordinates) for verdict in history.verdicts[len(known) :])
        drawn = history.verdicts[-1].point.drawn if done else 0
        tpe = _tpe(history, generation) if options.sampler == "tpe" and done >= STARTUP_POINTS else iter(())

        def candidates() -> Iterator[Coordinates]:
            nonlocal drawn
            yield from islice(tpe, TPE_ATTEMPTS)
            for _ in range(STREAM_ATTEMPTS):
                drawn += 1
                yield self.stream[drawn - 1]

        for _ in range(min(options.generation, options.trials - done)):
            if not (found := _first_new(history, candidates(), known)):
                return
            known.add(found[1])
            yield found[0], drawn, found[1]


def _first_new(
    history: History, candidates: Iterator[Coordinates], known: set[TrialSpec]
) -> tuple[Coordinates, TrialSpec] | None:
    refusal, tried = None, set()
    for coordinates in candidates:
        if coordinates not in tried:
            tried.add(coordinates)
            try:
                if (spec := history.search.resolve(coordinates)) not in known:
                    return coordinates, spec
            except SpecError as error:
                refusal = error
    if refusal and not known:
        raise SpecError("search.space", f"no valid point was found; list the valid values ({refusal})")
    return None


def _tpe(history: History, generation: int) -> Iterator[Coordinates]:
    """A fresh sampler for each generation, so that none has a state to lose. Its open trials repel one another."""
    sampler = TPESampler(n_startup_trials=1, constant_liar=True, seed=_seed(history.search.options.seed, generation))
    study = optuna.create_study(sampler=sampler, directions=history.directions)
    study.add_trials(history.trials())
    return (_coordinates(history, study.ask(history.distributions)) for _ in count())


def _coordinates(history: History, trial: optuna.Trial) -> Coordinates:
    params = trial.params
    return tuple(dimension.rounded(float(params[dimension.name])) for dimension in history.search.dimensions)


def _seed(*keys: int) -> int:
    return int(np.random.SeedSequence(keys).generate_state(1)[0])
