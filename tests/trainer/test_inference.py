import itertools

import pytest
import torch
from reference import Reference, start, trial

from dropstudy_trainer.inference import MODES
from dropstudy_trainer.loop import train
from dropstudy_trainer.network import Network
from dropstudy_trainer.streams import root_keys

INPUTS = 12


def predict(kernels, spec, state, inputs, mode, samples=0):
    return MODES[mode](Network([spec], state, kernels), root_keys([0]), torch.zeros(1, 1, 1), samples)(inputs[None])[0]


def every_mask(size, rate):
    """The gains of each possible mask, and its probability."""
    kept = torch.tensor(list(itertools.product([0.0, 1.0], repeat=size)))
    return kept / (1 - rate), torch.where(kept == 1, 1 - rate, rate).prod(1)


@pytest.mark.parametrize("mask_bias", [False, True])
@pytest.mark.parametrize(("activation", "function"), [("relu", torch.relu), ("tanh", torch.tanh)])
def test_sampling_agrees_with_the_sum_over_all_masks(kernels, activation, function, mask_bias):
    spec = trial(
        {"name": "dropconnect", "mask_bias": mask_bias}, [6], (0, 0.4), architecture={"activation": activation}
    )
    matrix = 3 * start([spec], INPUTS, 6)["linear.0"][0]
    inputs, (gains, chances) = torch.linspace(0.5, 1, INPUTS), every_mask(INPUTS + 1, 0.4)
    terms = torch.cat([inputs, torch.ones(1)])
    exact = chances @ function(torch.cat([gains[:, :-1], gains[:, -1:] ** mask_bias], 1) * terms @ matrix)
    state = {"linear.0": matrix[None], "linear.1": torch.eye(7, 6)[None]}
    error = (predict(kernels, spec, state, inputs[None], "sampling", 20_000)[0] - exact).abs().max()
    assert error < 0.025
    assert (function(terms @ matrix) - exact).abs().max() > 0.15, "the plain forward pass would not pass"


def test_monte_carlo_averages_probabilities_over_masks(kernels):
    spec, inputs = trial("dropout", [], (0.3, 0)), torch.linspace(0.5, 1, 6)
    matrix, (gains, chances) = 6 * start([spec], 6, 4)["linear.0"][0], every_mask(6, 0.3)
    exact = chances @ (gains * inputs @ matrix[:-1] + matrix[-1]).softmax(1)
    passes = predict(kernels, spec, {"linear.0": matrix[None]}, inputs.expand(200, -1), "monte_carlo", 100)
    torch.testing.assert_close(passes.exp().mean(0), exact, rtol=0, atol=0.01)


def test_binary_units_give_one_or_zero_with_no_rescaling(kernels):
    spec, inputs = trial(architecture={"activation": "rectified_tanh"}), torch.rand(9, INPUTS)
    state = start([spec], INPUTS, 5)
    values = inputs
    for n in range(3):
        values = (values > 0).float() if n else values
        values = values @ state[f"linear.{n}"][0, :-1] + state[f"linear.{n}"][0, -1]
    torch.testing.assert_close(predict(kernels, spec, state, inputs, "binary"), values)
    assert not torch.allclose(values, Reference(spec, state).outputs(inputs.double())[-1].float(), atol=0.01)


def test_noise_moves_a_response_less_than_another_class_does(digits):
    spec = trial(noise=(0.1, 0.2), training={"epochs": 20}, measures=["responses"])
    measures = train([spec], digits)[0].measures
    assert 0 < measures["responses.noisy"] < measures["responses.other_class"]
    assert 0 < measures["responses.same_class"] < measures["responses.other_class"]
    clean = measures["responses.example.clean"]
    assert clean == sorted(clean)
    assert {len(measures[f"responses.example.{name}"]) for name in ("clean", "noisy", "same_class")} == {20}
