"""Each built-in scheme's noise has the size that its formula gives."""

import math

import pytest
import torch
from reference import moment, start, trial

from dropstudy_trainer.network import Network

EXAMPLES, UNITS = 20_000, 8
INPUTS = torch.linspace(0.5, 1.5, UNITS)


def through_identities(kernels, scheme, levels, progress=0.0, shift=0):
    """The logits of a network that, but for its noise, returns its inputs plus `shift`."""
    specs = [trial(scheme, [UNITS], levels)]
    state = {f"linear.{n}": torch.eye(UNITS + 1, UNITS)[None] for n in range(2)}
    state["linear.0"][:, -1] = shift
    outputs = Network(specs, state, kernels).outputs(INPUTS.expand(1, EXAMPLES, -1), moment(specs, progress=progress))
    return outputs[-1][0]


@pytest.mark.parametrize("levels", [(0.2, 0), (0, 0.2)])
@pytest.mark.parametrize(
    ("scheme", "progress", "dropped"),
    [
        ("dropout", 0, 0.2),
        ("dropconnect", 0, 0.2),
        ("random_dropout", 0, 0.1),
        ({"name": "random_dropout", "low": 0.1}, 0, 0.15),
        ("annealed_dropout", 0, 0.2),
        ("annealed_dropout", 0.75, 0.05),
    ],
    ids=str,
)
def test_a_rate_is_the_share_dropped(kernels, scheme, progress, dropped, levels):
    zeros = through_identities(kernels, scheme, levels, progress) == 0
    assert zeros.float().mean().item() == pytest.approx(dropped, abs=0.004)


@pytest.mark.parametrize(
    ("scheme", "levels", "variance"),
    [
        ("dropout", (0, 0.2), 0.25 * INPUTS**2),
        ("dropconnect", (0, 0.2), 0.25 * INPUTS**2),
        ("gaussian_dropout", (0.2, 0), 0.25 * INPUTS**2),
        ("random_dropout", (0, 0.5), (2 * math.log(2) - 1) * INPUTS**2),  # The mean of 1 / (1 - rate), less 1.
        ("gaussian", (0.3, 0.4), torch.full((UNITS,), 0.25)),
        ("pgn", (0.3, 0), torch.full((UNITS,), 0.09)),
        ("pgn", (0, 1), INPUTS**2),  # As dropout at 0.5.
    ],
    ids=lambda value: "" if isinstance(value, torch.Tensor) else str(value),
)
def test_variance(kernels, scheme, levels, variance):
    shift = 0 if len(variance.unique()) > 1 else 10  # Keeps additive noise clear of the rectifier.
    torch.testing.assert_close(
        through_identities(kernels, scheme, levels, shift=shift).var(0), variance, rtol=0.06, atol=0
    )


def test_random_dropout_scales_each_example_by_its_own_rate(kernels):
    gains = through_identities(kernels, "random_dropout", (0.5, 0)) / INPUTS
    scale = gains.amax(1, keepdim=True)
    torch.testing.assert_close(gains, scale * (gains != 0))
    assert scale[scale > 0].quantile(torch.tensor([0.0, 0.5, 1.0])).tolist() == pytest.approx([1, 4 / 3, 2], abs=0.01)


@pytest.mark.parametrize("mask_bias", [False, True])
def test_dropconnect_has_the_variance_of_independent_weights(kernels, mask_bias):
    specs = [trial({"name": "dropconnect", "mask_bias": mask_bias}, [UNITS], (0, 0.8))]
    state = start(specs, UNITS, 2)
    weights = state["linear.0"][0].abs_()  # Positive terms pass the rectifier unchanged.
    hidden = Network(specs, state, kernels).outputs(INPUTS.expand(1, EXAMPLES, -1), moment(specs))[0][0]
    variance = 4 * (INPUTS**2 @ weights[:-1] ** 2 + mask_bias * weights[-1] ** 2)
    torch.testing.assert_close(hidden.T.cov(), variance.diag(), rtol=0.05, atol=0.04 * variance.mean().item())


def test_a_batch_mask_is_shared_by_the_examples(kernels):
    assert len(through_identities(kernels, {"name": "dropconnect", "mask": "batch"}, (0, 0.5)).unique(dim=0)) == 1
