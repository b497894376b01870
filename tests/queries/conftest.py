import pytest

from archiver.demo.organization import Organization
from archiver.demo.server import Simulator
from tests import clock
from tests.project import Project
from tests.queries.story import Story


@pytest.fixture(scope="session")
def story(tmp_path_factory):
    """Shared between tests, which only read it."""
    org = Organization(seed=3, now=clock.START)
    with Simulator(org) as api:
        return Story(Project(tmp_path_factory.mktemp("story") / "it's [here]", org, api))
