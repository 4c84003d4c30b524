"""Who may call. No study is submitted here, so no Ray starts."""

import subprocess

import pytest
from fastapi.testclient import TestClient
from harness import DROPSTUDY, environment

from dropstudy.api.app import create_app
from dropstudy.service import Service
from dropstudy.settings import Settings


@pytest.fixture
def open_client(tmp_path):
    with Service(Settings(store=str(tmp_path))) as service:
        yield TestClient(create_app(service), base_url="http://127.0.0.1:8000")


@pytest.fixture
def locked_client(tmp_path):
    with Service(Settings(store=str(tmp_path), token="sesame")) as service:
        yield TestClient(create_app(service), base_url="http://lab.example")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Origin": "http://127.0.0.1:8000"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Host": "other.example@localhost"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:9000"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_without_a_token_only_this_machine_s_own_pages_are_served(open_client, headers, status):
    assert open_client.get("/studies", headers=headers).status_code == status


@pytest.mark.parametrize(
    ("authorization", "status"),
    [(b"Bearer sesame", 200), (b"bearer sesame", 200), (b"", 401), (b"Bearer sesam", 401), (b"Bearer \xc3\xa9", 401)],
)
def test_with_a_token_any_host_is_served_if_it_has_the_token(locked_client, authorization, status):
    assert locked_client.get("/studies", headers={"Authorization": authorization}).status_code == status


def test_every_route_but_health_needs_the_token(locked_client):
    paths = locked_client.get("/openapi.json").json()["paths"]
    free = [
        path
        for path, methods in paths.items()
        for method in methods
        if locked_client.request(method, path).status_code != 401
    ]
    assert free == ["/health"]


def test_an_outside_address_is_refused_without_a_token(tmp_path):
    command = [*DROPSTUDY, "serve", "--host", "0.0.0.0", "--store", tmp_path]
    result = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=60)
    assert (result.returncode, "DROPSTUDY_TOKEN" in result.stderr) == (2, True)
