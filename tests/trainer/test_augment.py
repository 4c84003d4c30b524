import numpy as np
import pytest
import torch

from dropstudy_trainer import data
from dropstudy_trainer.augment import back_project
from dropstudy_trainer.export import sequential_weights, state_of
from dropstudy_trainer.loop import train
from dropstudy_trainer.resolve import resolve


@pytest.mark.parametrize("more", [{}, {"batch_norm": True, "activation": "rectified_tanh"}])
def test_exported_weights_project_the_same_again_and_afresh_for_each_copy(more):
    fields = {"dataset": "digits", "architecture": {"hidden": [20, 12]} | more, "training": {"epochs": 2}}
    spec = resolve(fields | {"scheme": "projection", "noise": {"hidden": 0.5}}).spec
    dataset = data.load(spec.dataset)
    weights = train([spec], dataset)[0].weights
    again = sequential_weights(state_of(weights, spec.architecture), 0, spec.architecture)
    assert again.keys() == weights.keys() and all((again[name] == weights[name]).all() for name in weights)
    with torch.inference_mode():
        one, same, other = (
            np.concatenate(list(back_project(spec, weights, dataset.train.inputs, n))) for n in (1, 1, 2)
        )
    assert one.shape == dataset.train.inputs.shape and (one == same).all() and (one != other).any(axis=1).all()
