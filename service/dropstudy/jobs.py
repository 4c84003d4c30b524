"""What differs when the process was started by `ray job submit`."""

from pathlib import Path

from dropstudy_trainer.errors import SpecError


def refuse_if_temporary(field: str, location: str) -> None:
    """A job runs in a copy of its working folder, which Ray deletes along with anything written there."""
    if "://" in location and not location.startswith("file://"):
        return
    parts = Path(location.removeprefix("file://")).expanduser().resolve().parts
    if "runtime_resources" in parts and any(part.startswith("session_") for part in parts):
        rule = "lies in Ray's temporary folder and would vanish with the job; give an absolute path outside it"
        raise SpecError(field, rule, location)
