"""x* against a plain autograd descent in float64."""

import pytest
import torch
from reference import Reference, moment, start, trial

from dropstudy_trainer.kernels import plain
from dropstudy_trainer.loop import train
from dropstudy_trainer.network import Network
from dropstudy_trainer.schemes.dropout import Dropout
from dropstudy_trainer.site import Chunk


def descend(spec, state, chunk, weights):
    """Returns x*, its loss, the loss at the start, and how many steps were undone."""
    clean, depth, options = chunk.inputs[0].double(), len(weights), spec.scheme
    reference = Reference(spec.model_copy(update={"scheme": Dropout(name="dropout")}), state)
    with torch.no_grad():
        values = [clean, *reference.outputs(clean, chunk.moment)[:depth]]
        sites = [chunk.site(n, each[None]) for n, each in enumerate(values)]
        masked, *targets = (plain.drop(site.values, site.level, site.stream())[0] for site in sites)

    def loss(inputs):
        terms = zip(weights, reference.outputs(inputs)[:depth], targets, strict=True)
        return sum(weight * (got - wanted).square().mean(1, keepdim=True) for weight, got, wanted in terms)

    found, size, undone = clean if options.start == "clean" else masked, torch.ones(len(clean), 1), 0
    first = loss(found)
    for _ in range(options.steps):
        before = loss(found.requires_grad_())
        tried = (found - size * torch.autograd.grad(before.sum(), found)[0]).detach()
        worse = loss(tried) > before
        found, size = torch.where(worse, found.detach(), tried), torch.where(worse, size / 2, size)
        undone += worse.sum()
    return found, loss(found).sum().item(), first.sum().item(), undone


@pytest.mark.parametrize(
    ("options", "hidden", "architecture", "goals"),
    [
        ({}, [130, 70], {}, [(300, 30)]),
        ({"start": "clean"}, [70], {"activation": "tanh"}, [(300,)]),
        ({"weights": [100, 0, 500]}, [70, 40, 30], {"batch_norm": True}, [(100, 0, 500)]),
        ({"per_layer": True, "weights": [300, 3000]}, [130, 70], {}, [(300,), (0, 3000)]),
    ],
)
def test_projection_matches_autograd(kernels, options, hidden, architecture, goals):
    spec = trial({"name": "projection", "steps": 8} | options, hidden, (0.2, 0.5), architecture=architecture)
    torch.manual_seed(0)
    state, inputs = start([spec], 90, 10), torch.rand(1, 12, 90) * (torch.rand(1, 12, 90) < 0.3)
    state |= {name: tensor + torch.rand_like(tensor) / 4 for name, tensor in state.items() if "linear" not in name}
    chunk = Chunk(Network([spec], state, kernels), moment([spec]), inputs, {})
    expected = [descend(spec, state, chunk, weights) for weights in goals]
    stars, last, first, undone = zip(*expected, strict=True)
    for found, star in zip(spec.scheme.on_data(chunk), stars, strict=True):
        torch.testing.assert_close(found[0].double(), star, rtol=1e-3, atol=1e-4)
        assert (found[inputs == 0] != 0).float().mean() > 0.99, "zero pixels move too"
    assert sum(undone) > 0
    assert [each.item() for each in chunk.ratios["projection_residual"]] == pytest.approx([sum(last), sum(first)], 1e-4)


def test_epochs_alternate_between_x_and_its_projection(digits):
    outcomes = [train([trial(scheme)], digits)[0].measures for scheme in ("none", "projection")]
    clean, projected = (each["curve.train_loss"] for each in outcomes)
    assert projected[0] == clean[0]
    assert projected[1] != clean[1]
    assert 0 < outcomes[1]["projection_residual"] < 1


def test_with_no_steps_the_residual_is_one(digits):
    assert train([trial({"name": "projection", "steps": 0})], digits)[0].measures["projection_residual"] == 1


def test_every_copy_of_an_example_keeps_its_label(digits):
    spec = trial({"name": "projection", "per_layer": True}, training={"batch_size": 25, "epochs": 6})
    assert train([spec], digits)[0].measures["curve.validation_error"][-1] < 0.2
