"""A store of made-up studies behind a token. Nothing trains in it, so no Ray starts."""

import threading
from types import SimpleNamespace

import pytest
import uvicorn
from harness import Client, until
from made_up import store_study

from dropstudy.api.app import create_app
from dropstudy.service import Service
from dropstudy.settings import Settings

GRID = {
    "dataset": "digits",
    "architecture": {"hidden": [8, 8]},
    "training": {"epochs": 5},
    "grid": {"noise.input": [0, 0.1, 0.2], "noise.hidden": [0.1, 0.5]},
    "seeds": 3,
}
NAMES = ["<script>alert(1)</script>", '"><img src=x onerror=alert(1)>{{ 7*7 }}', "=1+1"]


@pytest.fixture(scope="package")
def locked(tmp_path_factory):
    store, token = tmp_path_factory.mktemp("locked"), "sésame"
    with Service(Settings(store=str(store), token=token)) as service:
        studies = {name: store_study(service.store, GRID | {"name": name}) for name in NAMES}
        server = uvicorn.Server(uvicorn.Config(create_app(service), port=0, log_config=None))
        thread = threading.Thread(target=server.run)
        thread.start()
        until(lambda: server.started)
        url = f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
        with Client(url) as client:
            client.headers = {"Authorization": f"Bearer {token}".encode()}
            yield SimpleNamespace(url=url, token=token, store=store, studies=studies, client=client)
        server.should_exit = True
        thread.join()
