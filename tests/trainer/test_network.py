"""Whole training steps against autograd and torch.optim in float64, on the same masks."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import ACTIVATIONS, Reference, moment, start, trial

from dropstudy_trainer.network import Network
from dropstudy_trainer.optimizers import Schedules

CLASSES = 7


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    hidden=st.lists(st.integers(1, 150), max_size=3),
    features=st.integers(1, 200),
    density=st.sampled_from([0.05, 0.3, 1]),
    batches=st.tuples(st.integers(4, 30), st.integers(4, 30)),
    activation=st.sampled_from(list(ACTIVATIONS)),
    optimizer=st.sampled_from(["sgd", "adam"]),
    batch_norm=st.booleans(),
)
def test_steps_match_autograd(kernels, hidden, features, density, batches, activation, optimizer, batch_norm):
    architecture = {"activation": activation, "batch_norm": batch_norm}
    trainings = [{"momentum": 0.5, "weight_decay": 0.1, "max_norm": 0.5}, {"learning_rate": 0.01, "weight_decay": 0.01}]
    specs = [
        trial("dropout", hidden, (0.1 + seed / 2, 0.6 - seed / 2), seed, architecture, each | {"optimizer": optimizer})
        for seed, each in enumerate(trainings)
    ]
    state, schedules = start(specs, features, CLASSES), Schedules([spec.training for spec in specs])
    network = Network(specs, state, kernels, trainable=True)
    references = [Reference(spec, state, row) for row, spec in enumerate(specs)]
    torch.manual_seed(0)
    for step, size in enumerate(batches):
        inputs = torch.randn(2, size, features) * (torch.rand(2, size, features) < density)
        labels, numbers = torch.randint(CLASSES, (2, size)), schedules.step_numbers(np.array([[step]]), np.zeros(1))
        losses = network.step(inputs, labels, moment(specs, step), torch.from_numpy(numbers[0])).mean((1, 2))
        for row, each in enumerate(references):
            expected = each.step(inputs[row], labels[row], moment([each.spec], step))
            assert losses[row].item() == pytest.approx(expected, rel=1e-4)
    for row, each in enumerate(references):
        for name, tensor in network.state().items():
            change = each.state[name].detach() - state[name][row]
            assert (tensor[row] - each.state[name]).norm() < 5e-3 * change.norm() + 1e-6, name


def test_a_last_batch_of_one_example_leaves_batch_statistics_alone(kernels):
    specs = [trial(architecture={"batch_norm": True})]
    state = start(specs, 30, CLASSES)
    network = Network(specs, state, kernels, trainable=True)
    network.step(torch.rand(1, 1, 30), torch.tensor([[3]]), moment(specs), torch.tensor([[0.1, 0.9, 0, 1]]))
    after = network.state()
    assert all(tensor.isfinite().all() for tensor in after.values())
    assert torch.equal(after["statistics.0"], state["statistics.0"])


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [("constant", [1, 1, 1, 1]), ("linear", [1, 1, 0.75, 0.25]), ("cosine", [1, 1, 0.85355, 0.14645])],
)
def test_schedules_fall_after_decay_start(schedule, factors):
    training = trial(training={"schedule": schedule, "decay_start": 0.2, "learning_rate": 2}).training
    numbers = Schedules([training]).step_numbers(np.arange(4)[:, None], np.array([[0], [0.2], [0.4], [0.8]]))
    assert numbers[:, 0, 0] / 2 == pytest.approx(factors, rel=1e-4)


@pytest.mark.parametrize(
    ("init", "rule"),
    [
        ("torch", lambda linear: linear.weight),
        ("he", lambda linear: torch.nn.init.kaiming_uniform_(linear.weight, nonlinearity="relu")),
        ("glorot", lambda linear: torch.nn.init.xavier_uniform_(linear.weight)),
    ],
)
def test_weights_start_as_in_torch(init, rule):
    ours = start([trial(hidden=[300], architecture={"init": init})], 200, CLASSES)["linear.0"][0, :-1]
    theirs = rule(torch.nn.Linear(200, 300)).detach()
    for statistic in (torch.std, torch.max, torch.min):
        assert statistic(ours).item() == pytest.approx(statistic(theirs).item(), rel=0.02)
