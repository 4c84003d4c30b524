"""What a study can minimise. It chooses the epoch and the best cell on validation, and compares cells on test."""

from typing import Literal, NamedTuple

ObjectiveName = Literal["error", "balanced_error", "loss"]


class Objective(NamedTuple):
    name: ObjectiveName
    title: str
    worst: float
    """What a diverged trial counts as."""
    format: str

    @property
    def validation(self) -> str:
        return f"validation_{self.name}"

    @property
    def test(self) -> str:
        return f"test_{self.name}"

    @property
    def is_share(self) -> bool:
        return self.worst == 1

    def text(self, value: float | None, sign: str = "") -> str:
        return "–" if value is None else f"{value:{sign}{self.format}}"


OBJECTIVES: dict[str, Objective] = {
    "error": Objective("error", "error", 1.0, ".2%"),
    "balanced_error": Objective("balanced_error", "balanced error", 1.0, ".2%"),
    "loss": Objective("loss", "log loss", 36.0, ".4f"),  # That of giving the true class a probability of 2⁻⁵².
}
