import json
from datetime import timedelta

import pytest

from archiver.demo.faults import encode
from tests.project import seed_organization


@pytest.fixture
def busy(org):
    """An organization with enough in it to test every assumption."""
    ours = seed_organization(org)
    for reviewer in ours.reviewers:
        org.correct(*ours.cell, by=reviewer)
    org.publish(ours.disposition)
    org.schedule_call(ours.agent)
    for _ in range(3):
        org.advance(timedelta(seconds=1))
        org.add_conversation(ours.agent)
    return ours


def examine(project, code, **env):
    """Every finding by its name; those of access begin with `read`."""
    found = json.loads(project.run("doctor", "--json", code=code, env=env).stdout)
    assert found["ok"] == (code == 0)
    return found["setup"] | {f"read {name}": one for name, one in found["access"].items()} | found["assumptions"]


def having(findings, *results):
    return [name for name, one in findings.items() if one["result"] in results and one["applies"]]


def editing(api, route, edit):
    """Change the parsed body of each response from a route."""

    def rewrite(request, body):
        if route not in request.path + "$":
            return body
        edit(parsed := json.loads(body))
        return encode(parsed)

    api.rewrite = rewrite
