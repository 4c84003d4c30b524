"""The decisions that differ between kinds of study. A grid needs none; a search overrides them."""

from collections.abc import Sequence

from dropstudy.engine.messages import Curves
from dropstudy.store import Cell, Store, StudyRecord


class Policy:
    """One is built whenever an engine takes a study up, after a crash too, so its state must come from the store.

    Methods run on the engine's thread. An exception fails the study.
    """

    planned: int = 0
    """How many trials the study will have in the end, if that is more than it has now."""
    review_epochs: Sequence[int] = ()
    """The epochs after which `prunes` is asked. Training waits for the answer, so pruning does not depend on timing."""

    def more_cells(self) -> list[Cell]:
        """Asked whenever every trial so far has a stored row. The study ends when there are none."""
        return []

    def prunes(self, trial: str, epoch: int, curves: Curves) -> bool:
        """Whether to stop the trial here. It goes on all the same while another study wants it."""
        return False

    def keeps_weights(self, trial: str) -> bool:
        """Asked when the trial starts. If so, its weights are in `store.weights` before its row is stored."""
        return False


def policy_for(store: Store, record: StudyRecord) -> Policy:
    return Policy()
