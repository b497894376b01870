from datetime import timedelta
from types import SimpleNamespace

import pytest

from archiver.capture.search import Search


@pytest.fixture
def no_search(monkeypatch):
    """For tests of another way of noticing change: in a small organization the sample would find everything first."""
    monkeypatch.setattr(Search, "sample", lambda self, agent: [])
    monkeypatch.setattr(Search, "widen", lambda self, agent, findings: None)


@pytest.fixture
def busy(org):
    """An agent, its disposition of one value, and 3,000 scored calls that are too old for any recheck."""
    agent = org.add_agent()
    disposition = org.add_disposition(agent, values=1)
    calls = org.add_calls(agent, 3000, at=org.now - timedelta(days=3), over=timedelta(days=300))
    return SimpleNamespace(agent=agent, disposition=disposition, calls=calls)
