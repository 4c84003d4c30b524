"""How one process is set up. Every setting has an environment variable, which the command line can override."""

import os
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator

from dropstudy_trainer.errors import SpecError

Location = str | os.PathLike[str] | None
"""Of a store. None stands for the default."""


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    store: str = Field(default="dropstudy-store", min_length=1, repr=False)
    """A folder, or a URI such as `s3://bucket/prefix`."""
    token: SecretStr | None = None
    """What clients must send as a bearer token."""
    ray_address: str | None = None
    """The cluster to train on. Without one, an embedded Ray starts."""
    gpus: float | None = Field(default=None, ge=0, le=1)
    """The share of a GPU that each worker holds. By default 1 if the cluster has any, and otherwise 0."""
    workers: int | None = Field(default=None, ge=1)
    """The most workers to use. By default, as many as the cluster can hold."""
    checkpoint_seconds: float = Field(default=60, gt=0)
    node_wait_seconds: float | None = Field(default=None, ge=0)
    """How long to wait for a node that can hold a worker. By default, that depends on the cluster's autoscaler."""

    @field_validator("store", mode="before")
    @classmethod
    def _path_or_text(cls, store: Any) -> Any:
        return os.fspath(store) if isinstance(store, os.PathLike) else store

    @field_validator("ray_address")
    @classmethod
    def _head_address(cls, address: str | None) -> str | None:
        if address and "://" in address:
            raise ValueError("must be the head's HOST:PORT or 'auto'; to reach a cluster by URL, use `ray job submit`")
        return None if address == "local" else address  # Ray would start a head for "local", without our guard.

    @field_validator("gpus")
    @classmethod
    def _usable_share(cls, gpus: float | None) -> float | None:
        if gpus and gpus < 0.01:
            raise ValueError("must be 0, or from 0.01 to 1")
        return gpus

    @classmethod
    def load(cls, **overrides: Any) -> Self:
        """Settings from the environment, and from those `overrides` that are not None. Raises `SpecError`."""
        found = {name: os.environ.get(_variable(name), "").strip() for name in cls.model_fields}
        given = {name: value for name, value in overrides.items() if value is not None}
        try:
            return cls.model_validate({name: value for name, value in found.items() if value} | given)
        except ValidationError as invalid:
            error = SpecError.from_validation(invalid)
            source = error.field if error.field in given else _variable(error.field)
            raise SpecError(source, error.rule, error.value) from None


def cores() -> int:
    """Those that this process may use. A container or a batch system may allow fewer than the machine has."""
    from joblib import cpu_count

    return int(cpu_count())


def _variable(name: str) -> str:
    return "RAY_ADDRESS" if name == "ray_address" else f"DROPSTUDY_{name.upper()}"
