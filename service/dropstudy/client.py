"""Talks to a server. It imports little, so that commands answer at once; pandas loads when a table is asked for."""

from __future__ import annotations

import io
import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias
from urllib.parse import quote

import requests

from dropstudy.progress import ACTIVE, Record, follow

if TYPE_CHECKING:
    import pandas as pd

    from dropstudy.models.file import Model

Definition: TypeAlias = Mapping[str, Any] | str | os.PathLike[str]
"""The fields themselves, a JSON or YAML file, or the name of a ready-made study."""
Study: TypeAlias = str | Mapping[str, Any]
"""A study's id, or its record."""
About: TypeAlias = dict[str, Any]
"""How a table was understood."""

DEFAULT_URL = "http://127.0.0.1:8000"
PATIENCE_SECONDS = 60
"""A study that is being watched outlasts a restart of its server that takes this long."""


class ServerError(OSError):
    """The server cannot be reached, or has failed. A request that it refuses raises `SpecError` instead."""


class StudyError(RuntimeError):
    """A study ended without finishing. `record` says why, and `rows` holds what it did train."""

    def __init__(self, record: Record, rows: pd.DataFrame) -> None:
        reason = f": {record['message']}" if record["message"] else ""
        super().__init__(f"study {record['id']} is {record['status']}{reason}")
        self.record, self.rows = record, rows


def definition_of(given: Definition, fields: Mapping[str, Any]) -> dict[str, Any]:
    """As strict JSON, with `fields` in place of its own. Raises `SpecError`."""
    from dropstudy.study.plain import plain
    from dropstudy.study.reading import read_definition

    own = read_definition(os.fspath(given)) if isinstance(given, str | os.PathLike) else plain(given)
    return own | plain(fields)


def concluded(record: Record, rows: pd.DataFrame) -> pd.DataFrame:
    rows.attrs["study"] = record
    if record["status"] != "finished":
        raise StudyError(record, rows)
    return rows


def summary_frame(answer: dict[str, Any]) -> pd.DataFrame:
    import pandas as pd

    frame = pd.DataFrame(answer.pop("rows"))
    frame.attrs = dict(answer.items())
    return frame


def saved_model(parts: Iterator[float | bytes], path: str | os.PathLike[str]) -> Model:
    from dropstudy.models.file import Model

    Path(path).write_bytes(_content(parts))
    return Model.load(Path(path))


def examples(parts: Iterator[float | bytes]) -> pd.DataFrame:
    import pandas as pd

    return pd.read_parquet(io.BytesIO(_content(parts)))


def _content(parts: Iterator[float | bytes]) -> bytes:
    return next(part for part in parts if isinstance(part, bytes))


class _Upload(io.FileIO):
    def read(self, size: int | None = -1) -> bytes:
        """urllib3 asks for 16 kB at a time, which makes a large upload a third slower."""
        return super().read(max(size, 2**20) if size and size > 0 else size)


class Client:
    """`url` and `token` default to $DROPSTUDY_URL (or else http://127.0.0.1:8000) and $DROPSTUDY_TOKEN."""

    def __init__(self, url: str | None = None, token: str | None = None, timeout: float = 600) -> None:
        url = (url or os.environ.get("DROPSTUDY_URL", "")).strip() or DEFAULT_URL
        self.url, self._timeout = (url if "://" in url else f"http://{url}").rstrip("/"), timeout
        self._session = requests.Session()
        if self.url.startswith(("http://127.", "http://localhost:", "http://[::1]")):
            self._session.trust_env = False  # A proxy would see the token, and cannot reach this machine anyway.
        if token := (token or os.environ.get("DROPSTUDY_TOKEN", "")).strip():
            self._session.auth = lambda request: _authorised(request, token)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def run(self, definition: Definition, progress: bool | None = None, **fields: Any) -> pd.DataFrame:
        """Submit a study, wait for it, and return its rows. Raises `StudyError` unless it finishes."""
        record = self.wait(self.submit(definition, **fields), progress)
        return concluded(record, self.results(record))

    def plan(self, definition: Definition, **fields: Any) -> dict[str, Any]:
        return self._json("POST", "/studies/plan", json=definition_of(definition, fields))

    def submit(self, definition: Definition, **fields: Any) -> Record:
        return self._json("POST", "/studies", json=definition_of(definition, fields))

    def study(self, study: Study) -> Record:
        return self._json("GET", study_path(study))

    def studies(self) -> pd.DataFrame:
        """Newest first."""
        import pandas as pd

        return pd.json_normalize(self.request("GET", "/studies").json())

    def watch(self, study: Study) -> Iterator[Record]:
        """The study's record at intervals, up to and including the one in which it has ended."""
        record, started = self.study(study), time.monotonic()
        answered = started
        while record["status"] in ACTIVE:
            yield record
            time.sleep(min(1.0, 0.02 + (time.monotonic() - started) / 20))
            try:
                record, answered = self.study(study), time.monotonic()
            except ServerError:
                if time.monotonic() - answered > PATIENCE_SECONDS:
                    raise
        yield record

    def wait(self, study: Study, progress: bool | None = None) -> Record:
        """Until the study has ended, however it does. An interrupt leaves it running."""
        return follow(self.watch(study), progress)

    def cancel(self, study: Study) -> Record:
        return self._json("POST", study_path(study, "cancel"))

    def resume(self, study: Study) -> Record:
        return self._json("POST", study_path(study, "resume"))

    def delete(self, study: Study) -> None:
        self.request("DELETE", study_path(study))

    def results(
        self,
        study: Study,
        where: Mapping[str, Any] | None = None,
        columns: Sequence[str] = ("*",),
        sort: Sequence[str] = (),
    ) -> pd.DataFrame:
        """A row for each trial so far. `where` maps columns to the value that they must have."""
        import pandas as pd

        filters = {name: v if isinstance(v, str) else json.dumps(v, default=_item) for name, v in (where or {}).items()}
        query = filters | {"columns": columns, "sort": sort, "format": "parquet"}
        return pd.read_parquet(io.BytesIO(self.request("GET", study_path(study, "results"), params=query).content))

    def summary(self, study: Study) -> pd.DataFrame:
        """A row for each cell. `attrs` holds `best`, `verdict`, `message` and `correlations`."""
        return summary_frame(self._json("GET", study_path(study, "summary")))

    def search(self, study: Study) -> pd.DataFrame:
        """A row for each point, with `best` and `pareto` marked. `attrs["importances"]` has each search's."""
        import pandas as pd

        searches = self._json("GET", study_path(study, "search"))["searches"]
        frame = pd.DataFrame(
            [
                one["cell"] | point.pop("values") | point | {"best": n == one["best"], "pareto": n in one["front"]}
                for one in searches
                for n, point in enumerate(one["points"])
            ]
        )
        frame.attrs["importances"] = [one["importances"] for one in searches]
        return frame

    def trial_file(
        self, study: Study, kind: str, trial: str = "best", options: Mapping[str, Any] | None = None
    ) -> Iterator[float | bytes]:
        """The progress of `models` or `augmented`, from 0 to 1, and at last the file's content."""
        while True:
            response = self.request("GET", study_path(study, kind, trial), params={"wait": 1, **(options or {})})
            if response.status_code != 202:
                yield response.content
                return
            trial = response.json()["trial_id"]  # The best may change while a study runs.
            yield float(response.json()["progress"])

    def model(self, study: Study, path: str | os.PathLike[str], trial: str = "best") -> Model:
        """Save a trial's model to `path`, and load it. One whose weights were not kept is trained again first."""
        return saved_model(self.trial_file(study, "models", trial), path)

    def augment(self, study: Study, trial: str = "best", **options: Any) -> pd.DataFrame:
        """Back-projected examples x* of the training split. `options` are those of `dropstudy augment`."""
        return examples(self.trial_file(study, "augmented", trial, options | {"format": "parquet"}))

    def add_dataset(self, name: str, data: Any, label: str | None = None, *, test: Any = None, **options: Any) -> About:
        """As `dropstudy.add_dataset`."""
        from dropstudy.tables.given import as_files, label_of

        query = {"label": label_of(data, label)} | options
        with as_files(data, test) as paths, ExitStack() as stack:
            file, *other = (stack.enter_context(_Upload(path)) for path in paths if path)
            body = {"files": {"file": file, "test": other[0]}} if other else {"data": file}
            return self._json("PUT", _path("datasets", name), params=query, **body)

    def dataset(self, name: str) -> About:
        return self._json("GET", _path("datasets", name))

    def datasets(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.request("GET", "/datasets").json())

    def delete_dataset(self, name: str) -> None:
        self.request("DELETE", _path("datasets", name))

    def request(self, method: str, path: str, **options: Any) -> requests.Response:
        """Any call of the HTTP API. Raises `SpecError` if it is refused, and otherwise `ServerError`."""
        try:
            response = self._session.request(
                method, self.url + path, timeout=(5, self._timeout), allow_redirects=False, **options
            )
        except requests.RequestException as error:
            cause: BaseException = error
            while inner := cause.__cause__ or cause.__context__:
                cause = inner
            raise ServerError(f"no answer from {self._name} ({cause}); is `dropstudy serve` running there?") from None
        if response.status_code >= 300:
            raise self._refusal(response)
        return response

    @property
    def _name(self) -> str:
        scheme, _, rest = self.url.partition("://")
        return f"{scheme}://{rest.rpartition('@')[2]}"

    def _json(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        try:
            return dict(self.request(method, path, **options).json())
        except requests.JSONDecodeError:
            raise ServerError(f"{self._name} is not a dropstudy server: its answer is not JSON") from None

    def _refusal(self, response: requests.Response) -> Exception:
        from dropstudy.errors import ConflictError, NotFoundError
        from dropstudy_trainer.errors import SpecError

        try:
            problem = response.json()
            kind = {404: NotFoundError, 409: ConflictError}.get(response.status_code, SpecError)
            error = kind(problem["field"], problem["rule"], problem["value"])
        except (ValueError, LookupError, TypeError):
            return ServerError(f"{self._name} answered {response.status_code} {response.reason}")
        return error if response.status_code < 500 else ServerError(str(error))


def _authorised(request: requests.PreparedRequest, token: str) -> requests.PreparedRequest:
    request.headers["Authorization"] = f"Bearer {token}".encode().decode("latin-1")
    return request


def study_path(study: Study, *rest: str) -> str:
    return _path("studies", study_id(study), *rest)


def study_id(study: Study) -> str:
    return study if isinstance(study, str) else str(study["id"])


def _path(*parts: str) -> str:
    # An empty name, or dots, would lead to another route.
    return "".join("/" + (quote(part, safe="") if part.strip("./") else f"'{part[:2]}'") for part in parts)


def _item(value: Any) -> Any:
    return value.tolist()
