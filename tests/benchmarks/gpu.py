"""Times one stack on a GPU against the same trials on stock PyTorch, and on `torch.compile` with CUDA graphs.

Every side keeps the data on the card, and is timed over its epochs and their validation, after a warm-up that takes
the compiling. This needs only the trainer.
"""

import argparse
import contextlib
import math
import statistics
import sys
import time

import stock
import torch
from torch.nn import functional

from dropstudy_trainer import data, loop
from dropstudy_trainer.errors import SpecError
from dropstudy_trainer.resolve import resolve

HIDDEN_RATES = (0.5, 0.4, 0.3, 0.2)


def trials(options, epochs):
    fields = {
        "dataset": options.dataset,
        "architecture": {"hidden": options.hidden},
        "scheme": "dropout",
        "training": {"epochs": epochs, "schedule": "constant", "precision": options.precision},
    }
    cells = [resolve(fields | {"noise": {"input": 0.2, "hidden": rate}}).spec for rate in HIDDEN_RATES]
    return [cells[index % len(cells)].with_seed(index // len(cells)) for index in range(options.trials)]


def train_stacked(specs, dataset, device):
    outcomes = loop.train(specs, dataset, device)
    if diverged := [outcome.index for outcome in outcomes if outcome.status != "finished"]:
        sys.exit(f"Trials {diverged} diverged, so the times cannot be compared.")
    return [outcome.measures for outcome in outcomes]


@contextlib.contextmanager
def at_precision(precision, device):
    """The baselines get their usual means of using the matrix units."""
    torch.set_float32_matmul_precision("high" if precision == "tf32" else "highest")
    with torch.autocast(device, torch.bfloat16, enabled=precision == "bfloat16", cache_enabled=False):
        yield
    torch.set_float32_matmul_precision("highest")


def train_stock(specs, dataset, device):
    with at_precision(specs[0].training.precision, device):
        return [stock.train(spec, dataset) for spec in specs]


def train_compiled(specs, dataset, device):
    splits = [
        [torch.tensor(array, device=device) for array in split]
        for split in (dataset.train, dataset.validation, dataset.test)
    ]
    rows, compiled = [], {}
    with at_precision(specs[0].training.precision, device):
        for spec in specs:
            if spec.noise not in compiled:
                compiled[spec.noise] = CompiledCell(spec, dataset.shape, device, splits[0])
            rows.append(compiled[spec.noise].train(spec.seed, *splits[1:]))
    return rows


class CompiledCell:
    """One network, compiled and recorded once for all the seeds of its rates."""

    def __init__(self, spec, shape, device, examples):
        self.spec, self.examples, self.network = spec, examples, stock.Network(spec, shape, device)
        self.loss = torch.compile(self.plain_loss, mode="reduce-overhead", fullgraph=True, dynamic=False)
        self.train_epoch(stock.make_optimizer(self.network.modules.parameters(), spec.training))
        self.network.score(*(each[:1] for each in examples))  # Waits for the device.

    def plain_loss(self, inputs, labels):
        return functional.cross_entropy(self.network.outputs(inputs, "dropout")[-1], labels)

    def train_epoch(self, optimizer):
        inputs, labels = self.examples
        self.network.modules.train()
        for rows in torch.randperm(len(inputs), device=inputs.device).split(self.spec.training.batch_size):
            torch.compiler.cudagraph_mark_step_begin()
            optimizer.zero_grad()
            self.loss(inputs[rows], labels[rows]).backward()
            optimizer.step()

    def train(self, seed, validation, test):
        torch.manual_seed(seed)
        modules = self.network.modules
        for module in modules:
            module.reset_parameters()
        optimizer = stock.make_optimizer(modules.parameters(), self.spec.training)
        started, least = time.perf_counter(), math.inf
        for _ in range(self.spec.training.epochs):
            self.train_epoch(optimizer)
            if (error := self.network.score(*validation)[0]) < least:
                least, state = error, {name: tensor.clone() for name, tensor in modules.state_dict().items()}
        seconds = time.perf_counter() - started
        modules.load_state_dict(state)
        return {"train_seconds": seconds, "test_error": self.network.score(*test)[0]}


SIDES = {"dropstudy": train_stacked, "stock PyTorch": train_stock, "torch.compile": train_compiled}


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="mnist")
    parser.add_argument("--hidden", type=int, nargs="+", default=[2500, 1250], metavar="WIDTH")
    parser.add_argument("--trials", type=int, default=24)
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--precision", default="float32", choices=["float32", "tf32", "bfloat16"])
    parser.add_argument("--no-compile", action="store_true", help="leave torch.compile out")
    parser.add_argument("--allow-cpu", action="store_true", help="run without a GPU, to try this script")
    options = parser.parse_args()
    if options.trials < 1:
        parser.error("--trials must be 1 or more")
    return options


def main():
    options, device = parse_options(), "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cpu" and not options.allow_cpu:
        sys.exit(f"This benchmark needs a CUDA device, and torch {torch.__version__} finds none.")
    specs, warm_up = trials(options, options.epochs), trials(options, 1)
    dataset, ours = data.load(specs[0].dataset), None
    # Each rate, and the short last batch, is a compilation of its own.
    torch._dynamo.config.recompile_limit = 4 * len(HIDDEN_RATES)
    hardware = torch.cuda.get_device_name() if device == "cuda" else "the CPU"
    print(f"{len(specs)} trials of {options.epochs} epochs in {options.precision}, on {hardware}")
    for name, train in list(SIDES.items())[: 2 if options.no_compile else 3]:
        if train is not train_compiled:  # That one warms up as it compiles.
            train(warm_up[:1], dataset, device)
        rows = train(specs, dataset, device)
        seconds = sum(row["train_seconds"] for row in rows)
        error = statistics.mean(row["test_error"] for row in rows)
        note = f"{seconds / ours:.2f}x our time" if ours else f"{rows[0]['kernels']} kernels"
        print(f"{name:<14} {seconds:9.3f} s   test error {error:.2%}   {note}", flush=True)
        ours = ours or seconds


if __name__ == "__main__":
    try:
        main()
    except (SpecError, data.DataError) as error:
        sys.exit(str(error))
