"""Finds a data set's files under `DROPSTUDY_DATA`, or downloads them into the cache."""

import os
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tarfile import TarError

from dropstudy_trainer.data.cache import cache_folder
from dropstudy_trainer.data.dataset import DataError

TIMEOUT_SECONDS = (4, 60)
"""To connect, and then between two pieces of the answer."""


def data_folder() -> Path | None:
    """The user's own files. Nothing is ever written there."""
    given = os.environ.get("DROPSTUDY_DATA")
    return Path(given).expanduser().absolute() if given else None


def find(folders: Sequence[str], files: Sequence[Sequence[str]]) -> list[Path] | None:
    """Every file, each under one of its spellings, from the first of these folders that has them all.

    None if no folder has any. A partial set is an error, since its files may not match those from elsewhere.
    """
    root, problem = data_folder(), None
    for folder in [root / name for name in folders] if root else []:
        with reading(folder):
            found = [next((folder / name for name in names if (folder / name).is_file()), None) for names in files]
        missing = [names[0] for names, path in zip(files, found, strict=True) if path is None]
        if not missing:
            return list(filter(None, found))
        if any(found):
            problem = problem or f"{folder} holds only a part of the data set: it lacks {', '.join(missing)}"
    if problem:
        raise DataError(problem)
    return None


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Names the file in whatever goes wrong while it is read."""
    try:
        yield
    except EOFError:
        raise DataError(f"{path} is truncated: its compressed data ends early") from None
    except (OSError, zlib.error, TarError) as error:
        raise DataError(f"{path} cannot be read: {error}") from None


def check_size(path: Path | str, size: int, expected: int) -> None:
    if size < expected:
        raise DataError(f"{path} is truncated: it holds {size:,} of {expected:,} bytes")
    if size > expected:
        raise DataError(f"{path} is too long: it should hold {expected:,} bytes")


@dataclass(frozen=True)
class Download:
    """The published files of a data set."""

    name: str
    urls: tuple[str, ...]
    """Folders that each hold every file, tried in turn."""
    sha256: Mapping[str, str]

    def fetch(self) -> list[Path]:
        """The files, of which those not yet in the cache are downloaded. Only a verified file gets its final name."""
        for path in self._paths():
            with reading(path):
                if not path.is_file():
                    self._fetch_one(path)
        return self._paths()

    @property
    def is_due(self) -> bool:
        """Whether `fetch` would download anything."""
        return _mirror() != "off" and not all(map(os.path.isfile, self._paths()))

    def _paths(self) -> list[Path]:
        return [cache_folder() / "downloads" / self.name / file for file in self.sha256]

    def _fetch_one(self, path: Path) -> None:
        if (mirror := _mirror()) == "off":
            raise self._missing("DROPSTUDY_MIRROR=off forbids downloads")
        import pooch

        downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), chunk_size=2**16, timeout=TIMEOUT_SECONDS)
        reasons = []
        for url in [f"{mirror.rstrip('/')}/{self.name}/"] if mirror else self.urls:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                pooch.retrieve(url + path.name, self.sha256[path.name], path.name, path.parent, downloader=downloader)
                return
            except (OSError, ValueError) as error:
                reasons.append(f"{url}{path.name}: {_reason(error)}")
        raise self._missing(f"its download failed ({'; '.join(reasons)})")

    def _missing(self, why: str) -> DataError:
        root = data_folder()
        where = root / self.name if root else f"a folder named {self.name}, and set DROPSTUDY_DATA to its parent"
        among = f"in DROPSTUDY_DATA ({root})" if root else "on this machine"
        return DataError(
            f"The data set {self.name} is not {among}, and {why}. "
            f"Get {', '.join(self.sha256)} from {self.urls[0]} and put {'them' if len(self.sha256) > 1 else 'it'} "
            f"in {where}"
        )


def _mirror() -> str | None:
    return os.environ.get("DROPSTUDY_MIRROR")


def _reason(error: Exception) -> str:
    import requests

    if "does not match the known hash" in str(error):
        return "its SHA-256 is not the published one"
    return "no connection" if isinstance(error, requests.ConnectionError | requests.Timeout) else str(error)
