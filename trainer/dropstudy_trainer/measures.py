"""Everything that is measured on a trained network."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from dropstudy_trainer.inference import MODES
from dropstudy_trainer.network import Network
from dropstudy_trainer.objectives import OBJECTIVES
from dropstudy_trainer.resident import Resident
from dropstudy_trainer.responses import responses
from dropstudy_trainer.scoring import clean_score, score, significant, sparsity
from dropstudy_trainer.site import Moment
from dropstudy_trainer.spec import TrialSpec
from dropstudy_trainer.streams import Purpose, child_keys, root_keys


def measure(network: Network, specs: Sequence[TrialSpec], data: Resident, progress: Tensor) -> list[dict[str, Any]]:
    """A flat row for each trial. Noisy passes use the noise in force at `progress`."""
    keys, columns = root_keys(spec.seed for spec in specs), dict[str, Tensor]()
    objective = specs[0].training.objective
    for split, examples in (("validation", data.validation), ("test", data.test), ("train", data.train)):
        scores = clean_score(network, examples, variance=split == "test")
        columns |= {f"{split}_{name}": getattr(scores, name) for name in OBJECTIVES}
        if objective in scores.variance:
            columns["objective_standard_error"] = significant(scores.variance[objective].sqrt())
    commonest = torch.bincount(data.train.labels).argmax()
    columns["majority_error"] = (data.test.labels != commonest).double().mean().expand(len(specs))
    for mode in specs[0].inference:
        predict = MODES[mode.name](network, keys, progress, mode.samples or 0)
        columns[f"test_error.{mode.name}"] = score(predict, data.test).error
    columns |= sparsity(network, data.test.inputs)
    values = zip(*(column.tolist() for column in columns.values()), strict=True)
    rows: list[dict[str, Any]] = [dict(zip(columns, each, strict=True)) for each in values]
    if "responses" in specs[0].measures:
        moment = Moment(torch.from_numpy(child_keys(keys, Purpose.RESPONSES)).to(data.device), progress)
        rows = [row | more for row, more in zip(rows, responses(network, data.train, moment), strict=True)]
    return rows
