import os

import pytest

from archiver.bland import client
from archiver.demo.organization import Organization
from archiver.demo.server import Simulator
from tests import clock
from tests.project import Project, seed_organization


def pytest_addoption(parser):
    parser.addoption("--soak", action="store_true", help="run the seeded tests at full length")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    clock.restart()


@pytest.fixture
def soak(request):
    return request.config.getoption("--soak")


@pytest.fixture(autouse=True)
def nothing_leaves_this_machine(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("AWS_", "BLAND_", "ARCHIVER_"))]:
        monkeypatch.delenv(name)
    for name, value in {
        "BLAND_BASE_URL": "http://127.0.0.1:9",
        "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(client, "FIRST_BACKOFF_SECONDS", 0.002)


@pytest.fixture
def org():
    return Organization(seed=1, now=clock.START)


@pytest.fixture
def api(org):
    with Simulator(org) as simulator:
        yield simulator


@pytest.fixture
def project(tmp_path, org, api):
    """A folder after `archiver init`, pointed at the simulator."""
    return Project(tmp_path / "project", org, api)


@pytest.fixture
def seeded(org):
    return seed_organization(org)


@pytest.fixture
def corrected(project, org, seeded):
    """Three snapshots, and a cell of each of two calls revised twice."""
    for number in range(3):
        if number:
            for call in seeded.calls[:2]:
                org.correct(seeded.run, call, seeded.values[0], explanation=f"why {number}", by=seeded.reviewers[0])
        project.snapshot()
    return project
