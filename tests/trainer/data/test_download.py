"""Downloads, from a server on this machine."""

import dataclasses
import hashlib
import socket
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from dropstudy_trainer import data
from dropstudy_trainer.data.files import Download
from dropstudy_trainer.spec import DatasetSpec

MNIST = DatasetSpec(name="mnist")


@pytest.fixture
def server(tmp_path, monkeypatch, small_mnist):
    """Serves `mnist/`. The data set's own addresses are one that refuses connections, and then this."""
    small_mnist.write(tmp_path / "served/mnist")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as http, socket.socket() as closed:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        closed.bind(("127.0.0.1", 0))
        http.url, http.closed = (f"http://127.0.0.1:{end.getsockname()[1]}" for end in (http.socket, closed))
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in small_mnist.content.items()}
        download = Download("mnist", (f"{http.closed}/", f"{http.url}/mnist/"), hashes)
        monkeypatch.setitem(data.SOURCES, "mnist", dataclasses.replace(data.SOURCES["mnist"], download=download))
        monkeypatch.delenv("DROPSTUDY_MIRROR")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield http
        http.shutdown()


def test_downloads_once_from_the_address_that_works(server, small_mnist, root, monkeypatch):
    assert (data.load(MNIST).test.labels == small_mnist.labels[60:]).all()
    assert list(root.iterdir()) == []
    monkeypatch.setenv("DROPSTUDY_MIRROR", "off")
    assert data.load(MNIST).shape.train == 50


def test_a_terminal_shows_progress(server, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    data.load(MNIST)
    assert "100%" in capsys.readouterr().err


def test_a_wrong_checksum_leaves_no_file(server, tmp_path, monkeypatch):
    (tmp_path / "served/mnist/train-images-idx3-ubyte.gz").write_bytes(b"something else")
    monkeypatch.setenv("DROPSTUDY_MIRROR", server.url)
    with pytest.raises(data.DataError, match=r"train-images-idx3-ubyte\.gz: .*SHA-256"):
        data.load(MNIST)
    assert list((tmp_path / "cache/downloads/mnist").iterdir()) == []


def test_offline_says_where_the_files_go(server, root, monkeypatch):
    monkeypatch.setenv("DROPSTUDY_MIRROR", server.closed)
    with pytest.raises(data.DataError, match=f"no connection.* in {root / 'mnist'}$"):
        data.load(MNIST)
