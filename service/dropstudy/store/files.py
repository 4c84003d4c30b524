"""Whole files in a folder or a bucket. A reader sees all of a file or none of it."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import urlsplit

import pyarrow as pa
from pyarrow import fs
from pydantic import BaseModel, ValidationError

from dropstudy.errors import StoreError

_Record = TypeVar("_Record", bound=BaseModel)
_PARTIAL = ".partial"
_REREADS = 10
ABANDONED_SECONDS = 3600


class Entry(NamedTuple):
    name: str
    size: int
    modified: float


class Files:
    """Paths are relative to the root, with forward slashes. Any fault but a missing file raises `StoreError`."""

    def __init__(self, location: str) -> None:
        self.location = location if "://" in location else str(Path(location).expanduser().resolve())
        """What opens the same store in another process. It may hold credentials, so show `name` instead."""
        self.name = _without_secrets(self.location)
        try:
            local = fs.LocalFileSystem(), self.location
            self._system, root = fs.FileSystem.from_uri(location) if "://" in location else local
        except (pa.ArrowException, OSError) as error:
            cause = str(error).replace(location, self.name)
            raise StoreError(f"cannot open the store {self.name}: {cause}") from None
        self._root = root.rstrip("/")
        self.folder = Path(root) if isinstance(self._system, fs.LocalFileSystem) else None
        """The root, if it is on this machine."""

    def read(self, path: str) -> bytes:
        """Raises `FileNotFoundError`."""
        # As a stream, an object would take a request for every 256 kB.
        with self._explained("read", path), self._system.open_input_file(self._full(path)) as file:
            try:
                return bytes(file.read())
            except OSError:
                if self.exists(path):
                    raise
                raise FileNotFoundError(path) from None  # An object can go after it was opened.

    def record(self, path: str, kind: type[_Record]) -> _Record:
        """Reads a file that others may replace. Raises `FileNotFoundError`, or `ValidationError` if it is damaged.

        Arrow asks S3 for the size first, and cuts the content short if a longer one has arrived in between.
        """
        for _ in range(_REREADS):
            with suppress(ValidationError):
                return kind.model_validate_json(self.read(path))
        return kind.model_validate_json(self.read(path))

    def mapped(self, path: str) -> pa.Buffer:
        """As `read`, but a local file takes no memory of its own."""
        if not self.folder:
            return pa.py_buffer(self.read(path))
        with self._explained("read", path), pa.memory_map(self._full(path)) as file:
            return file.read_buffer()

    def write(self, path: str, content: bytes) -> None:
        with self._explained("write", path):
            if self.folder:
                self._write_and_rename(self.folder, path, content)
            else:  # An object appears only once its upload is complete.
                with self._system.open_output_stream(self._full(path), compression=None) as file:
                    file.write(content)

    def list(self, folder: str, recursive: bool = False) -> list[Entry]:
        """The files in `folder`, by name. A missing folder has none."""
        base = self._full(folder)
        with self._explained("list", folder):
            found = self._system.get_file_info(fs.FileSelector(base, allow_not_found=True, recursive=recursive))
        return sorted(
            Entry(info.path.removeprefix(base + "/"), info.size, (info.mtime_ns or 0) / 1e9)
            for info in found
            if info.is_file and not info.base_name.startswith(".")
        )

    def exists(self, path: str) -> bool:
        with self._explained("read", path):
            return bool(self._system.get_file_info(self._full(path)).is_file)

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError), self._explained("delete", path):
            self._system.delete_file(self._full(path))

    def delete_folder(self, folder: str) -> None:
        with suppress(FileNotFoundError), self._explained("delete", folder):
            self._system.delete_dir(self._full(folder))

    def sweep(self) -> None:
        """Remove what killed writers left half written."""
        for entry in self.list(_PARTIAL) if self.folder else ():
            if time.time() - entry.modified > ABANDONED_SECONDS:
                self.delete(f"{_PARTIAL}/{entry.name}")

    def _full(self, path: str) -> str:
        return f"{self._root}/{path}"

    @staticmethod
    def _write_and_rename(root: Path, path: str, content: bytes) -> None:
        partial, target = root / _PARTIAL / uuid.uuid4().hex, root / path
        for folder in (partial.parent, target.parent):
            folder.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())  # Otherwise a power cut can leave an empty file under the final name.
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
        folder_descriptor = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder_descriptor)  # A merge deletes its sources next, which a power cut must not see first.
        finally:
            os.close(folder_descriptor)

    @contextmanager
    def _explained(self, action: str, path: str) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            if isinstance(error, FileNotFoundError) and action != "write":
                raise
            code = getattr(error, "errno", None)
            cause = os.strerror(code) if code else error
            raise StoreError(f"cannot {action} {path} in the store {self.name}: {cause}") from error


def _without_secrets(location: str) -> str:
    if "://" not in location:
        return location
    scheme, rest = location.split("://", 1)
    return urlsplit(f"{scheme}://{rest.rpartition('@')[2]}")._replace(query="").geturl()
