"""Finds the result columns that tell a study's cells apart."""

from collections.abc import Hashable, Iterable, Sequence

from dropstudy.study.paths import FieldPath
from dropstudy_trainer.spec import DEFAULT_SAMPLES, TrialSpec

_HIDDEN, _LAYERS = FieldPath("noise", "hidden"), FieldPath("noise", "layers")


def varying_columns(cells: Sequence[TrialSpec], touched: Iterable[FieldPath]) -> list[str]:
    """Those that the grid sets and that vary. Any other follows from them, as Adam's default learning rate does."""
    paths = []
    for path in touched:
        if path[:2] in (_HIDDEN[:2], _LAYERS[:2]):
            paths.append(_LAYERS if any(cell.noise.hidden is None for cell in cells) else _HIDDEN)
        elif path == FieldPath("inference"):
            paths += [path, *(FieldPath("inference", f"{mode}.samples") for mode in DEFAULT_SAMPLES)]
        else:
            paths.append(path._replace(item=None))
    return [path.column for path in dict.fromkeys(paths) if len(_values(cells, path)) > 1]


def _values(cells: Sequence[TrialSpec], path: FieldPath) -> set[Hashable]:
    """The values among the cells that have this field: `scheme.steps` does not vary just because `scheme` does."""
    sections = [getattr(cell, path.section) for cell in cells]
    if path.section == "measures":
        return set(sections)
    if path.section != "inference":
        return {vars(section)[path.key] for section in sections if path.key in vars(section)}
    if not path.key:
        return {tuple(mode.name for mode in modes) for modes in sections}
    return {mode.samples for modes in sections for mode in modes if path.key == f"{mode.name}.samples"}
