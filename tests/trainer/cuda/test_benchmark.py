"""The GPU benchmark keeps working. Nothing here is timed."""

import os
import re
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "gpu.py"


def run(*arguments, **environment):
    command = [sys.executable, SCRIPT, *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_without_a_device_it_says_so():
    done = run(CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 1
    assert "needs a CUDA device" in done.stderr


def test_every_side_learns():
    arguments = ["--allow-cpu", "--dataset", "digits", "--hidden", "64", "--trials", "1", "--epochs", "15"]
    done = run(*arguments, TORCHDYNAMO_DISABLE="1")  # Compiling takes longer than all the other tests.
    assert done.returncode == 0, done.stderr
    errors = [float(error) for error in re.findall(r"test error ([\d.]+)%", done.stdout)]
    assert len(errors) == 3
    assert max(errors) < 20
