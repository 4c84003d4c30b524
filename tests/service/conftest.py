"""A real S3-compatible server."""

import json
import shutil
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from harness import free_ports, until
from pyarrow import fs

KEY, SECRET = "tester", "not-a-real-secret"


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    weed = shutil.which("weed") or shutil.which("weed", path=Path(sys.executable).parent)
    if not weed:
        pytest.skip("needs SeaweedFS's `weed` on PATH")
    folder = tmp_path_factory.mktemp("s3")
    identity = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{part}.port{grpc}" for part in ("master", "volume", "filer", "s3") for grpc in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = ports | {"dir": folder, "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "s3.config": folder / "s3.json"}
    options |= {"master.telemetry": "false", "s3.port.iceberg": 0, "master.volumeSizeLimitMB": 256, "volume.max": 20}
    options |= {"master.peers": "none"}  # Spares an election.
    command = [weed, "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
    endpoint = f"127.0.0.1:{ports['s3.port']}"
    with pytest.MonkeyPatch.context() as patch, (folder / "log").open("w") as log:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")  # Otherwise Amazon's client asks a cloud address.
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)

        def listening():
            assert process.poll() is None, (folder / "log").read_text()
            with suppress(httpx.TransportError):
                return httpx.get(f"http://{endpoint}/status", trust_env=False).is_success

        try:
            until(listening)
            system, _ = fs.FileSystem.from_uri(_uri(endpoint, "") + "&allow_bucket_creation=true")
            system.create_dir("bucket")
            yield endpoint
        finally:
            process.kill()
            process.wait()
            for port in ports.values():
                for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                    leftover.unlink()


@pytest.fixture
def s3_store(s3_endpoint):
    """The URI of an empty store."""
    return _uri(s3_endpoint, uuid.uuid4().hex)


def _uri(endpoint, prefix):
    return f"s3://{KEY}:{SECRET}@bucket/{prefix}?endpoint_override={endpoint}&scheme=http&region=us-east-1"
