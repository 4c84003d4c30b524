"""What a search's report holds. Imports no Optuna."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Status = Literal["pending", "finished", "pruned", "diverged", "failed"]


class _Model(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class PointReport(_Model):
    number: int
    generation: int
    values: dict[str, Any]
    """By the keys of the space."""
    trial_ids: list[str]
    """One for each seed."""
    status: Status
    error: float | None
    """The validation objective's mean over seeds. For a pruned point, as it stood when it was stopped."""
    best_error: float | None
    """The least `error` of a finished point up to this one."""
    sparsity: float | None
    """The first sparsity objective, or else the mean over hidden layers."""
    epochs: int | None
    """After which it was pruned."""
    train_seconds: float


class OneSearch(_Model):
    cell: dict[str, Any]
    """Its cell of the grid."""
    best: int | None
    """The number of the finished point with the least `error`."""
    front: list[int]
    """The finished points that no other beats in both error and sparsity, by rising error."""
    importances: dict[str, float]
    """How much each field sets the best quarter of the points apart. They sum to 1."""
    points: list[PointReport]


class SearchReport(_Model):
    """The searches of a study: one for each cell of its grid."""

    sampler: str
    pruner: str
    objectives: list[str]
    fields: list[str]
    searches: list[OneSearch]
