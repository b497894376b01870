import base64
import os
import socket
import subprocess
import time
import uuid
from contextlib import closing, suppress
from http.client import HTTPConnection

import boto3
import pytest

from archiver.repository import repository
from archiver.store.log import Log
from archiver_s3 import retrying
from archiver_s3.bucket import PART_BYTES
from tests.project import ROOT, require_tool
from tests.s3.store import Proxy, Store

USER, PASSWORD = "test-user", "test-password"


def _is_ready(port):
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", "/minio/health/cluster")
        return connection.getresponse().status == 200
    return False


@pytest.fixture(scope="session")
def minio_port(tmp_path_factory):
    how = "micromamba create --prefix .tools/minio --channel conda-forge minio-server"
    program = require_tool("minio", how, ROOT / ".tools/minio/bin")
    home = tmp_path_factory.mktemp("minio")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "MINIO_ROOT_USER": USER,
        "MINIO_ROOT_PASSWORD": PASSWORD,
        "MINIO_KMS_SECRET_KEY": "test-key:" + base64.b64encode(os.urandom(32)).decode(),
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    command = [program, "server", "--quiet", "--address", f"127.0.0.1:{port}", home / "data"]
    with (
        (home / "output").open("w") as output,
        subprocess.Popen(command, env=env, stdout=output, stderr=output) as server,
    ):
        try:
            deadline = time.monotonic() + 120
            while not _is_ready(port):
                assert server.poll() is None and time.monotonic() < deadline, (home / "output").read_text()
                time.sleep(0.05)
            yield port
        finally:
            server.kill()


@pytest.fixture
def proxy(minio_port, monkeypatch, nothing_leaves_this_machine):
    with Proxy(minio_port) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", USER)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", PASSWORD)
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
        monkeypatch.setattr(retrying, "FIRST_BACKOFF_SECONDS", 0.001)
        yield server
        server.shutdown()


@pytest.fixture
def s3(minio_port, proxy):
    with closing(boto3.client("s3", endpoint_url=f"http://127.0.0.1:{minio_port}")) as client:
        yield client


@pytest.fixture
def store(s3):
    """A bucket without versions."""
    return Store(s3, str(uuid.uuid4()), lockable=False)


@pytest.fixture
def vault(s3):
    """A bucket with versions and Object Lock."""
    return Store(s3, str(uuid.uuid4()), lockable=True)


@pytest.fixture
def revise(project, seeded):
    """Makes a correction and takes a snapshot."""

    def revise():
        project.org.correct(*seeded.cell, explanation="Zoë 予約", by=seeded.reviewers[0])
        project.snapshot()

    return revise


@pytest.fixture
def filled(project, revise):
    """A project with one snapshot, which holds a correction."""
    revise()
    return project


@pytest.fixture
def eager_packing(monkeypatch):
    monkeypatch.setattr(repository, "_MOST_SMALL_FILES", 2)


@pytest.fixture
def large_file(project, seeded):
    """A record file with enough noise in it to go up in parts."""
    project.org.correct(*seeded.cell, explanation=base64.b64encode(os.urandom(PART_BYTES + (1 << 20))).decode())
    project.snapshot()
    file = max(Log(project.archive).record_files(), key=lambda file: file.size)
    assert file.size > PART_BYTES
    return file
