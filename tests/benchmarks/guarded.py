"""Lets a baseline start Ray under the same guard as dropstudy: on loopback, and calling no outside address."""

from contextlib import contextmanager

from dropstudy.engine.launcher import Scratch, guard

# These suit dropstudy's long-lived workers. The baseline gets Ray's own values, so that it is not held back.
TUNING = (
    "TUNE_MAX_PENDING_TRIALS_PG",
    "TUNE_DISABLE_SIGINT_HANDLER",
    "RAY_enable_worker_prestart",
    "RAY_prestart_worker_first_driver",
)


@contextmanager
def guarded():
    """The variables to set, and a folder that is removed afterwards."""
    scratch = Scratch()
    try:
        environment = {name: value for name, value in guard(scratch.path).items() if name not in TUNING}
        yield environment | {"RAY_ADDRESS": "local"}, scratch.path
    finally:
        scratch.remove()
