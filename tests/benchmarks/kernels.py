"""Where a training step's time goes, beside the least that its arithmetic and its memory traffic would allow.

The two limits are measured here, on one core: the rate of a large dense product, by BLAS or by our kernel if that is
faster, and that of a loop that only streams an update through as much memory as the weights and velocities take.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import numba
import numpy as np
import torch

from dropstudy.study import expand, read_definition
from dropstudy_trainer import data, loop, sizing
from dropstudy_trainer.kernels.cpu.layer import KERNELS, PanelLinear


@numba.njit
def stream(weights, velocity):
    for n in range(len(weights)):
        velocity[n] = np.float32(0.9) * velocity[n] + np.float32(1)
        weights[n] -= np.float32(1e-6) * velocity[n]


def least_seconds(function, *arguments):
    times = []
    for _ in range(30):
        started = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - started)
    return min(times)


def limits(parameters):
    """Multiply-adds and bytes, each per second."""
    torch.set_num_threads(1)
    matrix, state = torch.rand(1000, 1000), np.ones((2, parameters), np.float32)
    layer = KERNELS.linear([torch.rand(1, 1001, 1000)], "float32")
    product = min(least_seconds(torch.mm, matrix, matrix), least_seconds(layer.product, matrix[None]))
    return 1e9 / product, 16 * parameters / least_seconds(stream, *state)


def meter(name, totals):
    """Add up each call's seconds, its multiply-adds with a non-zero input, and the bytes of state that it moves."""
    method = getattr(PanelLinear, name)

    def metered(layer, inputs, *arguments, **options):
        started = time.perf_counter()
        result = method(layer, inputs, *arguments, **options)
        ended = time.perf_counter()
        products, passes = (1, 1) if name == "product" else (1 + (result is not None), 4)
        arithmetic = products * np.count_nonzero(inputs.numpy()) * layer.outputs
        dense = products * inputs.numel() * layer.outputs
        key = f"{layer.inputs}-{layer.outputs} {'forward' if name == 'product' else 'backward and update'}"
        totals[key] += [ended - started, arithmetic, 4 * passes * layer.inputs * layer.outputs, dense]
        totals["metering"][0] += time.perf_counter() - ended
        return result

    setattr(PanelLinear, name, metered)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", help="a name under workloads/")
    parser.add_argument("--after", type=int, default=3, help="epochs to train first, as sparsity grows with training")
    parser.add_argument("--chunks", type=int, default=8, help="runs of 1,000 examples to time")
    options = parser.parse_args()
    spec = expand(read_definition(str(Path(__file__).parent / "workloads" / f"{options.workload}.json"))).cells[0]
    dataset, totals = data.load(spec.dataset), defaultdict(lambda: np.zeros(4))
    run = loop.Run([spec], dataset)
    while run.epoch < options.after:
        run.advance(0)
    arithmetic, bandwidth = limits(sizing.parameters(spec, dataset.shape))
    for name in ("product", "backward"):
        meter(name, totals)
    started = time.perf_counter()
    for _ in range(options.chunks):
        run.advance(0)
    seconds = time.perf_counter() - started - totals.pop("metering")[0]
    totals["All, with masks, activations and Python"] = np.array([seconds, *sum(totals.values())[1:]])
    print(f"Limits: {2 * arithmetic / 1e9:.0f} GFLOP/s, {bandwidth / 1e9:.0f} GB/s. Milliseconds for 100 examples:")
    print("| Layer | Density | Measured | Arithmetic allows | Memory allows | GFLOP/s |\n|---|---|---|---|---|---|")
    for key, (taken, work, moved, dense) in totals.items():
        times = " | ".join(
            f"{100 * each / options.chunks:.2f}" for each in (taken, work / arithmetic, moved / bandwidth)
        )
        print(f"| {key} | {work / dense:.2f} | {times} | {2 * work / taken / 1e9:.0f} |")


if __name__ == "__main__":
    main()
