"""What Triton makes of the kernels for an A100 and an H100. This needs neither."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

pytest.importorskip("triton")

CAPABILITIES = (80, 90)
SHARED_BYTES = 99 * 1024
"""The most that a program may have on the smallest GPUs of capability 8."""


@pytest.fixture(scope="module")
def reports():
    def compile_for(capability):
        command = [sys.executable, Path(__file__).with_name("ahead_of_time.py"), str(capability)]
        done = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "0"}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    with ThreadPoolExecutor() as pool:
        return dict(zip(CAPABILITIES, pool.map(compile_for, CAPABILITIES), strict=True))


@pytest.fixture(params=CAPABILITIES)
def report(request, reports):
    return reports[request.param]


def test_every_kernel_is_compiled(report):
    sources = Path(sys.modules["dropstudy_trainer.kernels"].__file__).parent.glob("cuda/*.py")
    written = sum(source.read_text(encoding="utf-8").count("\n@kernel(") for source in sources)
    assert len({kernel["name"] for kernel in report["kernels"]}) == written


def test_no_kernel_spills_registers_or_needs_too_much_shared_memory(report):
    assert [kernel for kernel in report["kernels"] if kernel["spilled"] or kernel["shared"] > SHARED_BYTES] == []


def test_other_sizes_run_the_same_machine_code(report):
    assert report["recompiled"] == 0


def test_matrix_units_are_used_at_reduced_precision_and_only_there(report):
    for kernel in report["kernels"]:
        reduced = {"tf32": ["tf32"], "bfloat16": ["bf16"], "float32": []}[kernel["precision"]]
        assert kernel["matrix_units"] == (reduced if kernel["name"] in ("_update", "_multiply_bfloat16") else []), (
            kernel
        )
