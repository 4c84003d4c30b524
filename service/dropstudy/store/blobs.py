"""The large files of single trials: checkpoints and weights, both in the safetensors format."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from dropstudy.store.files import Files

_SUFFIX = ".safetensors"
_TRANSFERS = 8


class Checkpoints:
    """Named by trial and position, so that any study of the trial resumes from it, and a listing says from where."""

    def __init__(self, files: Files) -> None:
        self._files = files

    def positions(self) -> dict[str, int]:
        """The latest position of every trial that has a checkpoint."""
        return dict(sorted(self._all()))

    def load(self, trials: Sequence[str], position: int) -> list[bytes]:
        """Raises `FileNotFoundError`."""
        with ThreadPoolExecutor(_TRANSFERS) as pool:
            return list(pool.map(self._files.read, [self._path(trial, position) for trial in trials]))

    def save(self, checkpoints: Mapping[str, bytes], position: int) -> None:
        """Write new checkpoints, then remove those that they supersede."""
        paths = [self._path(trial, position) for trial in checkpoints]
        with ThreadPoolExecutor(_TRANSFERS) as pool:
            list(pool.map(self._files.write, paths, checkpoints.values()))
        self._delete([(trial, old) for trial, old in self._all() if trial in checkpoints and old < position])

    def remove(self, trials: Collection[str]) -> None:
        self._delete([(trial, position) for trial, position in self._all() if trial in trials])

    def _delete(self, checkpoints: list[tuple[str, int]]) -> None:
        with ThreadPoolExecutor(_TRANSFERS) as pool:
            list(pool.map(self._files.delete, [self._path(*checkpoint) for checkpoint in checkpoints]))

    def _all(self) -> list[tuple[str, int]]:
        names = (entry.name.removesuffix(_SUFFIX).partition("-") for entry in self._files.list("checkpoints"))
        return [(trial, int(position)) for trial, _, position in names if position.isdigit()]

    @staticmethod
    def _path(trial: str, position: int) -> str:
        return f"checkpoints/{trial}-{position}{_SUFFIX}"


class Weights:
    """Trained networks, each the state dict of a plain `torch.nn.Sequential`."""

    def __init__(self, files: Files) -> None:
        self._files = files

    def trials(self) -> set[str]:
        return {entry.name.removesuffix(_SUFFIX) for entry in self._files.list("weights")}

    def load(self, trial: str) -> bytes:
        """Raises `FileNotFoundError`."""
        return self._files.read(f"weights/{trial}{_SUFFIX}")

    def save(self, trial: str, weights: bytes) -> None:
        self._files.write(f"weights/{trial}{_SUFFIX}", weights)

    def remove(self, trials: Collection[str]) -> None:
        for trial in self.trials().intersection(trials):
            self._files.delete(f"weights/{trial}{_SUFFIX}")
