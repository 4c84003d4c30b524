"""What every registered scheme must do. A scheme installed by another package is tested here too."""

import math

import pytest
import torch
from reference import Reference, moment, results, start, trial

from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.kernels.cpu.layer import KERNELS
from dropstudy_trainer.loop import Run, train
from dropstudy_trainer.network import Network
from dropstudy_trainer.schemes import registry

NOISY = [name for name in registry() if name != "none"]
PER_PASS = [name for name, scheme in registry().items() if "monte_carlo" in scheme.inference]
VARIANTS = [{"name": "dropconnect", "mask": "batch", "mask_bias": True}, {"name": "random_dropout", "low": 0.1}]
EVERY_MODE = {"inference": ["binary", {"name": "monte_carlo", "samples": 3}, {"name": "sampling", "samples": 5}]}


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("scheme", [*registry(), *VARIANTS], ids=str)
def test_loss_and_gradients_match_a_literal_reference(kernels, scheme, activation):
    specs = [trial(scheme, [130, 70], (0.3, [0.6, 0.2]), architecture={"activation": activation})]
    torch.manual_seed(0)
    inputs, labels, at = torch.rand(1, 11, 90) * (torch.rand(1, 11, 90) < 0.3), torch.arange(11)[None], moment(specs)
    state = start(specs, 90, 11)
    network, reference = Network(specs, state, kernels, trainable=True), Reference(specs[0], state)
    loss = network.step(inputs, labels, at, torch.tensor([[0.03, 0.9, 0, 1]])).mean().item()
    assert loss == pytest.approx(reference.step(inputs[0], labels[0], at), rel=1e-5)
    after = network.state(moments=True)
    for name, parameter in reference.parameters.items():
        # After one step, the velocity is the gradient.
        torch.testing.assert_close(after[f"{name}.moment.0"][0].double(), parameter.grad, rtol=1e-3, atol=1e-6)


def noisy_logits(kernels, scheme, levels, examples=4000):
    """Many passes of one example through a network that its biases keep linear, and the clean pass."""
    specs = [trial(scheme, [20], levels)]
    state = start(specs, 30, 5)
    state["linear.0"][:, -1] = 20
    network, inputs = Network(specs, state, kernels), torch.linspace(0, 1, 30).expand(1, examples, -1)
    noisy = network.outputs(inputs, moment(specs))[-1][0].double()
    assert all(map(torch.equal, network.state().values(), state.values())), "a pass changes no parameter"
    return noisy, network.outputs(inputs[:, :1])[-1][0, 0]


@pytest.mark.parametrize("levels", [(0.1, 0), (0.8, 0), (0, 0.1), (0, 0.8)])
@pytest.mark.parametrize("scheme", PER_PASS)
def test_identical_rows_differ_and_their_mean_is_the_clean_output(kernels, scheme, levels):
    noisy, clean = noisy_logits(kernels, scheme, levels)
    assert (noisy.std(0) > 1e-3).all()
    assert ((noisy.mean(0) - clean).abs() < 4.5 * noisy.std(0) / math.sqrt(len(noisy))).all()


@pytest.mark.parametrize("scheme", NOISY)
def test_level_zero_equals_no_noise_exactly(digits, scheme):
    for precision in ("float32", "bfloat16"):
        zero, none = (trial(name, noise=(0, 0), training={"precision": precision}) for name in (scheme, "none"))
        assert results(train([zero], digits)[0]) == results(train([none], digits)[0])


@pytest.mark.parametrize("scheme", NOISY)
def test_each_level_reaches_its_layer(digits, scheme):
    levels = [(0, [0, 0]), (0.3, [0, 0]), (0, [0.3, 0]), (0, [0, 0.3])]
    outcomes = train([trial(scheme, noise=each) for each in levels], digits)
    assert len({outcome.measures["curve.train_loss"][-1] for outcome in outcomes}) == len(levels)


@pytest.mark.parametrize("scheme", registry())
def test_it_learns_and_a_trial_is_the_same_alone_stacked_or_resumed(digits, scheme):
    training = {"epochs": 6, "batch_size": 25, "learning_rate": 0.05}
    specs = [trial(scheme, noise=(0.1 * n, 0.2), seed=n, training=training, **EVERY_MODE) for n in range(3)]
    alone = train(specs[1:2], digits)[0]
    assert alone.measures["test_error"] < 0.15
    run = Run(specs, digits)
    for _ in range(3):  # Stops within the second epoch.
        run.advance(0)
    resumed = Run(specs[1::-1], digits, checkpoints=[run.checkpoint(1), run.checkpoint(0)])
    assert results(run.advance(math.inf)[1]) == results(alone)
    assert results(resumed.advance(math.inf)[0]) == results(alone)


@pytest.mark.parametrize("scheme", registry())
def test_scoring_is_free_of_noise_and_leaves_training_alone(digits, scheme):
    specs = [trial(scheme), trial(scheme, seed=1)]
    network, inputs = Network(specs, start(specs, 64, 10), KERNELS), torch.tensor(digits.test.inputs)[None]
    expected = Reference(specs[0], start(specs, 64, 10)).outputs(inputs[0].double())[-1]
    torch.testing.assert_close(network.outputs(inputs)[-1][0], expected.float())
    assert torch.equal(network.outputs(inputs)[-1], network.outputs(inputs)[-1])
    scored = Run([trial(scheme, seed=seed, **EVERY_MODE) for seed in (0, 1)], digits)
    scored.advance(0)
    scored.stop(1)
    assert results(train(specs[:1], digits)[0]).items() <= results(scored.advance(math.inf)[0]).items()


@pytest.mark.parametrize("scheme", NOISY)
def test_levels_out_of_range_are_refused(scheme):
    for level in [-0.1, math.nan, math.inf, *([1, 1.5] if registry()[scheme].levels_are_rates else [])]:
        for noise, field in [((level, 0), "input"), ((0, level), "hidden"), ((0, [0, level]), "layers.1")]:
            with pytest.raises(SpecError) as refusal:
                trial(scheme, noise=noise)
            assert refusal.value.field == f"noise.{field}"
