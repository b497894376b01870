import json
from datetime import timedelta
from random import Random

import pytest

from archiver.demo.organization import Organization
from archiver.demo.server import Simulator
from tests import clock
from tests.project import Project, seed_organization


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """Two agents, three months of calls and two snapshots, for tests that only read."""
    org = Organization(seed=2, now=clock.START)
    seeded = seed_organization(org)
    org.add_calls(seeded.agent, 400, over=timedelta(days=80))
    other_agent = org.add_agent("Night desk")
    other_disposition = org.add_disposition(other_agent, key="night_review", name="Night review")
    other_calls = org.add_calls(other_agent, 3)
    other_run = org.add_test_run(other_disposition, other_calls)
    org.correct(other_run, other_calls[0], org.value_ids(other_disposition)[0], explanation="Of the night desk")
    org.correct(*seeded.cell, by=seeded.reviewers[0], explanation="Zoë 予約")
    with Simulator(org) as api:
        project = Project(tmp_path_factory.mktemp("shared"), org, api)
        project.snapshot()
        org.correct(*seeded.cell, by=seeded.reviewers[1], explanation="Second")
        project.snapshot()
    project.seeded, project.other_agent, project.other_calls = seeded, other_agent, other_calls
    return project


@pytest.fixture(scope="session")
def wordy(tmp_path_factory):
    """Corrections of 100 kB each."""
    org = Organization(seed=4, now=clock.START)
    seeded = seed_organization(org)
    for number in range(60):
        text = Random(number).randbytes(50_000).hex()
        org.correct(seeded.run, seeded.calls[number % 10], seeded.values[3], value="Short", explanation=text)
    with Simulator(org) as api:
        project = Project(tmp_path_factory.mktemp("wordy"), org, api)
        project.snapshot()
    return project


def exported(project, *options):
    """The rows of a JSONL export."""
    return [json.loads(line) for line in project.run("export", "jsonl", "-o", "-", *options).stdout_bytes.splitlines()]


def contents(path):
    """The bytes of a file, or of each file in a folder."""
    return {str(file.relative_to(path)): file.read_bytes() for file in [path, *path.rglob("*")] if file.is_file()}
