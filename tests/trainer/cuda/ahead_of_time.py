"""Compiles every kernel for a GPU that is not there, and prints what each needs, as JSON.

    python ahead_of_time.py CAPABILITY

The layers are called as in training, and Triton goes all the way to machine code; only the launch is left out. This is
a script because a process that has used Triton's interpreter can no longer compile.
"""

import json
import re
import subprocess
import sys
import tempfile
from functools import cache
from types import SimpleNamespace
from typing import get_args

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction

from dropstudy_trainer.kernels.cuda.layer import KERNELS
from dropstudy_trainer.kernels.interface import Need, Stream, Update, WeightMask
from dropstudy_trainer.optimizers import OPTIMIZERS
from dropstudy_trainer.spec import Precision


def call_everything(precision, trials, examples, inputs, outputs, number):
    # All but the weights start off a vector's boundary, as the rows of a table may.
    stream = Stream(torch.zeros(trials + number, 2, dtype=torch.int64)[number:], number)
    rate, numbers = torch.zeros(trials + number, 1, 1)[number:], torch.zeros(trials, 4)
    values, gradient = (
        torch.zeros(trials, examples + number, inputs)[:, number:],
        torch.zeros(trials, examples, outputs),
    )
    mask = WeightMask(stream, rate, per_example=bool(number), bias=bool(number))
    KERNELS.uniform(stream, examples, inputs)
    KERNELS.drop(values, rate, stream)
    for optimizer in OPTIMIZERS.values():
        layer = KERNELS.linear([torch.zeros(trials, inputs + 1, outputs)] * (1 + optimizer.moments), precision)
        update, squares = Update(optimizer.rule, numbers), layer.with_weights(layer.weights.square())
        for each in (None, mask):
            layer.product(values, each)
            layer.backward(values, gradient, update, Need.EVERYWHERE, each)
        squares.leave_gradient(values, gradient, Need.EVERYWHERE)
        layer.backward(values, gradient, update, Need.EVERYWHERE, squares=squares)
        layer.limit(rate.flatten())


def compile_all(capability):
    """Each compiled kernel with its constants, and how many more were compiled for other sizes."""
    target, compiled, run = GPUTarget("cuda", capability, 32), {}, JITFunction.run
    triton.runtime.driver.set_active(
        SimpleNamespace(get_current_target=lambda: target, get_current_device=lambda: 0, get_current_stream=lambda _: 0)
    )

    def compile_only(self, *arguments, grid, warmup, **constants):
        kernel = run(self, *arguments, grid=grid, warmup=True, **constants)
        named = {name: getattr(value, "__name__", value) for name, value in constants.items()}
        compiled[kernel, precision] = named | {"precision": precision}

    JITFunction.run = compile_only
    for precision in get_args(Precision):
        call_everything(precision, 2, 20, 150, 130, number=0)
    count = len(compiled)
    for precision in get_args(Precision):
        call_everything(precision, 1, 1, 1, 1, number=1)
        call_everything(precision, 16, 32, 47, 64, number=3)
    return compiled, len(compiled) - count


@cache
def describe(kernel):
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        usage = dict(re.findall(r"(\w+):(\d+)", subprocess.check_output(command, text=True)))
    ptx = kernel.asm["ptx"]
    return {
        "name": kernel.name,
        "registers": int(usage["REG"]),
        "spilled": int(usage["STACK"]) + int(usage["LOCAL"]),
        "shared": kernel.metadata.shared,
        "matrix_units": sorted(set(re.findall(r"mma\S*\.(tf32|bf16|f16)\b", ptx))),
    }


if __name__ == "__main__":
    kernels, recompiled = compile_all(int(sys.argv[1]))
    described = [describe(kernel) | constants for (kernel, _), constants in kernels.items()]
    print(json.dumps({"recompiled": recompiled, "kernels": described}))
