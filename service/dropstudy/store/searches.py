"""The points that a study's searches have asked for. What became of them is in their rows."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import TypeAdapter

from dropstudy.store.files import Files


class Point(NamedTuple):
    search: int
    """Which of the study's searches asked for it."""
    generation: int
    coordinates: tuple[float, ...]
    trial_ids: tuple[str, ...]
    drawn: int
    """How much of its stream of random or quasi-random points the search had used by then."""


_POINTS = TypeAdapter(list[Point])


class Searches:
    """A generation is written before its batch of cells, and counts only once that batch is there too."""

    def __init__(self, files: Files) -> None:
        self._files = files

    def save(self, study: str, generation: int, points: Sequence[Point]) -> None:
        self._files.write(self._path(study, generation), _POINTS.dump_json(list(points)))

    def load(self, study: str, generations: int) -> list[Point]:
        """Raises `FileNotFoundError`."""
        paths = (self._path(study, generation) for generation in range(generations))
        return [point for path in paths for point in _POINTS.validate_json(self._files.read(path))]

    @staticmethod
    def _path(study: str, generation: int) -> str:
        return f"studies/{study}/search/{generation:06}.json"
