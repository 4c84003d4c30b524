"""Shrinks every trial of a study, so that one file serves a cluster and a laptop."""

from typing import Annotated, Any

from pydantic import Field

from dropstudy_trainer import data
from dropstudy_trainer.fields import Section
from dropstudy_trainer.spec import Architecture, DatasetSpec, Training

Share = Annotated[float, Field(gt=0, le=1)]

_LEAST_EPOCHS = 2
"""Projection first trains on x* in the second."""
_LEAST_UNITS = 12
_LEAST_ROWS = 100


class Scale(Section):
    """The share to keep of each of a trial's sizes."""

    epochs: Share = 1.0
    """Refit epochs included."""
    width: Share = 1.0
    """Of every hidden layer."""
    data: Share = 1.0
    """Of the training split."""

    def applied(self, section: Any) -> Any:
        """One built section of a trial, at this scale."""
        update: dict[str, Any] = {}
        if isinstance(section, Training) and self.epochs < 1:
            counts = {name: getattr(section, name) for name in ("epochs", "refit_epochs", "average_last")}
            update = {name: _part(count, self.epochs, _LEAST_EPOCHS) for name, count in counts.items() if count}
        elif isinstance(section, Architecture) and self.width < 1:
            update = {"hidden": tuple(_part(units, self.width, _LEAST_UNITS) for units in section.hidden)}
        elif isinstance(section, DatasetSpec) and self.data < 1:
            whole = data.shape(section).train
            if (rows := _part(whole, self.data, _LEAST_ROWS)) < whole:
                return data.normalise(section.model_copy(update={"train_size": rows}))
        return section.model_copy(update=update) if update else section


def _part(size: int, share: float, least: int) -> int:
    return max(round(size * share), min(size, least))
