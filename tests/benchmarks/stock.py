"""The baseline: a study trained the way a careful user would with plain PyTorch and Ray Tune.

The data stays in memory (on the GPU, if there is one), the optimiser is fused, denormals are flushed, workers are
reused and Tune's loggers are off. Only the data and the parsing of a trial's fields come from this project.
The last line printed is JSON: {"rows": [...]}.
"""

import argparse
import copy
import itertools
import json
import math
import os
import sys
import time
from pathlib import Path

import torch
from dotted import assign
from torch import nn
from torch.nn import functional

from dropstudy_trainer import data
from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.resolve import resolve
from dropstudy_trainer.schemes import BUILT_IN

ACTIVATIONS = {
    "relu": torch.relu,
    "rectified_tanh": lambda values: torch.relu(torch.tanh(values)),
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
}
ONLY = {
    "architecture.init": "torch",
    "training.max_norm": None,
    "training.refit_epochs": 0,
    "training.precision": "float32",
    "scheme.mask_bias": False,
    "scheme.weights": None,
    "scheme.start": "masked",
    "scheme.per_layer": False,
    "inference": [],
    "measures": [],
}
"""Fields of which the baseline implements just this value."""
DESCENT_STEP = 1 / 8
"""A fixed step, so the baseline pays nothing for checking one. It suits wide layers, and overshoots on narrow ones."""


class Network:
    """Layers are kept in a plain list, since a lookup in a module costs as much as a small layer's arithmetic."""

    def __init__(self, spec, shape, device):
        widths = [shape.features, *spec.architecture.hidden, shape.classes]
        linears = [nn.Linear(*sizes) for sizes in itertools.pairwise(widths)]
        norms = [nn.BatchNorm1d(width) for width in widths[1:-1]] if spec.architecture.batch_norm else []
        self.modules = nn.ModuleList(linears + norms).to(device)
        self.layers = list(itertools.zip_longest(linears, norms, spec.levels, spec.levels[1:]))
        self.activation, self.options = ACTIVATIONS[spec.architecture.activation], spec.scheme

    def outputs(self, values, scheme="none", progress=0.0, logits=True):
        """Each hidden layer's activations, and then the logits."""
        outputs = []
        for linear, norm, level_in, level_out in self.layers if logits else self.layers[:-1]:
            first = not outputs
            if level_in:
                values = self.corrupt(values, scheme, level_in, first, progress)
            if scheme == "dropconnect" and level_out:
                values = self.drop_weights(linear, values, level_out)
            elif scheme == "pgn" and level_in and not first:
                spread = torch.sqrt(functional.linear(values**2, linear.weight**2) + 1e-8)
                values = linear(values) + level_in * spread * torch.randn_like(spread)
            else:
                values = linear(values)
            if norm is not None:
                values = norm(values)
            if scheme == "gaussian" and level_out:
                values = values + level_out * torch.randn_like(values)
            outputs.append(values := values if level_out is None else self.activation(values))
        return outputs

    def corrupt(self, values, scheme, level, first, progress):
        match scheme, first:
            case ("dropout", _) | ("dropconnect", True):
                return functional.dropout(values, level)
            case "annealed_dropout", _:
                return functional.dropout(values, level * (1 - progress))
            case "random_dropout", _:
                kept = values.new_empty(len(values), 1).uniform_(1 - level, 1 - self.options.low)
                return values * (torch.rand_like(values) < kept) / kept
            case "gaussian_dropout", _:
                return values * torch.empty_like(values).normal_(1, math.sqrt(level / (1 - level)))
            case "gaussian" | "pgn", True:
                return values + level * torch.randn_like(values)
        return values

    def drop_weights(self, linear, values, rate):
        if self.options.mask == "batch":
            return functional.linear(values, functional.dropout(linear.weight, rate), linear.bias)
        each = functional.dropout(linear.weight.expand(len(values), *linear.weight.shape), rate)
        return torch.bmm(each, values.unsqueeze(2)).squeeze(2) + linear.bias

    def project(self, inputs):
        """Inputs whose clean activations imitate those of `inputs` under dropout."""
        with torch.no_grad():
            found = values = functional.dropout(inputs, self.layers[0][2])
            targets = []
            for linear, norm, _, rate in self.layers[:-1]:
                values = linear(values) if norm is None else norm(linear(values))
                targets.append(values := functional.dropout(self.activation(values), rate))
        for _ in range(self.options.steps):
            pairs = enumerate(zip(self.outputs(found.requires_grad_(), logits=False), targets, strict=True))
            first, *others = ((30 if n else 300) * (got - wanted).square().mean(dim=1) for n, (got, wanted) in pairs)
            loss = sum(others, first).sum()
            found = found.detach() - DESCENT_STEP * torch.autograd.grad(loss, found)[0]
        return found

    @torch.no_grad()
    def score(self, inputs, labels):
        self.modules.eval()
        *hidden, logits = self.outputs(inputs)
        return (logits.argmax(dim=1) != labels).float().mean().item(), hidden


def make_optimizer(parameters, training):
    shared = {"lr": training.learning_rate, "weight_decay": training.weight_decay, "fused": True}
    if training.optimizer == "adam":
        return torch.optim.Adam(parameters, betas=(training.momentum, 0.999), **shared)
    return torch.optim.SGD(parameters, momentum=training.momentum, **shared)


def learning_rate(training, progress):
    decayed = max(0, progress - training.decay_start) / (1 - training.decay_start)
    return training.learning_rate * (
        1 - decayed if training.schedule == "linear" else math.cos(decayed * math.pi / 2) ** 2
    )


def train_epoch(spec, network, optimizer, inputs, labels, epoch):
    training, scheme = spec.training, spec.scheme.name
    if scheme == "projection" and epoch % 2:
        inputs = torch.cat([network.project(block) for block in inputs.split(1000)])
    network.modules.train()
    batches = torch.randperm(len(inputs), device=inputs.device).split(training.batch_size)
    if spec.architecture.batch_norm and len(batches[-1]) == 1:
        batches = batches[:-1]
    for step, rows in enumerate(batches):
        progress = (epoch + step / len(batches)) / training.epochs
        if training.schedule != "constant":
            optimizer.param_groups[0]["lr"] = learning_rate(training, progress)
        optimizer.zero_grad()
        functional.cross_entropy(network.outputs(inputs[rows], scheme, progress)[-1], labels[rows]).backward()
        optimizer.step()


def train(spec, dataset):
    """One trial's row. `train_seconds` covers every epoch and its validation, as it does in dropstudy."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(spec.seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    training, validation, test = (
        [torch.tensor(array, device=device) for array in split]
        for split in (dataset.train, dataset.validation, dataset.test)
    )
    network = Network(spec, dataset.shape, device)
    optimizer = make_optimizer(network.modules.parameters(), spec.training)
    started, least = time.perf_counter(), math.inf
    for epoch in range(spec.training.epochs):
        train_epoch(spec, network, optimizer, *training, epoch)
        if (error := network.score(*validation)[0]) < least:
            least, state = error, {name: tensor.clone() for name, tensor in network.modules.state_dict().items()}
    row = {"train_seconds": time.perf_counter() - started, "validation_error": least, "device": device}
    network.modules.load_state_dict(state)
    row["test_error"], hidden = network.score(*test)
    return spec.columns() | row | {f"sparsity.{n + 1}": (h == 0).float().mean().item() for n, h in enumerate(hidden)}


def trials(study):
    """The specs of a study whose grid, if any, maps plain paths to lists."""
    shared = {field: value for field, value in study.items() if field not in ("name", "grid", "seeds")}
    grid, seeds = study.get("grid", {}), study.get("seeds", 1)
    if not isinstance(grid, dict) or not all(isinstance(values, list) for values in grid.values()):
        raise SpecError("grid", "the baseline takes only one grid of lists")
    specs = {}
    for values in itertools.product(*grid.values()):
        fields = {"scheme": "dropout"} | copy.deepcopy(shared)
        for path, value in zip(grid, values, strict=True):
            assign(fields, path, value)
        spec = resolve(fields).spec
        if spec.scheme.name not in BUILT_IN:
            raise SpecError("scheme", "the baseline knows only the built-in schemes", spec.scheme.name)
        for path, value in spec.columns().items():
            if ONLY.get(path, value) != value:
                raise SpecError(path, f"the baseline implements only {ONLY[path]!r}", value)
        specs[spec] = None
    return [spec.with_seed(seed) for spec in specs for seed in (seeds if isinstance(seeds, list) else range(seeds))]


def train_on_ray(specs, datasets):
    from guarded import guarded

    with guarded() as (environment, folder):
        os.environ.update(environment)  # Ray reads its settings as it is imported.
        import ray
        from ray import tune

        def trainable(config, specs, datasets):
            spec = specs[config["index"]]
            return {"row": json.dumps(train(spec, datasets[spec.dataset]))}

        ray.init(address="local", include_dashboard=False)
        try:
            results = tune.Tuner(
                tune.with_resources(
                    tune.with_parameters(trainable, specs=specs, datasets=datasets),
                    {"cpu": 1, "gpu": int(torch.cuda.is_available())},
                ),
                param_space={"index": tune.grid_search(list(range(len(specs))))},
                tune_config=tune.TuneConfig(reuse_actors=True),
                run_config=tune.RunConfig(storage_path=str(folder), verbose=0),
            ).fit()
        finally:
            ray.shutdown()
        for error in results.errors:
            raise error
        return [json.loads(result.metrics["row"]) for result in sorted(results, key=lambda r: r.config["index"])]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path, help="a JSON file")
    parser.add_argument("--no-ray", action="store_true", help="train one trial after another in this process")
    options = parser.parse_args()
    specs = trials(json.loads(options.study.read_bytes()))
    datasets = {dataset: data.load(dataset) for dataset in {spec.dataset for spec in specs}}
    rows = [train(spec, datasets[spec.dataset]) for spec in specs] if options.no_ray else train_on_ray(specs, datasets)
    print(json.dumps({"rows": rows}))


if __name__ == "__main__":
    try:
        main()
    except (SpecError, data.DataError) as error:
        sys.exit(str(error))
