"""Result rows with chosen figures, for tests of statistics and charts that need no training."""

from datetime import UTC, datetime
from functools import cache

import numpy as np

from dropstudy.service import identify
from dropstudy.store import Counts, Owner, StudyRecord, schema
from dropstudy.study import expand


@cache
def _defaults():
    return (
        expand({"dataset": "digits", "architecture": {"hidden": [8, 8]}, "noise": {"hidden": 0.5}}).cells[0].columns()
    )


def cell(settings, test, validation=None, **measures):
    """One row for each seed. An error may be a status instead, or None for a trial with no row yet."""
    rows = []
    for seed, error in enumerate(test):
        row = _defaults() | settings | {"seed": seed, "trial_id": f"{settings}/{seed}", "status": "finished"}
        row["data_fingerprint"] = row["dataset"]
        if error in ("diverged", "failed"):
            rows.append(row | {"status": error})
        elif error == "pruned":
            rows.append(row | {"status": error, "validation_error": 0.0, "test_error": 0.0})
        elif error is not None:
            figures = {"test_error": error, "validation_error": error if validation is None else validation[seed]}
            rows.append(row | figures | {name: values[seed] for name, values in measures.items()})
    return rows


def table(*cells):
    return schema.to_table([row for rows in cells for row in rows])


def store_study(store, definition):
    """Put a finished study in a store, with random but plausible figures in place of training. Returns its id."""
    study, random, rows = expand(definition), np.random.default_rng(0), []
    cells = identify(study.cells, study.seeds)
    for each in cells:
        columns, noise = each.spec.columns(), sum(each.spec.levels)
        for seed, trial in zip(each.seeds, each.trial_ids, strict=True):
            error = 0.05 + 0.02 * (noise - 0.8) ** 2 + 0.005 * random.random()
            curve = (error + 0.5 / np.arange(1, each.spec.training.epochs + 1) ** 2).tolist()
            row = {"seed": seed, "trial_id": trial, "status": "finished", "data_fingerprint": each.fingerprint}
            row |= {"validation_error": error, "test_error": error + 0.005 * random.random(), "train_error": error / 2}
            row |= {f"sparsity.{n}": 0.4 + 0.1 * noise + 0.02 * random.random() for n in (1, 2)}
            row |= {f"curve.{name}": curve for name in ("validation_error", "validation_loss", "train_loss")}
            rows.append(columns | row | {"finished_at": datetime.now(UTC)})
    key = store.studies.create(study.definition, cells)
    store.trials.add(schema.to_table(rows))
    counts, owner = Counts(total=len(rows), finished=len(rows)), Owner(id="made-up", role="run")
    store.studies.save(
        StudyRecord(id=key, name=study.name, axes=study.axes, status="finished", progress=1, trials=counts, owner=owner)
    )
    return key
