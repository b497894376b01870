from datetime import timedelta
from types import SimpleNamespace

import pytest

KEEP = '[retention]\nkeep = "180d"\n'


@pytest.fixture
def aged(project, org):
    """Twelve calls from a year ago, six of them in a test run of that time, and three from today. It keeps 180 days."""
    today = org.now
    org.now -= timedelta(days=365)
    agent = org.add_agent()
    disposition = org.add_disposition(agent)
    old = org.add_calls(agent, 12, over=timedelta(days=12))
    run, value = org.add_test_run(disposition, old[:6]), org.value_ids(disposition)[0]
    for _ in range(2):
        org.correct(run, old[0], value, explanation="OLD-MARKER")
    org.now = today
    young = org.add_calls(agent, 3)
    project.configure(KEEP)
    project.snapshot()
    return SimpleNamespace(agent=agent, disposition=disposition, old=old, young=young, run=run, value=value)


def stored_calls(project):
    return set(project.column("SELECT DISTINCT subject FROM records WHERE subject IS NOT NULL"))


def hold(project, name, *scope, code=0):
    return project.run("hold", "add", name, *scope, "--reason", "A simulated matter.", "--yes", code=code)


def release(project, name, code=0):
    return project.run("hold", "release", name, "--reason", "Settled.", "--by", "counsel", "--yes", code=code)
