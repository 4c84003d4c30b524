"""One server is shared by every test that does not harm it, since a start takes several seconds."""

import os

import pytest
from harness import Server


@pytest.fixture(scope="session", autouse=True)
def _no_settings_of_the_user():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("RAY_ADDRESS", "DROPSTUDY_STORE", "DROPSTUDY_TOKEN", "DROPSTUDY_GPUS", "DROPSTUDY_WORKERS"):
            if name in os.environ:
                patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with Server(folder / "store", folder / "server.log", DROPSTUDY_DATA=folder / "no-data") as running:
        yield running.warm()


@pytest.fixture
def client(server):
    """An `httpx.Client` with `submit`, `wait`, `finish` and `rows`. What a test leaves running is cancelled."""
    yield server.client
    for record in server.client.get("/studies").json():
        if record["status"] in ("queued", "running"):
            server.client.post(f"/studies/{record['id']}/cancel")
