"""Moves a study's searches on, all by one generation at a time, so that a generation's trials stack."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from dropstudy.search.asking import Asker
from dropstudy.search.history import History, visible_rows
from dropstudy.store import Cell, Store
from dropstudy.store.cells import identify
from dropstudy.store.searches import Point
from dropstudy.study import Study
from dropstudy_trainer.spec import TrialSpec

PRUNED_COST = 0.6
"""What a generation is expected to cost under pruning, as a share of its full cost."""


def first_generation(study: Study) -> tuple[list[Point], list[Cell]]:
    """Needs no store. Raises `SpecError`, also if a data set of the space is missing."""
    identify(list({cell.dataset: cell for cell in study.cells}.values()), [])
    return Asker(study).ask(0)


def outlook(study: Study, latest: Sequence[Point]) -> tuple[int, float]:
    """How many points are still to be asked for after the latest generation, and their cost in such generations."""
    options = study.searches[0].options
    going_on = sum(asked == options.generation for asked in Counter(point.search for point in latest).values())
    points = going_on * max(0, options.trials - (latest[0].generation + 1) * options.generation) if latest else 0
    return points, points / max(1, len(latest)) * (1 if options.pruning.name == "none" else PRUNED_COST)


class Steering:
    """Built afresh after a crash, from the stored points and their rows. It then does just what it would have done."""

    def __init__(self, store: Store, key: str, study: Study) -> None:
        self._store, self._key, self._study, self._asker = store, key, study, Asker(study)
        self._generations = len(store.studies.batches(key))
        self.review_epochs = sorted({epoch for history in self._asker.histories for epoch in history.reviews})
        points = store.searches.load(key, self._generations)
        self._ids = {trial for point in points for trial in point.trial_ids}
        if past := [point for point in points if point.generation < self._generations - 1]:
            self._tell(past)
        self._begin(points[len(past) :])

    @property
    def planned(self) -> int:
        """How many trials the study will have, unless a space runs out of new points."""
        return len(self._ids) + outlook(self._study, self._open)[0] * len(self._study.seeds)

    def to_come(self) -> tuple[list[tuple[TrialSpec, int]], float]:
        """The cells in training with their numbers of seeds, and how many times their cost will follow."""
        searches, seeds = self._study.searches, len(self._study.seeds)
        cells = [(searches[point.search].resolve(point.coordinates), seeds) for point in self._open]
        return cells, outlook(self._study, self._open)[1]

    def more_cells(self) -> list[Cell]:
        # Going on without a failed trial's result would lead elsewhere than the seed does. Resuming retries it.
        if not self._open or not self._tell(self._open):
            return []
        points, cells = self._asker.ask(self._generations)
        if points:
            self._store.searches.save(self._key, self._generations, points)
            self._generations += 1
        self._begin(points)
        return cells

    def prunes(self, trial: str, epoch: int, curves: Mapping[str, Sequence[float]]) -> bool:
        judges = self._judges.get(trial, [])
        return bool(judges) and all(judge.lags(curves[judge.curve], epoch) for judge in judges)

    def _tell(self, points: Sequence[Point]) -> bool:
        """Returns whether all of them have a result."""
        ids = {trial for point in points for trial in point.trial_ids}
        table = self._store.rows(self._key)
        rows = visible_rows(table.filter(pc.is_in(table["trial_id"], pa.array(list(ids), pa.string()))))
        for number, history in enumerate(self._asker.histories):
            history.tell([point for point in points if point.search == number], rows)
        return len(rows) == len(ids) and all(row["status"] != "failed" for row in rows.values())

    def _begin(self, points: Sequence[Point]) -> None:
        self._open = list(points)
        self._judges: defaultdict[str, list[History]] = defaultdict(list)
        for point in points:
            self._ids.update(point.trial_ids)
            for trial in point.trial_ids:
                self._judges[trial].append(self._asker.histories[point.search])
