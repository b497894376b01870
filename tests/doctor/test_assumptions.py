"""Each assumption, against a simulator that keeps it and one that breaks it."""

from copy import deepcopy
from dataclasses import replace
from datetime import date, timedelta
from random import Random

import pytest

from archiver.demo import faults
from archiver.doctor.service import ASSUMPTIONS
from tests.doctor.conftest import editing, examine, having
from tests.project import seed_organization

NONSENSE = [None, -1, 10**30, 1e300, "", "0001-01-01T00:00:00+05:00", "9999-12-31T23:59:59-05:00", "\ud83d", [[]], {}]
ENVELOPE = ("data", "dispositions", "runs", "rows", "calls", "versions", "total", "total_count", "truncated", "extra")


def asking(api, route, edit):
    """Have a route answer as if its query had been another."""

    def intercept(request):
        if request.path.endswith(route):
            return api.answer(replace(request, query=edit(request.query)))
        return None

    api.intercept = intercept


def ignoring(route, parameter):
    return lambda api, ours: asking(api, route, lambda query: {k: v for k, v in query.items() if k != parameter})


def count_cells(api, ours):
    api.org.test_runs[ours.run]["summary"]["correctionCount"] = 1


def keep_only_the_latest_revision(api, ours):
    editing(api, "/annotations/", lambda body: body["data"]["annotations"].pop())


def take_the_previous_correction_for_the_original(api, ours):
    first, second = api.org.annotations[ours.cell]
    second["originalResult"] = first["correctedResult"]


def name_reviewers_by_email(api, ours):
    for annotation in api.org.annotations[ours.cell]:
        annotation["createdBy"] = api.org.members[annotation["createdBy"]]["member_email"]


def miscount_cases(api, ours):
    api.org.test_runs[ours.run]["summary"]["caseCount"] += 1


def skip_a_version(api, ours):
    api.org.versions[ours.disposition][-1]["versionNumber"] += 1


def start_the_day_after(api, ours):
    def later(query):
        day = query.get("start_date")
        return query | {"start_date": str(date.fromisoformat(day) + timedelta(days=1))} if day else query

    asking(api, "/calls", later)


def name_another_agent(api, ours):
    other = api.org.add_agent()
    editing(api, "/v1/calls", lambda body: [call.update(agent_id=other) for call in body["calls"]])


def list_superseded_runs(api, ours):
    editing(api, "/call-runs", lambda body: body["data"]["runs"].extend(body["data"]["runs"][:1]))


def refuse_conversations(api, ours):
    def intercept(request):
        if set(request.query.get("callIds", "").split(",")) & set(api.org.conversations):
            return faults.failure(400, "BAD_REQUEST", "Not a call")
        return None

    api.intercept = intercept


def rename_results(api, ours):
    for run in api.org.production_runs.values():
        run["answers"] = run.pop("results")


BREAKAGES = [
    ("correction count", count_cells),
    ("history", keep_only_the_latest_revision),
    ("history", take_the_previous_correction_for_the_original),
    ("reviewers", name_reviewers_by_email),
    ("case count", miscount_cases),
    ("version numbers", skip_a_version),
    ("call order", ignoring("/calls", "ascending")),
    ("call paging", ignoring("/calls", "from")),
    ("call dates", ignoring("/calls", "start_date")),
    ("call dates", start_the_day_after),
    ("waiting calls", ignoring("/calls", "completed")),
    ("agent of a call", name_another_agent),
    ("runs of a call", list_superseded_runs),
    ("conversation list", ignoring("/conversations", "sortDir")),
    ("conversation list", ignoring("/conversations", "filters")),
    ("conversation runs", refuse_conversations),
    ("fields", rename_results),
]


def test_a_service_that_behaves_as_assumed_confirms_everything(project, busy):
    project.api.list_agent_ids = True
    assert having(examine(project, code=0), "confirmed") == list(ASSUMPTIONS)


def test_every_assumption_has_a_simulator_that_breaks_it():
    assert {name for name, _ in BREAKAGES} == set(ASSUMPTIONS)


@pytest.mark.parametrize(("name", "break_it"), BREAKAGES)
def test_a_broken_assumption_is_contradicted_and_no_other(project, busy, name, break_it):
    break_it(project.api, busy)
    assert having(examine(project, code=5), "contradicted", "failed") == [name]


def test_an_empty_organization_confirms_nothing(project):
    findings = examine(project, code=3)
    assert having(findings, "confirmed", "contradicted", "failed") == []


def test_what_the_data_cannot_tell_apart_is_not_confirmed(project, org):
    """With one revision a cell, cells and revisions count the same. With calls of one day, no date leaves any out."""
    agent = org.add_agent()
    disposition = org.add_disposition(agent)
    calls = org.add_calls(agent, 3)
    org.correct(org.add_test_run(disposition, calls), calls[0], org.value_ids(disposition)[0])
    org.add_conversation(agent, run=None)
    assert having(examine(project, code=3), "could not be tested") == [
        *("correction count", "history", "reviewers", "call order", "call paging", "call dates"),
        *("conversation list", "conversation runs"),
    ]


def test_a_correction_made_while_the_rows_are_read_contradicts_nothing(project, org, busy):
    project.api.intercept = lambda request: request.path.endswith("/rows") and org.correct(*busy.cell) and None
    assert examine(project, code=3)["correction count"]["result"] == "could not be tested"


def test_an_organization_without_text_conversations_or_backfills_can_pass(project, org, busy):
    org.sms_enabled = org.backfills_enabled = False
    assert examine(project, code=0)["conversation runs"]["result"] == "could not be tested"


def test_absent_mistyped_and_unknown_fields_are_named(project, org, busy):
    org.test_runs[busy.run]["shinyField"] = 1
    assert "Unknown, and kept in the records: test_run.shinyField." in examine(project, code=0)["fields"]["text"]
    del org.annotations[busy.cell][0]["explanation"]
    org.test_runs[busy.run]["requestedSize"] = "ten"
    text = examine(project, code=5)["fields"]["text"]
    assert "Absent: annotation.explanation (1 of 2). Of another type: test_run.requestedSize." in text


def test_a_large_organization_takes_a_few_dozen_requests(project, org):
    for _ in range(12):
        ours = seed_organization(org)
        for _ in range(2):
            org.add_test_run(org.add_disposition(ours.agent), ours.calls)
        org.add_conversation(ours.agent, run=None)
    project.api.max_page = 4
    project.run("doctor", code=3)
    assert len(project.api.requests) <= 60


def test_nonsense_in_any_field_gives_findings_and_no_traceback(project, busy, soak):
    random = Random(1)

    def spoil(value):
        for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            is_envelope = not isinstance(key, int) and key in ENVELOPE
            if not is_envelope and random.random() < 0.04:
                value[key] = deepcopy(random.choice(NONSENSE))
            else:
                spoil(value[key])

    editing(project.api, "/", spoil)
    for _ in range(300 if soak else 15):
        assert "What the archiver assumes" in project.run("doctor", code=None).stdout
