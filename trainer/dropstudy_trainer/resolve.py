"""Checks a trial's fields against each other, and brings them to one form, so that equal trials are equal."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.spec import DEFAULT_SAMPLES, Inference, Levels, Training, TrialSpec


class Resolved(NamedTuple):
    spec: TrialSpec
    ignored: list[SpecError]
    """What was given but cannot affect this trial. A study refuses whatever all of its trials ignore."""


def resolve(given: Mapping[str, Any]) -> Resolved:
    """The trial that nested fields describe. Raises `SpecError`. The data set's own rules are checked by `data`."""
    spec = TrialSpec.of(given)
    if spec.scheme.name != "none":
        spec.scheme.check(spec)
    if spec.architecture.batch_norm and spec.training.batch_size < 2:
        raise SpecError("training.batch_size", "batch normalisation needs at least 2", spec.training.batch_size)
    ignored: list[SpecError] = []
    update: dict[str, Any] = {
        "noise": _levels(spec, ignored),
        "training": _training(spec.training, ignored),
        "inference": _inference(spec, ignored),
    }
    if not spec.architecture.hidden:
        update |= _without_hidden_layers(spec, ignored)
    return Resolved(spec.model_copy(update=update), ignored)


def _levels(spec: TrialSpec, ignored: list[SpecError]) -> Levels:
    """`layers` is always filled in, and `hidden` is their common level if they have one."""
    noise, depth = Levels() if spec.scheme.name == "none" else spec.noise, len(spec.architecture.hidden)
    layers = (noise.hidden or 0.0,) * depth if noise.layers is None else noise.layers
    if len(layers) != depth:
        raise SpecError("noise.layers", f"must have one level for each of the {depth} hidden layers", list(layers))
    if noise.hidden is not None and layers.count(noise.hidden) != depth:
        raise SpecError("noise.layers", "give either noise.hidden or noise.layers", list(layers))
    if noise.hidden and not depth:
        ignored.append(SpecError("noise.hidden", "needs a hidden layer", noise.hidden))
    common = None if len(set(layers)) > 1 else max(layers, default=0.0)
    return noise.model_copy(update={"hidden": common, "layers": layers})


def _training(training: Training, ignored: list[SpecError]) -> Training:
    update: dict[str, Any] = {}
    if training.schedule == "constant":
        update["decay_start"] = 0.0
        if training.decay_start and "decay_start" in training.model_fields_set:
            ignored.append(SpecError("training.decay_start", "needs a schedule that decays", training.decay_start))
    if not training.refit_epochs:
        for name in ("refit_learning_rate", "average_last"):
            update[name] = None
            if value := getattr(training, name):
                ignored.append(SpecError(f"training.{name}", "needs training.refit_epochs", value))
    elif training.average_last is None:
        update["average_last"] = 1 if training.refit_learning_rate else (training.refit_epochs + 1) // 2
    elif training.average_last > training.refit_epochs:
        rule = f"must be at most training.refit_epochs ({training.refit_epochs})"
        raise SpecError("training.average_last", rule, training.average_last)
    return training if update.items() <= vars(training).items() else training.model_copy(update=update)


def _inference(spec: TrialSpec, ignored: list[SpecError]) -> tuple[Inference, ...]:
    if not spec.inference:
        return ()
    names = [mode.name for mode in spec.inference]
    if len(set(names)) < len(names):
        raise SpecError("inference", "must name each mode once", names)
    modes = []
    for mode in sorted(spec.inference, key=lambda mode: mode.name):
        if mode.name == "binary" and mode.samples:
            raise SpecError("inference", "binary draws no samples", mode.samples)
        if mode.name == "binary" and not (spec.architecture.rectified and spec.architecture.hidden):
            ignored.append(SpecError("inference", "binary needs hidden units of relu or rectified_tanh", mode.name))
        elif mode.name != "binary" and mode.name not in spec.scheme.inference:
            needs = "that drops weights, such as dropconnect" if mode.name == "sampling" else "with noisy passes"
            ignored.append(SpecError("inference", f"{mode.name} needs a scheme {needs}", mode.name))
        else:
            modes.append(mode.model_copy(update={"samples": mode.samples or DEFAULT_SAMPLES.get(mode.name)}))
    return tuple(modes)


def _without_hidden_layers(spec: TrialSpec, ignored: list[SpecError]) -> dict[str, Any]:
    neutral = spec.architecture.model_copy(update={"activation": "relu", "batch_norm": False})
    for field, value in spec.architecture:
        if value != getattr(neutral, field):
            ignored.append(SpecError(f"architecture.{field}", "needs a hidden layer", value))
    if spec.measures:
        ignored.append(SpecError("measures", "needs a hidden layer", list(spec.measures)))
    return {"architecture": neutral, "measures": ()}
