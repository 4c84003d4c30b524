from dataclasses import replace

import numpy as np
from harness import small

from dropstudy.analysis.summary import summarise
from dropstudy.store import schema
from dropstudy.study import expand
from dropstudy_trainer import data
from dropstudy_trainer.loop import train


def test_shuffling_the_test_labels_changes_no_epoch_and_no_cell():
    study = expand(small(epochs=8, rate=0.3, grid={"noise.input": [0, 0.1, 0.2, 0.4]}, seeds=3))
    specs = [cell.with_seed(seed) for cell in study.cells for seed in study.seeds]
    real = data.load(specs[0].dataset)
    shuffled = replace(real, test=real.test._replace(labels=np.random.default_rng(0).permutation(real.test.labels)))

    def choices(dataset):
        rows = schema.to_table(
            [
                spec.columns() | outcome.measures | {"status": outcome.status, "trial_id": str(outcome.index)}
                for spec, outcome in zip(specs, train(specs, dataset), strict=True)
            ]
        )
        summary = summarise(rows, study.axes, len(study.seeds))
        chosen = rows["best_epoch"].to_pylist(), summary.table["rank"].to_pylist(), summary.best["trial_ids"]
        return chosen, summary.best["test_error.mean"]

    (before, error), (after, chance) = choices(real), choices(shuffled)
    assert before == after
    assert len(set(before[0])) > 1
    assert error < 0.2 < 0.8 < chance
