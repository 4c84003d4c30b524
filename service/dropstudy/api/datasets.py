"""Routes under /datasets."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response, params
from fastapi.concurrency import run_in_threadpool
from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from dropstudy.api.inputs import TheService, body_chunks
from dropstudy.errors import StoreError
from dropstudy.store.datasets import check_name
from dropstudy.tables.about import About
from dropstudy.tables.options import MOST_BYTES, Options
from dropstudy_trainer.errors import SpecError

router = APIRouter(prefix="/datasets", tags=["data sets"])

Name = Annotated[str, params.Path(description="What studies call the data set.", examples=["wine"])]
_FILE = {"type": "string", "format": "binary"}
_BODY = {
    "requestBody": {
        "required": True,
        "description": "A CSV, TSV, Parquet, xlsx or NPZ file. As a form, it may bring a separate test file.",
        "content": {
            "application/octet-stream": {"schema": _FILE},
            "multipart/form-data": {
                "schema": {"type": "object", "required": ["file"], "properties": {"file": _FILE, "test": _FILE}}
            },
        },
    }
}


def _folder() -> Iterator[Path]:
    """Removed once the answer has been sent."""
    with tempfile.TemporaryDirectory(prefix="dropstudy-upload-") as folder:
        yield Path(folder)


@router.put("/{name}", openapi_extra=_BODY, responses={201: {"model": About, "description": "The name is new."}})
async def put_dataset(
    service: TheService,
    name: Name,
    options: Annotated[Options, Query()],
    folder: Annotated[Path, Depends(_folder)],
    request: Request,
    response: Response,
) -> About:
    """Add a table, or replace the one of this name. The answer says how it was understood."""
    datasets, file, test = service.store.datasets, folder / "file", folder / "test"
    check_name(name)
    try:
        await _receive(request, file, test)
    except OSError as error:
        raise StoreError(f"cannot hold the upload in the temporary folder: {error.strerror}") from None
    response.status_code = 200 if await run_in_threadpool(datasets.find, name) else 201
    return await run_in_threadpool(datasets.add, name, file, options, test if test.exists() else None)


@router.get("")
def list_datasets(service: TheService) -> list[About]:
    """Every uploaded data set, by name."""
    return service.store.datasets.all()


@router.get("/{name}")
def get_dataset(service: TheService, name: Name) -> About:
    """How a data set was understood."""
    return service.store.datasets.about(name)


@router.delete("/{name}", status_code=204)
def delete_dataset(service: TheService, name: Name) -> None:
    """Remove the name. The table itself stays for as long as a study uses it."""
    service.store.datasets.delete(name)


async def _receive(request: Request, file: Path, test: Path) -> None:
    chunks = body_chunks(request, MOST_BYTES)
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        with file.open("wb") as out:
            async for chunk in chunks:
                out.write(chunk)
        return
    rule = "as a form, must hold one file called file, and at most one called test"
    try:
        form = await MultiPartParser(request.headers, chunks, max_files=2, max_fields=0).parse()
    except (MultiPartException, FormParserError, LookupError):
        raise SpecError("body", rule) from None
    try:
        if sorted(name for name, _ in form.multi_items()) not in (["file"], ["file", "test"]):
            raise SpecError("body", rule, list(form))
        for path in (file, test):
            if isinstance(upload := form.get(path.name), UploadFile):
                with path.open("wb") as out:
                    await run_in_threadpool(shutil.copyfileobj, upload.file, out)
    finally:
        await form.close()
