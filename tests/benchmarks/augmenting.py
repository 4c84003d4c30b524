"""Does a fresh network without noise learn more from x and the exported x* than from x alone? Needs MNIST.

A teacher is trained with dropout on 5,000 images. Students learn from what it exports, all for the same number of
steps, and are scored on MNIST's own validation and test splits.
"""

import argparse
import dataclasses

import numpy as np

import dropstudy
from dropstudy.analysis.estimates import t_interval
from dropstudy.study import expand
from dropstudy_trainer import data, loop

EPOCHS = 60
STUDY = {"dataset": {"name": "mnist", "train_size": 5000}, "architecture": {"hidden": [600, 300]}}
STUDENTS = [("x", 0, 0), ("x, 1 x*", 20, 1), ("x, 4 x*", 20, 4), ("x, 1 masked x", 0, 1), ("x, 4 masked x", 0, 4)]
"""With the steps of the descent, and the copies."""


def training(epochs):
    return {"training": {"learning_rate": 0.05, "epochs": epochs}}


def show(name, errors):
    mean, _, high = (100 * each[0] for each in t_interval(np.array([errors])))
    print(f"| {name} | {mean:.2f} ± {high - mean:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", required=True)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    teacher = STUDY | training(EPOCHS) | {"noise": {"input": 0.2, "hidden": 0.5}, "seeds": options.seeds}
    rows = dropstudy.run(teacher, options.store)
    show("The teacher", rows["test_error"])
    study, asked = rows.attrs["study"], {"store": options.store, "copies": 4, "originals": True}
    exported = {steps: dropstudy.augment(study, steps=steps, **asked) for steps in (0, 20)}
    for name, steps, copies in STUDENTS:
        examples = exported[steps].query(f"`augment.copy` <= {copies}")
        inputs = np.ascontiguousarray(examples.filter(like="x_") / 255, np.float32)
        spec = expand(STUDY | training(EPOCHS // (copies + 1))).cells[0]
        dataset = dataclasses.replace(
            data.load(spec.dataset), train=data.Split(inputs, examples["label"].to_numpy(np.int64))
        )
        outcomes = (loop.train([spec.with_seed(seed)], dataset)[0] for seed in range(options.seeds))
        show(name, [outcome.measures["test_error"] for outcome in outcomes])


if __name__ == "__main__":
    main()
