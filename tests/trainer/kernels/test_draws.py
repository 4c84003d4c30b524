"""Random draws are the same on every kernel, and independent along every axis."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from dropstudy_trainer.kernels import plain
from dropstudy_trainer.kernels.cpu import draws, layer
from dropstudy_trainer.kernels.interface import Stream, WeightMask
from dropstudy_trainer.site import to_normal
from dropstudy_trainer.streams import child_keys, root_keys

KEYS = root_keys(range(4))


def stream(step=0, number=0):
    return Stream(torch.from_numpy(child_keys(KEYS, step)), number)


def assert_independent(masks, rate):
    """The share dropped is right, and no two slices along any axis are correlated beyond chance."""
    standard = (masks.double() - (1 - rate)) / (rate * (1 - rate)) ** 0.5
    assert abs(standard.mean()) * standard.numel() ** 0.5 < 4
    for axis in range(masks.ndim):
        slices = standard.movedim(axis, 0).flatten(1)
        scores = (slices @ slices.T / slices.shape[1] ** 0.5)[tuple(torch.triu_indices(len(slices), len(slices), 1))]
        assert scores.abs().max() < 5.5, f"axis {axis}"
        assert abs(scores.square().mean() - 1) < 6 * (2 / len(scores)) ** 0.5, f"axis {axis}"


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(1, 9), st.integers(1, 70), st.booleans())
def test_cpu_draws_equal_the_plain_ones(rows, columns, per_example):
    values, rate = torch.randn(4, rows, columns), torch.rand(4, rows if per_example else 1, 1)
    assert torch.equal(layer.uniform(stream(), rows, columns), plain.uniform(stream(), rows, columns))
    assert torch.equal(layer.drop(values, rate, stream()), plain.drop(values, rate, stream()))


@pytest.mark.parametrize("rate", [0.1, 0.8])
def test_unit_masks_are_uncorrelated_across_steps_layers_seeds_examples_and_units(kernels, rate):
    ones, rates = torch.ones(4, 32, 96), torch.full((4, 1, 1), rate)
    masks = [[kernels.drop(ones, rates, stream(step, number)) != 0 for number in range(3)] for step in range(6)]
    assert_independent(torch.stack([torch.stack(each) for each in masks]), rate)


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.8])
def test_weight_masks_are_uncorrelated_across_steps_seeds_examples_inputs_and_units(kernels, rate):
    """Weights that are powers of two spell each example's mask out in its outputs."""
    matrix = torch.nn.functional.pad(2.0 ** torch.arange(16), (0, 1))[None, :, None].expand(4, -1, 70)
    linear, rates = kernels.linear([matrix]), torch.full((4, 1, 1), rate)
    sums = [linear.product(torch.ones(1, 24, 16), WeightMask(stream(step), rates, True, False)) for step in range(5)]
    masks = (torch.stack(sums) * (1 - rate)).round().long()[..., None] >> torch.arange(16) & 1
    assert_independent(masks, rate)
    # Draws are products of a row's factor and a column's, so any structure would show at the corners of rectangles.
    signs = masks.double() - (1 - rate)
    corners = signs[..., ::2, ::2] * signs[..., 1::2, ::2] * signs[..., ::2, 1::2] * signs[..., 1::2, 1::2]
    assert abs(corners.mean() / corners.std()) * corners.numel() ** 0.5 < 4


def test_normal_draws_are_gaussian(kernels):
    assert stats.kstest(to_normal(kernels.uniform(stream(), 100, 500)).flatten().numpy(), "norm").pvalue > 0.001


def test_every_order_is_equally_likely():
    orders = np.empty((12_000, 4), np.int64)
    draws.fill_permutations(child_keys(KEYS[0], np.arange(len(orders))), orders)
    distinct, counts = np.unique(orders, axis=0, return_counts=True)
    assert len(distinct) == 24
    assert (np.sort(distinct) == np.arange(4)).all()
    assert stats.chisquare(counts).pvalue > 0.001
