"""A model file: one safetensors file with a network, its preprocessing and its class names. Imports no torch."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from dropstudy_trainer.data.dataset import Dataset
from dropstudy_trainer.data.encoding import Encoding
from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.spec import ACTIVATION_MODULES

Floats = NDArray[np.float32]
Arrays = Mapping[str, NDArray[Any]]

FORMAT = "dropstudy-model/1"
_PREPROCESSING = "preprocessing."
_BLOCK_ROWS = 2048


def _batch_norm(values: Floats, own: Arrays) -> Any:
    return (values - own["running_mean"]) / np.sqrt(own["running_var"] + 1e-5) * own["weight"] + own["bias"]


_MODULES: dict[str, Callable[[Any, Arrays], Any]] = {
    "Linear": lambda values, own: values @ own["weight"].T + own["bias"],
    "BatchNorm1d": _batch_norm,
    "ReLU": lambda values, _: np.maximum(values, 0),
    "Tanh": lambda values, _: np.tanh(values),
    "Sigmoid": lambda values, _: (1 + np.tanh(values / 2)) / 2,
}


@dataclass(frozen=True)
class Model:
    """A trained classifier, which predicts with NumPy alone."""

    layers: list[list[Any]]
    """Each module's name in `torch.nn`, and then its arguments."""
    weights: Arrays
    """The state dict of a `torch.nn.Sequential` of those."""
    preprocessing: Arrays
    """A raw row becomes `(raw * scale - mean) @ components`, each part only if present."""
    class_names: list[str]
    trial: dict[str, Any]
    """The trial's definition and id, and the errors of these weights."""
    encoding: Encoding | None = None
    """For a table, what turns its columns into a raw row."""

    @classmethod
    def of(cls, trial: Mapping[str, Any], weights: bytes, dataset: Dataset) -> Self:
        state, layers = safetensors.numpy.load(weights), list[list[Any]]()
        for hidden in [True] * len(trial["architecture.hidden"]) + [False]:
            outputs, inputs = state[f"{len(layers)}.weight"].shape
            layers.append(["Linear", inputs, outputs])
            if hidden:
                layers += [["BatchNorm1d", outputs]] if trial["architecture.batch_norm"] else []
                layers += [[name] for name in ACTIVATION_MODULES[trial["architecture.activation"]]]
        return cls(layers, state, dataset.preprocessing, list(dataset.class_names), dict(trial), dataset.encoding)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Raises `SpecError`."""
        try:
            with safe_open(path, "numpy") as file:
                about, names = file.metadata() or {}, file.keys()
                if about.get("dropstudy") != FORMAT:
                    raise ValueError(f"its format is not {FORMAT}")
                arrays = {name: file.get_tensor(name) for name in names}
            layers, class_names, trial = (json.loads(about[key]) for key in ("layers", "class_names", "trial"))
            weights = {name: array for name, array in arrays.items() if not name.startswith(_PREPROCESSING)}
            encoding = Encoding.from_json(json.loads(about["encoding"])) if "encoding" in about else None
            model = cls(layers, weights, _within(_PREPROCESSING, arrays), class_names, trial, encoding)
            model._probabilities(np.zeros((1, model.features)))
        except (SafetensorError, OSError, ValueError, LookupError, TypeError) as error:
            raise SpecError("model", f"is not a file from `dropstudy model`: {error}", str(path)) from None
        return model

    def to_bytes(self) -> bytes:
        about = {"layers": self.layers, "class_names": self.class_names, "trial": self.trial}
        about |= {"encoding": self.encoding.to_json()} if self.encoding else {}
        metadata = {"dropstudy": FORMAT} | {key: json.dumps(value) for key, value in about.items()}
        steps = {_PREPROCESSING + name: np.ascontiguousarray(array) for name, array in self.preprocessing.items()}
        return safetensors.numpy.save({**self.weights, **steps}, metadata)

    @property
    def features(self) -> int:
        """How many numbers a raw row has."""
        return len(next(iter(self.preprocessing.values()))) if self.preprocessing else int(self.layers[0][1])

    def probabilities(self, raw: Any) -> Floats:
        """One for each row and class. Rows are in the data set's own units, and may be shaped as images.

        The model of a table also takes a DataFrame, whose columns it finds by name.
        """
        return self._probabilities(self.encode(raw) if self.encoding else np.asarray(raw))

    def encode(self, table: Any) -> Floats:
        """A table's rows as numbers, by the rules that were fitted on the training split."""
        from dropstudy.models.rows import encoded

        if not self.encoding:
            raise SpecError("model", "was not trained on a table, and takes raw rows as they are")
        return encoded(self.encoding, table)

    def _probabilities(self, rows: NDArray[Any]) -> Floats:
        if rows.ndim < 2 or np.prod(rows.shape[1:]) != self.features:
            raise SpecError("rows", f"must be shaped (rows, {self.features})", list(rows.shape))
        result = np.empty((len(rows), len(self.class_names)), np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(rows), _BLOCK_ROWS):
                logits = self._logits(rows[start : start + _BLOCK_ROWS].reshape(-1, self.features).astype(np.float32))
                odds = np.exp(logits - logits.max(1, keepdims=True))
                result[start : start + _BLOCK_ROWS] = odds / odds.sum(1, keepdims=True)
        if len(bad := np.flatnonzero(~np.isfinite(result).all(1))):
            raise SpecError("rows", f"row {bad[0] + 1} has a value that is missing, infinite or too large")
        return result

    def predict(self, raw: Any) -> list[str]:
        """The name of each row's most probable class."""
        return [self.class_names[index] for index in self.probabilities(raw).argmax(1)]

    def looks_scaled(self, raw: Any) -> bool:
        """Whether rows seem to have been divided by 255 or the like, which the model would do a second time."""
        if np.max(self.preprocessing.get("scale", 1)) >= 1 or not raw.size:
            return False
        return bool(raw.min() >= 0 and 0 < raw.max() <= 1)

    def _logits(self, values: NDArray[Any]) -> NDArray[Any]:
        # A rectifier could hide an infinite input.
        values = np.where(np.isfinite(values), values, np.nan) * self.preprocessing.get("scale", 1)
        values = values - self.preprocessing.get("mean", 0)
        if "components" in self.preprocessing:
            values = values @ self.preprocessing["components"]
        for index, (name, *_) in enumerate(self.layers):
            values = _MODULES[name](values, _within(f"{index}.", self.weights))
        return values


def _within(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
