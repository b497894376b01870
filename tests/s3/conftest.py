import base64
import os
import uuid
from contextlib import closing

import boto3
import pytest

from archiver.repository import repository
from archiver.store.log import Log
from archiver_s3 import retrying
from archiver_s3.bucket import PART_BYTES
from tests.project import ROOT, require_tool
from tests.s3.minio import HOW_TO_GET_IT, PASSWORD, USER, running
from tests.s3.store import Proxy, Store


@pytest.fixture(scope="session")
def minio_port(tmp_path_factory):
    program = require_tool("minio", HOW_TO_GET_IT, ROOT / ".tools/minio/bin")
    with running(program, tmp_path_factory.mktemp("minio")) as port:
        yield port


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
