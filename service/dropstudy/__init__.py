"""Find which noise, and how much of it, to train a network with."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dropstudy.client import Client, ServerError, StudyError
    from dropstudy.datasets import add_dataset
    from dropstudy.local import augment, model, run, summary
    from dropstudy.models.file import Model
    from dropstudy_trainer.errors import SpecError

__all__ = [
    "Client",
    "Model",
    "ServerError",
    "SpecError",
    "StudyError",
    "add_dataset",
    "augment",
    "model",
    "run",
    "summary",
]

# Every command and worker imports this package, so it loads nothing until a name is used.
_HOMES = dict.fromkeys(("augment", "model", "run", "summary"), "dropstudy.local")
_HOMES |= {
    "add_dataset": "dropstudy.datasets",
    "Model": "dropstudy.models.file",
    "SpecError": "dropstudy_trainer.errors",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "dropstudy.client")), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
