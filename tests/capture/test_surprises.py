"""A well-formed answer that is wrong is doubted, and asked for again."""

from datetime import timedelta

import pytest

from archiver.demo import faults
from tests.capture.misbehaving import refusing, shortened
from tests.truth import assert_level


def backlog(project):
    return project.json("status")["backlog"]["calls"]


def requests_for_runs(api):
    return [request for request in api.requests if "call-runs" in request]


@pytest.mark.parametrize("outage", [1, 9])
def test_runs_that_vanish_stay_in_the_backlog_and_are_back_three_snapshots_after_bland_is(
    project, api, busy, outage, no_search
):
    project.snapshot_after()
    api.rewrite = shortened("call-runs")
    assert project.snapshot_after(full=True).counts["missing"] == 3000
    asked = []
    for _ in range(outage - 1):
        api.requests.clear()
        project.snapshot_after(minutes=5)
        asked.append(len(requests_for_runs(api)) >= 30)
    assert backlog(project) == 3000
    assert sum(asked) <= (outage + 1) // 2
    api.rewrite = None
    for _ in range(3):
        project.snapshot_after(minutes=5)
    assert backlog(project) == 0
    assert_level(project)


@pytest.mark.parametrize("manner", ["empty", "with holes"])
def test_runs_left_out_of_the_first_answer_about_old_calls_are_asked_for_again(project, api, busy, manner, no_search):
    api.rewrite = shortened("call-runs", manner)
    project.snapshot_after()
    assert backlog(project) == 3000 - project.column("SELECT count(*) FROM production_runs")[0] > 0
    api.rewrite = None
    for _ in range(3):
        project.snapshot_after(minutes=5)
    assert_level(project)


def test_calls_from_before_a_second_disposition_are_no_surprise(project, org, busy):
    org.add_disposition(busy.agent, values=1)
    project.snapshot_after()
    assert backlog(project) == 0


def test_a_deletion_that_bland_keeps_to_is_believed_and_stops_costing_requests(project, org, seeded):
    project.snapshot()
    org.delete_call(seeded.calls[0])
    del org.members[seeded.reviewers[0]]
    project.snapshot()
    assert (backlog(project), project.open_gaps()) == (1, ["unconfirmed"] * 2)
    for _ in range(7):
        project.snapshot()
    assert (backlog(project), project.open_gaps()) == (0, [])
    assert_level(project)


def test_rows_that_come_back_empty_against_the_case_count_are_a_gap_until_they_come(project, api, seeded):
    api.rewrite = shortened("rows")
    project.snapshot()
    assert project.open_gaps() == ["count_mismatch"]
    assert project.sql("SELECT bland_rows, reconciles FROM reconciliation") == [{"bland_rows": 10, "reconciles": False}]
    api.rewrite = None
    project.snapshot()
    assert project.open_gaps() == []
    assert_level(project)


@pytest.mark.parametrize(
    "route", ["agents", "members", "dispositions", "versions", "test runs", "rows", "histories", "calls"]
)
def test_any_list_that_comes_back_empty_once_is_a_gap_and_right_at_the_next_snapshot(project, org, api, seeded, route):
    for _ in range(3):
        org.correct(*seeded.cell)
    project.snapshot()
    api.rewrite = shortened(route)
    project.snapshot("--full")
    assert set(project.open_gaps()) & {"unconfirmed", "count_mismatch"}
    api.rewrite = None
    project.snapshot()
    assert project.open_gaps() == []
    assert_level(project)


def test_all_that_hangs_under_an_owner_comes_back_with_it(project, org, seeded):
    org.add_disposition(org.add_agent())
    job = org.start_backfill(seeded.disposition, org.now - timedelta(days=1), org.now)
    for _ in range(2):  # The first test run leaves the newest 100.
        project.snapshot_after()
        org.advance_backfill(job)
        for _ in range(51):
            org.add_test_run(seeded.disposition, seeded.calls[:1])
    project.snapshot_after()
    org.delete_agent(seeded.agent)
    project.snapshot_after(full=True)
    assert project.column("SELECT count(*) FROM test_rows WHERE missing_since IS NULL") == [0]
    assert project.column("SELECT agent_id FROM gaps WHERE is_open AND kind = 'unconfirmed'") == [None]
    org.restore_agent(seeded.agent)
    for _ in range(3):
        project.snapshot_after(minutes=5)
    assert_level(project)
    assert project.column("SELECT missing_since FROM backfills") == [None]


@pytest.mark.parametrize("reply", [None, faults.server_error()])
def test_ten_refused_calls_become_gaps_and_hold_up_no_other(project, org, api, busy, reply):
    refused = busy.calls[:4] + busy.calls[50:3000:500]
    api.intercept = refusing(refused, reply)
    assert "refuses to answer for 10 calls" in project.run("snapshot", code=3).stderr
    assert set(project.column("SELECT call_id FROM gaps WHERE is_open AND kind = 'refused_call'")) == set(refused)
    org.add_calls(busy.agent, 5)
    tried = []
    for _ in range(5):
        api.requests.clear()
        assert project.snapshot()["status"] == "complete"
        tried.append(sum(refused[0] in request for request in api.requests))
    assert tried == [1, 0, 1, 0, 0]
    assert project.column("SELECT count(*) FROM production_runs") == [2995]
    api.intercept = None
    project.snapshot_after(days=2)
    assert project.open_gaps() == []
    assert_level(project)


def test_a_call_that_one_agent_refused_is_asked_of_its_owner_once_it_is_served(project, org, api, seeded):
    other = org.add_agent()
    org.add_disposition(other)
    project.snapshot()
    api.intercept = refusing([org.add_call(other)])
    project.snapshot(code=3)
    assert project.open_gaps() == ["refused_call"]
    api.intercept = None
    project.snapshot()
    assert_level(project)


def test_an_answer_that_is_too_large_is_asked_for_in_parts(project, api, seeded, monkeypatch):
    monkeypatch.setattr("archiver.bland.bodies.MOST_RESPONSE_BYTES", 25_000)
    assert project.snapshot()["status"] == "complete"
    assert len(requests_for_runs(api)) > 2
    assert_level(project)


@pytest.mark.parametrize("known_before", [False, True])
def test_an_outage_of_call_runs_sets_off_no_storm_and_blames_no_call(project, org, api, busy, known_before):
    if known_before:
        project.snapshot()
        org.add_calls(busy.agent, 1000)
    api.intercept = refusing(org.calls)
    api.requests.clear()
    project.snapshot(code=3)
    assert len(requests_for_runs(api)) <= (25 if known_before else 80)
    assert project.open_gaps() == ["failed_scope"]
    api.intercept = None
    project.snapshot()
    assert_level(project)


@pytest.mark.parametrize(
    ("route", "field", "named"),
    [("call-runs", "results", "results"), ("call-runs", "value", "results[].value"), ("rows", "results", "results")],
)
def test_a_renamed_field_opens_one_gap_that_names_it(project, org, api, seeded, route, field, named):
    old, new = (f'"{name}":'.encode() for name in (field, "renamed"))
    api.rewrite = lambda request, body: body.replace(old, new) if request.path.endswith(route) else body
    for _ in range(2):
        project.snapshot("--full")
        [gap] = project.sql("SELECT kind, detail FROM gaps WHERE is_open")
        assert gap["kind"] == "field_absent" and f"`{named}`" in gap["detail"]
    api.rewrite = None
    project.snapshot(*(["--full"] if route == "rows" else []))
    assert project.open_gaps() == []
    assert_level(project)


def test_an_added_field_gives_new_versions_and_no_gap(project, org, api, seeded):
    annotation = org.correct(*seeded.cell)
    project.snapshot()
    annotation["source"] = annotation["correctedResult"]["source"] = "dashboard"
    project.snapshot("--full")
    assert project.column("SELECT count(*) FROM annotation_revisions_history") == [2]
    assert project.sql("FROM gaps") == []
