import pytest

from dropstudy.study import expand
from dropstudy.study.overrides import changed
from dropstudy_trainer.errors import SpecError

STUDY = {
    "dataset": "mnist",
    "architecture": {"hidden": [2500, 20]},
    "training": {"epochs": 501, "refit_epochs": 150},
    "grid": {"noise.hidden": [0.2, 0.5]},
}


def sizes(scale):
    spec = expand(STUDY | {"scale": scale}).cells[0]
    return spec.training.epochs, spec.training.refit_epochs, spec.architecture.hidden, spec.dataset.train_size


def test_a_scale_shrinks_what_it_names_down_to_a_floor():
    assert sizes(0.1) == (50, 15, (250, 12), 5000)
    assert sizes({"epochs": 0.2}) == (100, 30, (2500, 20), None)
    assert sizes(1e-9) == (2, 2, (12, 12), 100)
    assert expand(STUDY | {"scale": 1}).cells == expand(STUDY).cells


def test_settings_change_one_field_and_leave_the_rest():
    new = changed(STUDY, ["training.epochs=3", "dataset.train_size=200", "seeds=[4, 5]", "grid.noise.hidden=[0.1]"])
    assert new["training"] == {"epochs": 3, "refit_epochs": 150} and STUDY["training"]["epochs"] == 501
    assert (new["dataset"], new["seeds"]) == ({"name": "mnist", "train_size": 200}, [4, 5])
    assert new["grid"] == {"noise.hidden": [0.1]}


@pytest.mark.parametrize(
    ("setting", "words"), [("seeds", "PATH=VALUE"), ("noise.hidden=0.1", "varies"), ("scale=2", "scale")]
)
def test_a_setting_without_effect_or_meaning_is_refused(setting, words):
    with pytest.raises(SpecError, match=words):
        expand(changed(STUDY, [setting]))
