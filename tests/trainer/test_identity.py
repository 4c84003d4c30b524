import pytest
from reference import trial

from dropstudy_trainer import identity
from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.identity import trial_ids
from dropstudy_trainer.loop import train
from dropstudy_trainer.resolve import resolve
from dropstudy_trainer.schemes import version
from dropstudy_trainer.schemes.dropout import Dropout


def named(spec, fingerprint="data", seed=0):
    return trial_ids(spec, fingerprint, [seed])[0]


def test_ids_are_those_in_stored_results():
    """If this fails, every stored trial would be trained again. Give a new field a neutral value instead."""
    specs = [trial(), trial("none", inference=["binary"]), trial("projection", training={"optimizer": "adam"})]
    assert list(map(named, specs)) == [
        "103b86014886195f4b3a4921",
        "8b5d65ad429e7852e9e03736",
        "b58ee1ef671315c52ae6351f",
    ]


def test_an_id_still_means_the_same_training(digits):
    """If this fails by more than rounding, raise `NUMERICS`."""
    assert train([trial()], digits)[0].measures["curve.train_loss"] == pytest.approx(
        [2.30608, 2.25893, 2.13585, 2.0074], rel=1e-4
    )


def test_equal_trials_have_one_id():
    assert named(trial(noise=(0.2, [0.4, 0.4]))) == named(trial())
    assert named(trial("none", noise=(0.7, 3))) == named(trial("none", noise=(0, 0)))
    assert named(trial(noise=(-0.0, [-0.0, 0.25]))) == named(trial(noise=(0, [0, 0.25])))
    constant = {"schedule": "constant"}
    assert named(trial(training=constant | {"decay_start": 0.3})) == named(trial(training=constant))
    assert named(trial(inference=["monte_carlo", "binary"])) == named(trial(inference=["binary", "monte_carlo"]))


def test_data_seed_numerics_and_further_measures_make_another_trial(monkeypatch):
    ids = [named(trial()), named(trial(), "other"), named(trial(), seed=1), named(trial(measures=["responses"]))]
    ids += [named(trial(inference=[{"name": "monte_carlo", "samples": samples}])) for samples in (5, 6)]
    ids += [named(trial(training={"precision": "tf32"}))]
    monkeypatch.setattr(Dropout, "numerics", 2)
    monkeypatch.setattr(identity, "version", version.__wrapped__)
    assert len({*ids, named(trial())}) == len(ids) + 1


def test_a_resolved_spec_resolves_to_itself():
    spec = trial({"name": "random_dropout", "low": 0.1}, training={"refit_epochs": 3}, inference=["monte_carlo"])
    assert resolve(spec.model_dump(mode="json")) == (spec, [])


@pytest.mark.parametrize(
    ("change", "field", "rule"),
    [
        ({"scheme": "dropot"}, "scheme", "did you mean 'dropout'"),
        ({"scheme": {"name": "projection", "step": 3}}, "scheme.step", "did you mean 'steps'"),
        ({"scheme": {"name": "projection", "weights": [1]}}, "scheme.weights", "each of the 2 hidden layers"),
        ({"scheme": "projection", "hidden": [], "noise": (0.2, 0)}, "architecture.hidden", "needs a hidden layer"),
        ({"scheme": {"name": "random_dropout", "low": 0.3}}, "noise.input", "at least scheme.low"),
        ({"noise": (0, [0.5])}, "noise.layers", "each of the 2 hidden layers"),
        ({"training": {"epochs": True}}, "training.epochs", "true or false"),
        ({"training": {"refit_epochs": 2, "average_last": 3}}, "training.average_last", "at most"),
        ({"architecture": {"batch_norm": True}, "training": {"batch_size": 1}}, "training.batch_size", "at least 2"),
    ],
)
def test_a_combination_with_no_meaning_is_refused(change, field, rule):
    with pytest.raises(SpecError, match=rule) as refusal:
        trial(**change)
    assert refusal.value.field == field
