"""What can go wrong with a request, besides a bad definition. Each names the field, the rule and the value."""

from dropstudy_trainer.errors import SpecError


class NotFoundError(SpecError):
    """The request names something that does not exist."""


class ConflictError(SpecError):
    """The request is well formed, but the study is in the wrong state for it."""


class TooLargeError(SpecError):
    """The request's body is over the limit."""


class StoreError(OSError):
    """The store cannot be read or written. The message names the place and the cause."""


def explained(error: Exception) -> str:
    """For a study's message. That of a `KeyError` is only the key, and some have none."""
    return repr(error) if isinstance(error, KeyError) or not str(error) else str(error)
