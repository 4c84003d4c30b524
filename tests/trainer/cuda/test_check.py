"""The first-use check passes right kernels under any settings, and stops wrong ones."""

from itertools import product
from random import Random

import pytest
import torch

from dropstudy_trainer import check, replay
from dropstudy_trainer.activations import ACTIVATIONS
from dropstudy_trainer.check import KernelError, check_kernels
from dropstudy_trainer.kernels import plain
from dropstudy_trainer.kernels.interface import rounded
from dropstudy_trainer.optimizers import OPTIMIZERS
from dropstudy_trainer.schemes import BUILT_IN, Noise, Scheme

CPU = torch.device("cpu")
PRECISIONS = ("float32", "tf32", "bfloat16")


@pytest.fixture
def use(monkeypatch):
    check._check.cache_clear()
    yield lambda kernels: monkeypatch.setattr(check, "kernels_for", lambda device: kernels)
    check._check.cache_clear()


@pytest.mark.parametrize("scheme", BUILT_IN)
def test_the_kernels_of_this_machine_pass(make_spec, device, scheme):
    settings = list(product(PRECISIONS, OPTIMIZERS, (False, True), ACTIVATIONS, (None, 1)))
    for precision, optimizer, batch_norm, activation, max_norm in Random(scheme).sample(settings, 5):
        training = {"precision": precision, "optimizer": optimizer, "max_norm": max_norm}
        assert check_kernels(make_spec(scheme, (3,), activation, batch_norm, **training), device) is None


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("scheme", "training"),
    [
        ("random_dropout", {"max_norm": 1}),
        ("dropconnect", {"precision": "tf32"}),
        ("pgn", {"precision": "bfloat16", "optimizer": "adam"}),
    ],
)
def test_the_triton_kernels_pass(make_spec, kernels, device, use, monkeypatch, scheme, training):
    monkeypatch.setattr(check, "WIDTHS", (20, 9, 7, 10))  # The interpreter is slow.
    use(kernels)
    assert check_kernels(make_spec(scheme, batch_norm=True, **training), device) is None


@pytest.mark.parametrize("side", [1, 28])
def test_a_plug_in_scheme_may_count_on_the_size_of_an_image(make_spec, device, side):
    class Rows(Scheme):
        def on_input(self, site):
            if site.first:
                assert site.values.shape[2] == side * side
                return Noise(gain=site.uniform(side).repeat_interleave(side, dim=2))

    spec = make_spec(batch_norm=True).model_copy(update={"scheme": Rows(name="rows")})
    assert check_kernels(spec, device, side * side) is None


def linear_with(method, change):
    def wrong(self, *args, **kwargs):
        return change(getattr(super(linear, self), method), *args, **kwargs)

    linear = type("Wrong", (plain.DenseLinear,), {method: wrong})
    return plain.KERNELS._replace(linear=linear)


def without_number(index):
    def backward(right, inputs, gradient, update, *others):
        numbers = update.numbers.clone()
        numbers[:, index] = 0
        return right(inputs, gradient, update._replace(numbers=numbers), *others)

    return linear_with("backward", backward)


def last_unit_lost(right, *args, **kwargs):
    return right(*args, **kwargs).index_fill(2, torch.tensor([-1]), 0)


def after_the_update(right, inputs, gradient, update, need, *others):
    right(inputs, gradient, update, need, *others)
    return right.__self__.multiply(gradient, right.__self__.weights[:, :-1].mT)


FAULTS = {
    "silent TF32": linear_with("multiply", lambda right, *both: right(*(rounded(each, "tf32") for each in both))),
    "a tile's edge": linear_with("product", last_unit_lost),
    "no bias": linear_with("product", lambda right, inputs, mask, bias: right(inputs, mask, bias=False)),
    "one mask a batch": linear_with("_gains", lambda right, mask, x: right(mask._replace(per_example=False), x)),
    "NaN": linear_with("product", lambda right, *args, **kwargs: right(*args, **kwargs) * torch.nan),
    "no update": without_number(0),
    "no momentum": without_number(1),
    "no decay": without_number(2),
    "new weights in the gradient": linear_with("backward", after_the_update),
    "no limit": linear_with("limit", lambda right, max_norm: None),
    "another stream": plain.KERNELS._replace(drop=lambda x, rate, s: plain.drop(x, rate, s._replace(number=9))),
    "one trial's rate": plain.KERNELS._replace(drop=lambda x, rate, stream: plain.drop(x, rate[:1], stream)),
    "draws a bit off": plain.KERNELS._replace(uniform=lambda *args: plain.uniform(*args) - 2**-24),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_kernel_is_stopped(make_spec, use, fault):
    use(FAULTS[fault])
    with pytest.raises(KernelError, match=r"disagree with plain PyTorch .* is off by"):
        check_kernels(make_spec("dropconnect" if "mask" in fault else "dropout", max_norm=1), CPU)


@pytest.mark.parametrize("fault", [None, "skipped", "twice", "aliased losses", 0, 1, 2, 3, 4], ids=str)
def test_a_wrong_replay_is_stopped(make_spec, device, graphs, monkeypatch, fault):
    """A number is that of an argument which the graph never sees change."""
    right = replay.Replayed.__call__

    def wrong(self, inputs, labels, moment, numbers):
        given = [inputs, labels, *moment, numbers]
        if (recording := self._recordings.get(inputs.shape)) is None:
            if fault == "twice":
                self._step(inputs, labels, moment, numbers)
            return right(self, inputs, labels, moment, numbers)
        if isinstance(fault, int):
            given[fault] = recording.arguments[fault]
        if fault != "skipped":
            losses = right(self, *given[:2], type(moment)(*given[2:4]), given[4])
        return recording.losses if fault in ("skipped", "aliased losses") else losses

    monkeypatch.setattr(replay.Replayed, "__call__", wrong)
    if fault is None:
        check_kernels(make_spec("annealed_dropout"), device)
    else:
        with pytest.raises(KernelError, match="replayed step"):
            check_kernels(make_spec("annealed_dropout"), device)
