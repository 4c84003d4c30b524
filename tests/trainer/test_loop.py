import dataclasses
import json
import math

import numpy as np
import pytest
import torch
from reference import results, trial
from torch import nn

from dropstudy_trainer.data.dataset import Split
from dropstudy_trainer.loop import Run, train
from dropstudy_trainer.sizing import stack_key
from dropstudy_trainer.spec import Architecture, Training


def test_a_row_describes_the_exported_network_of_the_best_epoch(digits):
    architecture = {"batch_norm": True, "activation": "rectified_tanh"}
    spec = trial(architecture=architecture, training={"epochs": 12, "learning_rate": 0.3, "schedule": "constant"})
    outcome = train([spec], digits)[0]
    measures, curve = outcome.measures, outcome.measures["curve.validation_error"]
    assert measures["best_epoch"] == 1 + np.argmin(curve) < len(curve) == 12
    assert measures["validation_error"] == min(curve)
    blocks = [(nn.Linear(a, b), nn.BatchNorm1d(b), nn.Tanh(), nn.ReLU()) for a, b in [(64, 70), (70, 20)]]
    model = nn.Sequential(*blocks[0], *blocks[1], nn.Linear(20, 10)).eval()
    model.load_state_dict({name: torch.from_numpy(array) for name, array in outcome.weights.items()})
    for name in ("train", "validation", "test"):
        inputs, labels = map(torch.tensor, getattr(digits, name))
        assert measures[f"{name}_error"] == (model(inputs).argmax(1) != labels).double().mean().item()
        assert measures[f"{name}_loss"] == pytest.approx(
            nn.functional.cross_entropy(model(inputs), labels).item(), 1e-4
        )
    for layer in (1, 2):
        zeros = model[: 4 * layer](inputs) == 0
        assert measures[f"sparsity.{layer}"] == pytest.approx(zeros.double().mean().item(), abs=1e-4)
        assert measures[f"dead.{layer}"] == zeros.all(0).double().mean().item()


def test_units_that_never_fire_are_counted(digits):
    measures = train([trial("none", training={"learning_rate": 0.5})], digits)[0].measures
    assert 0 < measures["dead.1"] < measures["sparsity.1"]


def test_test_labels_decide_nothing(digits):
    shuffled = dataclasses.replace(digits, test=Split(digits.test.inputs, np.roll(digits.test.labels, 7)))
    true, false = (results(train([trial(training={"refit_epochs": 2})], each)[0]) for each in (digits, shuffled))
    scores = {"test_error", "test_balanced_error", "test_loss", "test_error.refit"}
    assert {name for name in true if true[name] != false[name]} == scores


CHANGES = {
    "architecture": {"hidden": [70, 21], "activation": "tanh", "batch_norm": True, "init": "he"},
    "training": {
        "epochs": 5,
        "batch_size": 51,
        "optimizer": "adam",
        "learning_rate": 0.02,
        "momentum": 0.5,
        "schedule": "cosine",
        "decay_start": 0.1,
        "weight_decay": 0.01,
        "max_norm": 0.5,
        "refit_epochs": 4,
        "refit_learning_rate": 0.2,
        "average_last": 3,
        "precision": "tf32",
        "objective": "balanced_error",
    },
}


def test_every_field_changes_the_outcome_and_stacks_only_if_it_can(digits):
    assert [list(each) for each in CHANGES.values()] == [list(Architecture.model_fields), list(Training.model_fields)]
    shared = {"architecture": {}, "training": {"refit_epochs": 3, "average_last": 2}}
    base = trial(**shared)
    unchanged = results(train([base], digits)[0])
    for section, changes in CHANGES.items():
        for field, value in changes.items():
            spec = trial(**shared | {section: shared[section] | {field: value}})
            alone = results(train([spec], digits)[0])
            assert alone != unchanged, field
            if stack_key(spec) == stack_key(base):
                assert list(map(results, train([base, spec], digits))) == [unchanged, alone], field


def test_every_option_of_a_scheme_changes_the_outcome(digits):
    options = {
        "random_dropout": {"low": 0.1},
        "dropconnect": {"mask": "batch", "mask_bias": True},
        "projection": {"steps": 3, "weights": [100, 100], "start": "clean", "per_layer": True},
    }
    for name, changes in options.items():
        schemes = [{"name": name}, *({"name": name, option: value} for option, value in changes.items())]
        assert len({train([trial(scheme)], digits)[0].measures["test_loss"] for scheme in schemes}) == len(schemes)


@pytest.mark.parametrize("rate", [1e3, 1e30, 1e300])
def test_a_diverged_trial_leaves_its_neighbours_alone(digits, rate):
    specs = [trial(seed=1), trial(training={"learning_rate": rate}), trial(seed=2)]
    outcomes = train(specs, digits)
    assert [outcome.status for outcome in outcomes] == ["finished", "diverged", "finished"]
    assert "test_error" not in outcomes[1].measures
    json.dumps(outcomes[1].measures, allow_nan=False)
    assert list(map(results, outcomes[::2])) == list(map(results, train(specs[::2], digits)))


def test_trials_that_leave_do_not_disturb_the_rest(digits):
    specs = [trial(seed=seed, architecture={"batch_norm": True, "activation": "sigmoid"}) for seed in range(3)]
    run = Run(specs, digits)
    while run.epoch < 2:
        run.advance(0)
    curves, pruned = run.curves(0), run.stop(0)
    run.drop(2)
    assert pruned.status == "pruned"
    assert pruned.measures["validation_error"] == min(curves["curve.validation_error"])
    assert run.progress == 0.5
    (last,) = run.advance(math.inf)
    assert (last.index, results(last), run.active) == (1, results(train(specs[1:2], digits)[0]), [])


def test_resuming_at_every_position_changes_nothing(digits):
    training = {"epochs": 3, "refit_epochs": 2, "optimizer": "adam"}
    specs = [trial("projection", architecture={"batch_norm": True}, training=training)]
    run = Run(specs, digits)
    while not (outcomes := run.advance(0)):
        run = Run(specs, digits, checkpoints=[run.checkpoint(0)])
    assert results(outcomes[0]) == results(train(specs, digits)[0])


def test_the_refit_starts_from_the_best_state_and_learns_the_validation_split(digits):
    training = {"epochs": 12, "learning_rate": 0.1, "schedule": "constant"}
    frozen = trial(training=training | {"learning_rate": 1e-30, "refit_epochs": 2})
    measures = train([frozen], digits)[0].measures
    assert measures["test_error.refit"] == measures["test_error"]
    seen = dataclasses.replace(digits, train=Split(*(each[:20] for each in digits.train)), test=digits.validation)
    plain, refit = (train([trial(training=training | {"refit_epochs": n})], seen)[0] for n in (0, 30))
    assert results(plain).items() < results(refit).items()
    assert refit.measures["test_error.refit"] < refit.measures["test_error"] / 2


def test_a_refit_with_its_own_rate_is_a_second_training_on_both_splits(digits):
    """The first phase is too slow to move a weight, and whole batches make the order of the examples irrelevant."""
    schedule = {"batch_size": 2000, "decay_start": 0.25}
    still = schedule | {"epochs": 1, "learning_rate": 1e-30}
    refit = trial(scheme="none", training=still | {"refit_epochs": 12, "refit_learning_rate": 0.3})
    both = Split(*map(np.concatenate, zip(digits.train, digits.validation, strict=True)))
    whole = trial(scheme="none", training=schedule | {"epochs": 12, "learning_rate": 0.3})
    curve = train([whole], dataclasses.replace(digits, train=both, validation=digits.test))[0].measures
    assert train([refit], digits)[0].measures["test_error.refit"] == curve["curve.validation_error"][-1] < 0.8


def test_unlike_trials_and_checkpoints_are_refused(digits):
    with pytest.raises(ValueError, match="same stack key"):
        Run([trial(), trial(hidden=[5, 5])], digits)
    run = Run([trial()], digits)
    first = run.checkpoint(0)
    run.advance(0)
    with pytest.raises(ValueError, match="one position"):
        Run([trial(), trial()], digits, checkpoints=[first, run.checkpoint(0)])


def test_training_leaves_torch_as_it_found_it(digits):
    before = torch.get_num_threads(), torch.get_rng_state()
    train([trial()], digits, threads=2)
    assert torch.get_num_threads() == before[0]
    assert torch.equal(torch.get_rng_state(), before[1])
    assert torch.tensor(1e-40) * 2 > 0
