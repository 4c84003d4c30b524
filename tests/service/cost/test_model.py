"""The cost model against a made-up machine. How well it predicts a real one is measured in benchmarks/planning.py."""

import itertools
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from harness import endless, small

from dropstudy.cost import terms
from dropstudy.cost.countdown import Countdown
from dropstudy.cost.forecast import Group, forecast, groups_of
from dropstudy.cost.model import CostModel, observations
from dropstudy.cost.terms import FIRST_PRICES, Workload
from dropstudy.store import schema
from dropstudy.study import expand
from dropstudy_trainer.schemes import registry


def spec(dataset="mnist", hidden=(256,), scheme="dropout", batch=100, epochs=20):
    training = {"epochs": epochs, "batch_size": batch}
    given = {"dataset": dataset, "architecture": {"hidden": hidden}, "scheme": scheme, "training": training}
    return expand(given | {"noise": {"input": 0.2, "hidden": 0.5}}).cells[0]


def test_a_machine_with_other_prices_is_learned_despite_an_outlier():
    random = np.random.default_rng(0)
    prices = {name: 4 * price * random.lognormal(0, 0.6) for name, price in FIRST_PRICES.items()}
    choices = itertools.product(["digits", "mnist"], [(32,), (512, 256), (2000, 1000)], registry(), [20, 200])
    loads = [Workload(spec(*choice).columns(), int(random.choice([1, 8]))) for choice in choices]
    loads = [loads[index] for index in random.permutation(len(loads))]
    truth = np.array([sum(prices[name] * n for name, n in terms.training(load).items()) for load in loads])
    timed = truth * random.lognormal(0, 0.05, len(truth))
    timed[3] *= 50
    assert np.median(CostModel().train_seconds(loads[40:]) / truth[40:]) < 0.5
    model = CostModel(list(zip(loads[:40], timed[:40], strict=True)))
    assert np.abs(model.train_seconds(loads[40:]) / truth[40:] - 1).max() < 0.3


def test_one_row_is_enough_to_learn_the_speed_of_the_machine():
    seen, other = Workload(spec().columns()), Workload(spec(hidden=(1000, 500)).columns())
    model = CostModel([(seen, 5 * CostModel().train_seconds([seen])[0])])
    assert model.train_seconds([other])[0] == pytest.approx(5 * CostModel().train_seconds([other])[0], rel=0.1)


def test_only_finished_rows_of_the_latest_device_are_learned_from():
    def row(age, seconds, status="finished", device="cpu", **changes):
        ended = {"finished_at": datetime(2020, 1, 1, tzinfo=UTC) - timedelta(age), "train_seconds": seconds}
        return spec().columns() | ended | {"status": status, "device": device, "stack_size": 1} | changes

    rows = [row(1, 1.0), row(2, 2.0), row(3, 90.0), row(0, 0.1, "pruned"), row(4, 0.2, device="GPU")]
    assert [seconds for _, seconds in observations(schema.to_table([*rows, row(5, 7.0, dataset="gone")]))] == [2.0]


def test_stacks_are_shared_among_workers():
    big, model = spec(hidden=(2000, 1000)), CostModel()
    one, two, three = (forecast(model, groups_of([(big, trials)]), workers=2) for trials in (1, 2, 3))
    assert two.seconds == pytest.approx(one.seconds) and three.seconds == pytest.approx(2 * one.seconds)
    assert one.seconds / 2 < forecast(model, groups_of([(big, 1)]), workers=2, cores=2).seconds < 0.8 * one.seconds
    tiny = spec("digits", (8,))
    assert forecast(model, groups_of([(tiny, 32)]), 1).seconds < 16 * forecast(model, groups_of([(tiny, 1)]), 1).seconds


def test_a_sample_of_many_groups_gives_their_total():
    groups, model = groups_of((spec(hidden=(width,)), 1) for width in range(100, 1100)), CostModel()
    whole = sum(forecast(model, groups[start : start + 100], 1).seconds for start in range(0, 1000, 100))
    assert forecast(model, groups, 1).seconds == pytest.approx(whole, rel=0.03)


def test_the_countdown_corrects_a_forecast_that_is_three_times_too_short():
    big, now = spec(hidden=(2000, 1000)), [0.0]
    total = 3 * forecast(CostModel(), [Group([big])], 1).seconds
    countdown = Countdown(CostModel, lambda: now[0])
    for done in np.linspace(0, 0.25, 10):
        now[0] = done * total
        left = countdown.seconds_left(lambda done=done: [Group([big], 1 - done, 1)], lambda: ([], 0), now[0])
    assert left == pytest.approx(0.75 * total, rel=0.1)


def test_a_plan_counts_stored_trials_and_trains_nothing(client):
    client.finish(small(rate=0.0421, seeds=2))
    wider, before = small(rate=0.0421, seeds=3, grid={"noise.input": [0, 0.1]}), len(client.get("/studies").json())
    plan = client.post("/studies/plan", json=wider).json()
    assert [plan[key] for key in ("cells", "seeds", "trials", "stored", "to_train")] == [2, 3, 6, 2, 4]
    assert plan["workloads_seen"] and plan["seconds"] > 0 and len(client.get("/studies").json()) == before
    assert client.post("/studies/plan", json=small(rate=0.0421, seeds=2)).json()["seconds"] == 0
    assert client.post("/studies/plan", json=small(seeds=-1)).json()["field"] == "seeds"


def test_a_running_study_shows_its_time_left(client):
    record = client.wait(client.submit(endless(rate=0.0422)), lambda record: record["seconds_left"])
    assert record["seconds_left"] > 60
