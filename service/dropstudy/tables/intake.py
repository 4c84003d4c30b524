"""From a user's files to a table, and an account of how it was understood."""

import hashlib
import json
import math
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa

from dropstudy.tables import columns, formats, labels, splits
from dropstudy.tables.about import About, ColumnAbout
from dropstudy.tables.frame import Frame
from dropstudy.tables.options import COPY, MOST_BYTES, SOURCE, Options, folded
from dropstudy_trainer.data.encoding import MOST_CATEGORIES, Column
from dropstudy_trainer.data.table import LEFT_OUT, TEST, TRAIN, VALIDATION, Table
from dropstudy_trainer.errors import SpecError

_THREADS = min(8, pa.cpu_count())
_FRACTION = re.compile(r"-?\d*[.,]\d+")
_IMBALANCE = 4
"""Times as many rows in the commonest class as in the rarest."""


def take_in(name: str, path: Path, options: Options, test: Path | None = None) -> tuple[Table, About]:
    """Raises `SpecError`."""
    frame, image, split = _frame(path, options, test)
    label = frame.key(options.label, "label")
    roles = _roles(frame, options, label, split)
    free = roles.pop(label, None) == "categorical"
    absent = labels.unlabelled(frame, label, free)
    unlabelled = int(absent.sum()) - len(frame.blank_rows(absent))
    frame.keep(~absent)
    if not len(frame.rows):
        raise SpecError("label", "has no value in any row" if unlabelled else "has no rows below it", options.label)
    target = labels.classes(frame, label, free)
    if target.name in (target.categories or ()) and any(map(_FRACTION.fullmatch, frame.names)):
        raise SpecError("file", "must name its columns, but its first row holds data; add a header", options.label)
    given = splits.from_column(frame, split) if split else np.where(frame.rows < frame.own_rows, TRAIN, TEST)
    sources = frame.numbers(SOURCE).values if SOURCE in frame.names else None
    roles |= {SOURCE: "ignored", COPY: "ignored", label: "label"} | ({split: "split"} if split else {})

    def understand(key: str) -> tuple[Column | None, ColumnAbout]:
        try:
            if (role := roles.get(key)) in ("label", "split", "ignored"):
                return None, ColumnAbout.model_validate({"name": frame.names[key], "kind": role})
            return columns.understand(frame, key, role)
        finally:
            frame.release(key)  # So that the file and the table are never both in memory.

    with ThreadPoolExecutor(_THREADS) as pool:
        found, described = zip(*pool.map(understand, frame.names), strict=True)
        if not (features := [column for column in found if column]):
            raise SpecError("file", "has no column of features", {each.name: each.kind for each in described[:10]})
        splitting = pool.submit(splits.split, features, target, given.astype(np.uint8), options.seed, sources)
        digests = list(pool.map(_digest, [*features, target]))
        parts, places = splitting.result()
    image = image if image and math.prod(image) == len(features) else None
    shared = options.scaling == "shared" if options.scaling else bool(image)
    table = Table(features, target, parts, places, shared, image, tuple(sorted(set(options.missing))))
    digests += [_digest(Column(json.dumps([shared, image, table.missing]), each)) for each in (parts, places)]
    content = hashlib.sha256(b"".join(digests)).hexdigest()
    return table, _about(name, content, table, list(described), unlabelled)


def _frame(path: Path, options: Options, test: Path | None) -> tuple[Frame, tuple[int, ...] | None, str | None]:
    """Also the shape of an image, and the key of the column of splits."""
    text = {
        folded(name) for name in (options.label, options.split or options.label, *options.categorical, *options.ignore)
    }
    wanted = formats.Wanted([folded(options.label)], text)

    def read(file: Path, field: str) -> formats.Sheet:
        try:
            if file.is_file() and (size := file.stat().st_size) > MOST_BYTES:
                raise SpecError("file", f"must be at most {MOST_BYTES:,} bytes", size)
            return formats.read(file, wanted, options)
        except SpecError as error:
            raise SpecError(field if error.field == "file" else error.field, error.rule, error.value) from None

    sheet = read(path, "file")
    frame = Frame(sheet, options)
    frame.key(options.label, "label")
    split = frame.key(given, "split") if (given := options.split or sheet.split) else None
    if test:
        frame.append(Frame(read(test, "test"), options), [split or "", SOURCE, COPY, *map(folded, options.ignore)])
    return frame, sheet.image, split


def _roles(frame: Frame, options: Options, label: str, split: str | None) -> dict[str, str]:
    roles: dict[str, str] = {}
    for option, role in (("ignore", "ignored"), ("categorical", "categorical"), ("numeric", "numeric")):
        for name in getattr(options, option):
            key = frame.key(name, option)
            if roles.setdefault(key, role) != role or key == split or (key == label and role != "categorical"):
                raise SpecError(option, "names a column that another option names too", name)
    if label == split:
        raise SpecError("split", "cannot be the label", options.split)
    return roles


def _digest(column: Column) -> bytes:
    digest = hashlib.sha256(json.dumps([folded(column.name), column.categories, column.values.dtype.name]).encode())
    digest.update(np.ascontiguousarray(column.values).data)
    return digest.digest()


def _about(name: str, content: str, table: Table, described: list[ColumnAbout], unlabelled: int) -> About:
    names = list(table.label.categories or ())
    counts = np.array([np.bincount(table.label.values[table.parts == part], minlength=len(names)) for part in range(3)])
    return About(
        name=name,
        content=content,
        label=table.label.name,
        rows=counts.sum(),
        features=len(table.columns),
        classes=len(names),
        class_counts=dict(zip(names, counts.sum(0).tolist(), strict=True)),
        splits=dict(zip(splits.NAMES, counts.sum(1).tolist(), strict=True)),
        majority_error=1 - counts[TEST, counts[TRAIN].argmax()] / counts[TEST].sum(),
        identifiers=[column.name for column in described if column.kind == "identifier"],
        notes=list(_notes(table, described, counts, unlabelled)),
        columns=described,
    )


def _notes(table: Table, described: list[ColumnAbout], counts: np.ndarray, unlabelled: int) -> Iterator[str]:
    def listed(names: list[str]) -> str:
        return ", ".join(names[:10]) + f" and {len(names) - 10:,} more" * (len(names) > 10)

    if unlabelled:
        yield f"Rows left out for having no label: {unlabelled:,}."
    if repeats := np.count_nonzero(table.parts == LEFT_OUT):
        yield f"Rows left out for repeating one that is held out: {repeats:,}."
    if names := [column.name for column in described if column.kind == "identifier"]:
        yield f"Left out as identifiers: {listed(names)}. To use one, give it in the option numeric or categorical."
    if names := [column.name for column in described if column.kind == "date"]:
        yield f"Left out as dates or times: {listed(names)}. To use one, derive numbers or categories from it."
    if names := [column.name for column in table.columns if len(column.categories or ()) > MOST_CATEGORIES]:
        yield f"Only the {MOST_CATEGORIES} commonest categories are told apart in: {listed(names)}."
    for part in (TRAIN, VALIDATION, TEST):
        if names := [name for name, count in zip(table.label.categories or (), counts[part], strict=True) if not count]:
            yield f"Classes that the {splits.NAMES[part]} split lacks: {listed(names)}."
    if counts.sum(0).max() >= _IMBALANCE * counts.sum(0).min():
        yield "The classes are imbalanced, so consider training.objective: balanced_error."
