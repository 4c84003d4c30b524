"""The scheduler's decisions, with a clock and workers that the test plays."""

from collections import Counter

import pytest
from harness import endless, small
from hypothesis import given, settings
from hypothesis import strategies as st

from dropstudy.engine import scheduler as rules
from dropstudy.engine.messages import Capacity, Ending, Failure, Joined, Report
from dropstudy.engine.policy import Policy
from dropstudy.engine.queue import Line, trials_of
from dropstudy.engine.scheduler import Scheduler
from dropstudy.service import identify
from dropstudy.study import expand
from dropstudy_trainer import data, sizing


class Bench:
    def __init__(self, workers=2, cores=None):
        self.now, self.rows, self.orders = 0.0, [], {}
        self.scheduler = Scheduler(60, lambda *_: False, lambda *_: False, clock=lambda: self.now)
        self.scheduler.capacity = Capacity(workers, exclusive=True)
        for number in range(workers):
            self.scheduler.join(Joined(f"w{number}", "node", "host", cores or workers))

    def submit(self, name, definition):
        study, line = expand(definition), Line(name, Policy())
        self.scheduler.queue.add(line, trials_of(identify(study.cells, study.seeds), {}).values())
        return line

    def direct(self):
        self.orders |= {order.worker: order for order in self.scheduler.orders()}
        return self.orders

    def answer(self, worker, finish=False, failure=None):
        order, stack = self.orders.pop(worker), self.scheduler.workers[worker].stack
        report = Report(worker, failure=failure, progress=self.now / 1e6, position=int(self.now) + 1)
        if finish and not failure and not order.checkpoint:
            report.ended = {trial: Ending("finished", {}) for trial in stack}
        self.store(self.scheduler.report(report))

    def store(self, ended):
        self.rows += [(end.trial, end.ending, self.scheduler.queue.settle(end.trial)) for end in ended]

    def play(self, seconds):
        """Nothing finishes. Returns the orders given."""
        orders = []
        for _ in range(int(seconds / rules.SLICE_SECONDS)):
            orders += self.direct().values()
            self.now += rules.SLICE_SECONDS
            for worker in list(self.orders):
                self.answer(worker)
        return orders

    def finish(self, failure=lambda start: None):
        """Returns the size of each stack."""
        sizes = []
        while self.direct():
            worker, order = next(iter(self.orders.items()))
            sizes += [len(order.start.specs)] if order.start else []
            self.answer(worker, finish=True, failure=order.start and failure(order.start))
        return sizes

    def holders(self):
        return Counter(line.id for worker in self.scheduler.workers.values() for line in worker.lines)


@pytest.mark.parametrize(("trials", "workers"), [(2, 2), (7, 2), (100, 3), (300, 2), (1000, 4)])
def test_stacks_are_even_and_as_few_as_keep_every_worker_busy(trials, workers):
    bench, spec = Bench(workers), expand(small()).cells[0]
    most = sizing.stack_size(spec, data.shape(spec.dataset))
    bench.submit("s", small(seeds=trials))
    sizes = bench.finish()
    assert (sum(sizes), len(sizes) % workers) == (trials, 0)
    assert max(sizes) <= most
    assert max(sizes) - min(sizes) < len(sizes)
    assert (len(sizes) - workers) * most < trials


def test_a_stack_spans_levels_rates_and_seeds_but_not_shapes():
    bench = Bench(workers=1)
    grid = {"noise.input": [0, 0.2], "training.learning_rate": [0.1, 0.01], "architecture.hidden": [[8], [8, 2]]}
    bench.submit("s", small(grid=grid, seeds=2))
    stack = bench.direct()["w0"].start.specs.values()
    assert len({spec.architecture for spec in stack}) == 1
    assert len({(spec.levels, spec.training, spec.seed) for spec in stack}) == 8


def test_a_large_trial_gains_idle_cores_and_gives_them_back():
    bench = Bench(workers=4)
    bench.submit("s", endless(seeds=2))
    assert [order.threads for order in bench.direct().values()] == [2, 2]
    bench.answer("w1", finish=True)
    bench.answer("w0")
    assert bench.direct()["w0"].threads == 4
    bench.submit("other", small())
    bench.answer("w0")
    assert sorted(order.threads for order in bench.direct().values()) == [1, 3]


def test_no_cores_are_borrowed_on_a_cluster_that_others_use():
    bench = Bench(workers=1, cores=8)
    bench.scheduler.capacity.exclusive = False
    bench.submit("s", endless())
    assert bench.direct()["w0"].threads == 1


def test_running_out_of_memory_halves_the_stack_for_good():
    bench = Bench(workers=1)
    bench.submit("s", small(seeds=16))
    assert bench.finish(lambda start: len(start.specs) > 4 and Failure("memory", "")) == [16, 8, 4, 4, 4, 4]


def test_a_faulty_trial_is_singled_out_and_given_up_with_its_reason():
    bench = Bench()
    bench.submit("s", small(seeds=16))
    bench.finish(lambda start: any(spec.seed == 5 for spec in start.specs.values()) and Failure("error", "boom"))
    failed = [(trial.seed, ending.measures) for trial, ending, _ in bench.rows if ending.status == "failed"]
    assert (len(bench.rows), failed) == (16, [(5, {"error": "boom (gave up after 3 attempts)"})])


def test_a_trial_that_keeps_killing_its_worker_is_given_up():
    bench = Bench(workers=1)
    bench.submit("s", small())
    for _ in range(rules.MOST_DEATHS):
        assert bench.scheduler.orders()[0].start
        bench.store(bench.scheduler.leave("w0", "its worker died"))
        bench.scheduler.join(Joined("w0", "node", "host", 1))
    assert [ending.status for _, ending, _ in bench.rows] == ["failed"]


def test_checkpoints_follow_the_clock_and_a_lost_stack_resumes_from_the_last():
    bench = Bench(workers=1)
    bench.submit("s", endless())
    assert sum(order.checkpoint for order in bench.play(130)) == 2
    bench.scheduler.leave("w0", "its worker died")
    bench.scheduler.join(Joined("w0", "node", "host", 1))
    assert bench.direct()["w0"].start.position > 120
    bench.answer("w0", failure=Failure("checkpoint", "gone"))
    assert bench.direct()["w0"].start.position == 0


def test_a_newcomer_gets_one_worker_at_once_and_only_after_a_checkpoint():
    bench = Bench(workers=2)
    long = bench.submit("long", endless(seeds=4))
    bench.play(30)
    bench.submit("new", endless(rate=0.5, seeds=4))
    bench.play(1)
    assert bench.holders() == {"long": 1, "new": 1}
    assert sum(bool(trial.position and trial.group) for trial in long.pending.values()) == 1
    assert not any(order.start for order in bench.play(600))


def test_more_studies_than_workers_take_turns_that_grow_longer():
    bench = Bench(workers=1)
    lines = [bench.submit(f"s{number}", endless(rate=0.1 + number)) for number in range(3)]
    starts = sum(bool(order.start) for order in bench.play(3600))
    assert starts < 40
    assert max(line.used for line in lines) < 2.1 * min(line.used for line in lines)


def test_a_stack_that_cannot_be_saved_is_not_paused():
    bench = Bench(workers=1)
    bench.submit("long", endless())
    bench.play(10)
    bench.submit("new", small())
    assert bench.direct().pop("w0").checkpoint
    bench.scheduler.report(Report("w0", position=0))
    assert not bench.direct()["w0"].start


def test_cancelling_drops_only_the_trials_that_nobody_else_wants():
    bench = Bench(workers=1)
    doomed, kept = bench.submit("doomed", small(seeds=3)), bench.submit("kept", small(seeds=[1]))
    started = set(bench.direct()["w0"].start.specs)
    bench.scheduler.queue.remove(doomed)
    bench.answer("w0")
    order = bench.direct()["w0"]
    assert (set(order.drop), order.start) == (started - kept.pending.keys(), None)


def test_a_trial_that_another_engine_claims_waits_until_the_claim_ends():
    bench = Bench(workers=1)
    (trial,) = bench.submit("s", small()).pending
    bench.scheduler.queue.leave_to_others({trial}, {})
    assert not bench.direct()
    bench.scheduler.queue.leave_to_others(set(), {trial: 7})
    assert bench.direct()["w0"].start.position == 7


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from(["submit", "cancel", "finish", "wait", "fail", "kill"]), st.integers(0, 5))))
def test_whatever_happens_each_study_ends_with_each_of_its_trials_once(events):
    bench, wanted = Bench(workers=3), {}
    for step, (event, number) in enumerate(events):
        worker = f"w{number % 3}"
        bench.direct()
        training = [trial.id for trial in bench.scheduler.training if trial.studies]
        assert len(training) == len(set(training))
        if event == "submit":
            line = bench.submit(str(step), small(seeds=list(range(number, number + 4))))
            wanted[line] = sorted(line.pending)
        elif event == "cancel" and number < len(wanted):
            bench.scheduler.queue.remove(line := list(wanted)[number])
            del wanted[line]
        elif event == "wait":
            bench.play(4)
        elif event == "kill":
            bench.orders.pop(worker, None)
            bench.store(bench.scheduler.leave(worker, "killed"))
            bench.scheduler.join(Joined(worker, "node", "host", 3))
        elif worker in bench.orders:
            bench.answer(worker, finish=True, failure=Failure("error", "") if event == "fail" else None)
    bench.finish()
    assert {line: sorted(trial.id for trial, _, lines in bench.rows if line in lines) for line in wanted} == wanted
    assert not bench.scheduler.queue.trials
