"""The decisions that differ between kinds of study."""

from collections.abc import Callable, Sequence

from dropstudy.cost.countdown import Countdown
from dropstudy.cost.forecast import Group, groups_of
from dropstudy.cost.model import CostModel
from dropstudy.engine.messages import Curves
from dropstudy.models.keeper import Keeper
from dropstudy.store import Cell, Store, StudyRecord
from dropstudy.study import Study, expand
from dropstudy.study.expansion import seeds_of


class Policy:
    """One is built whenever an engine takes a study up, after a crash too, so its state must come from the store.

    Methods run on the engine's thread. An exception fails the study.
    """

    planned: int = 0
    """How many trials the study will have in the end, if that is more than it has now."""
    review_epochs: Sequence[int] = ()
    """The epochs after which `prunes` is asked. Training waits for the answer, so pruning does not depend on timing."""
    cell_size: int = 0
    """The seeds of a cell, if only the best cell's weights are wanted. A stack then sends none that it has beaten."""

    def more_cells(self) -> list[Cell]:
        """Asked whenever every trial so far has a stored row. The study ends when there are none."""
        return []

    def prunes(self, trial: str, epoch: int, curves: Curves) -> bool:
        """Whether to stop the trial here. It goes on all the same while another study wants it."""
        return False

    def keeps_weights(self, trial: str) -> bool:
        """Asked when the trial starts. If so, its weights are in `store.weights` before its row is stored."""
        return False

    def seconds_left(self, pending: Callable[[], Sequence[Group]], used: float) -> float | None:
        """`used` is how many seconds of workers' time the study has had."""
        return None


class GridPolicy(Policy):
    """Keeps the weights of the best cell, and estimates the time left."""

    def __init__(self, store: Store, record: StudyRecord, seeds: int) -> None:
        self.cell_size = seeds
        self._keeper, self._countdown = Keeper(store, record, seeds), Countdown(lambda: CostModel.learn(store))

    def more_cells(self) -> list[Cell]:
        self._keeper.tidy()
        return []

    def keeps_weights(self, trial: str) -> bool:
        self._keeper.tidy_if_due()
        return True

    def seconds_left(self, pending: Callable[[], Sequence[Group]], used: float) -> float | None:
        return self._countdown.seconds_left(pending, self._later, used)

    def _later(self) -> tuple[Sequence[Group], float]:
        return [], 0.0


class SearchPolicy(GridPolicy):
    def __init__(self, store: Store, record: StudyRecord, study: Study) -> None:
        from dropstudy.search.steering import Steering  # A grid need not wait for Optuna to load.

        super().__init__(store, record, len(study.seeds))
        self._steering = Steering(store, record.id, study)
        self.planned, self.review_epochs = self._steering.planned, self._steering.review_epochs

    def more_cells(self) -> list[Cell]:
        cells = super().more_cells() + self._steering.more_cells()
        self.planned = self._steering.planned
        return cells

    def prunes(self, trial: str, epoch: int, curves: Curves) -> bool:
        return self._steering.prunes(trial, epoch, curves)

    def _later(self) -> tuple[Sequence[Group], float]:
        cells, times = self._steering.to_come()
        return groups_of(cells), times


def policy_for(store: Store, record: StudyRecord) -> Policy:
    definition = store.studies.definition(record.id)
    if definition.get("search") is None:
        return GridPolicy(store, record, len(seeds_of(definition)))
    return SearchPolicy(store, record, expand(definition, store.studies.uploads(record.id)))
