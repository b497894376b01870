"""What Bland gives no notice of, and what it costs to look."""

from datetime import datetime, timedelta
from random import Random

import pytest

from tests.truth import assert_level


def backfill(org, disposition, calls):
    start, end = (datetime.fromisoformat(org.calls[call]["created_at"]) for call in (calls[0], calls[-1]))
    return org.advance_backfill(org.start_backfill(disposition, start, end))


def test_a_backfill_of_two_percent_between_two_snapshots_is_found_by_looking(project, org, busy):
    # A burst, so that spacing the sample by time would miss it; and a neighbour with far more calls.
    burst = org.add_calls(busy.agent, 65, at=org.now - timedelta(days=2, hours=12), over=timedelta(minutes=5))
    neighbour = org.add_agent()
    org.add_calls(neighbour, 4000, at=org.now - timedelta(days=3), over=timedelta(days=300))
    for _ in range(3):
        project.snapshot_after()
    first = Random(1).randrange(2900)
    for calls in (busy.calls[first : first + 62], busy.calls[:62], burst, busy.calls[1000:2500]):
        replaced = backfill(org, busy.disposition, calls)
        assert sum(project.snapshot_after(seconds=1).counts["changed"] for _ in range(3)) == len(replaced)
    assert_level(project)


def test_a_backfill_that_gives_old_calls_their_first_run_is_found_too(project, org, busy):
    unscored = org.add_calls(busy.agent, 1000, at=org.now - timedelta(days=310), over=timedelta(days=50), run=None)
    for _ in range(3):
        project.snapshot_after()
    backfill(org, busy.disposition, unscored[400:480])
    for _ in range(3):
        project.snapshot_after(seconds=1)
    assert_level(project)


def test_a_search_keeps_to_the_budget_and_shows_in_the_backlog(project, org, api, busy):
    project.configure("[capture]\nrecheck_requests = 12")
    project.snapshot_after()
    backfill(org, busy.disposition, busy.calls)
    api.requests.clear()
    project.snapshot_after(seconds=1)
    assert sum("call-runs" in request for request in api.requests) == 13
    assert project.json("status")["backlog"]["calls"] > 0
    for _ in range(4):
        project.snapshot_after(seconds=1)
    assert project.json("status")["backlog"]["calls"] == 0
    assert_level(project)


@pytest.mark.parametrize("filter_works", [True, False])
def test_a_call_scheduled_days_ahead_is_followed_from_when_it_is_made(
    project, org, api, seeded, filter_works, no_search
):
    api.ignore_call_filters = not filter_works
    project.configure("[capture]\nreread_days = 400")
    prompt, slow = org.schedule_call(seeded.agent), org.schedule_call(seeded.agent)
    for _ in range(6):
        org.add_calls(seeded.agent, 2)
        project.snapshot_after(days=1)
    org.complete_call(prompt)
    org.complete_call(slow, run=None)
    project.snapshot_after(minutes=5)
    assert_level(project)
    project.snapshot_after(hours=20)
    org.run_call(slow)
    project.snapshot_after(minutes=5)
    assert_level(project)
    assert project.column("SELECT count(*) = count(DISTINCT call_id) FROM calls") == [True]


def test_text_conversations_are_listed_incrementally_and_keep_only_id_and_time(project, org, api, seeded, no_search):
    api.max_page = 30
    for number in range(150):
        org.advance(timedelta(hours=number % 50 > 40))  # More than a page of them share a time.
        org.add_conversation(seeded.agent)
    org.advance(timedelta(hours=1))
    going_on, scored_twice = org.add_conversation(seeded.agent, run=None), org.add_conversation(seeded.agent)
    project.snapshot_after()
    assert_level(project)
    project.snapshot_after(days=9)
    org.end_conversation(going_on)
    org.end_conversation(scored_twice)
    api.requests.clear()
    project.snapshot_after(minutes=5)
    assert sum("/sms/" in request for request in api.requests) == 1
    assert_level(project)
    assert project.column("SELECT count(*) FROM calls WHERE channel = 'text'") == [152]
    kept = project.column(f"SELECT DISTINCT json_keys(body) FROM records WHERE kind = 'call' AND key = '{going_on}'")
    assert kept == [["call_id", "created_at", "channel", "updated_at"]]
    assert project.open_gaps() == []


def test_an_organization_without_sms_is_no_fault_but_a_channel_that_cannot_be_read_is_stated(project, org, seeded):
    org.sms_enabled = False
    assert project.snapshot()["status"] == "complete"
    assert project.open_gaps() == []
    assert "API chat is not covered" in project.run("status").stdout
    named = org.add_disposition(seeded.agent, channels=["voice", "sms", "api_chat"])
    assert project.snapshot()["status"] == "complete"
    [gap] = project.json("status")["gaps"]
    assert gap["disposition_id"] == named and "results on sms, api_chat" in gap["detail"]
    org.sms_enabled = True
    org.disable_disposition(named)
    org.add_conversation(seeded.agent, "conv_17", run=None)
    project.snapshot()
    assert ["no UUIDs" in gap["detail"] for gap in project.json("status")["gaps"]] == [True]


def test_each_rubric_is_stored_once_and_history_names_its_version(project, org, api, seeded):
    project.snapshot()
    org.publish(seeded.disposition, new_rubric=["booked"])
    org.run_call(seeded.calls[0])
    project.snapshot()
    project.snapshot("--full")
    assert sum("/judges/" in request for request in api.requests) == 3
    assert project.column(f"""
        SELECT prompt_md FROM production_results
        JOIN version_values USING (disposition_id, version_number, value_id)
        JOIN judge_versions USING (judge_version_id)
        WHERE call_id = '{seeded.calls[0]}' AND value_id = '{seeded.values[0]}'
    """) == ["Simulated rubric 2 for Booked."]
    events = project.json("history", seeded.calls[0], "--value", "booked")["events"]
    assert sorted((event["source"], event["values"][0]["rubric"]["version_number"]) for event in events) == [
        ("production", 1),
        ("production", 2),
        ("test", 1),
    ]
    assert "by the rubric Booked judge, version 2" in project.run("history", seeded.calls[0]).stdout


def test_a_rubric_that_bland_does_not_give_is_a_gap_until_it_does(project, org, seeded):
    judge = next(iter(org.judge_versions.values()))["judgeId"]
    org.deleted.add(judge)
    assert project.snapshot()["status"] == "complete"
    assert "Judge not found" in project.column("SELECT detail FROM gaps WHERE kind = 'judge_unavailable'")[0]
    assert "which was not captured" in project.run("history", seeded.calls[0]).stdout
    org.deleted.clear()
    project.snapshot()
    assert (project.open_gaps(), project.column("SELECT count(*) FROM judge_versions")) == ([], [2])


@pytest.mark.parametrize("why", ["disabled", "for text only"])
def test_a_disposition_that_does_not_score_calls_causes_no_rechecks(project, org, api, seeded, why, no_search):
    idle = org.add_disposition(seeded.agent, channels=["sms"] if why == "for text only" else None)
    if why == "disabled":
        org.disable_disposition(idle)
    project.configure("[capture]\nreread_days = 400")
    calls = org.add_calls(seeded.agent, 3)
    for _ in range(5):
        project.snapshot_after(minutes=10)
    assert sum(calls[0] in request for request in api.requests) == 1


@pytest.mark.parametrize("test_runs_stay", [False, True])
def test_a_deleted_dispositions_backfill_and_test_runs_are_followed_by_id(project, org, api, seeded, test_runs_stay):
    api.keep_test_runs_of_deleted = test_runs_stay
    job = org.start_backfill(seeded.disposition, org.now - timedelta(days=6), org.now)
    project.snapshot()
    org.delete_disposition(seeded.disposition)
    project.snapshot()
    org.fail_backfill(job, "disposition_deleted", "The disposition was deleted.")
    project.snapshot()
    assert project.sql("SELECT status, error_message FROM backfills") == [
        {"status": "failed", "error_message": "The disposition was deleted."}
    ]
    assert project.column("SELECT count(missing_since) FROM test_rows") == [0 if test_runs_stay else 10]
    api.requests.clear()
    project.snapshot()
    assert not [request for request in api.requests if seeded.disposition in request]


def test_backfills_that_are_not_enabled_are_told_in_blands_words(project, org, seeded):
    org.backfills_enabled = False
    project.snapshot()
    [gap] = project.json("status")["gaps"]
    assert "Backfills are not enabled" in gap["detail"] and "key" not in gap["detail"]


@pytest.mark.parametrize("names_agents", [False, True])
def test_many_agents_cost_a_few_requests_each_and_every_finished_run_is_seen_at_once(project, org, api, names_agents):
    api.list_agent_ids = names_agents
    agents = [org.add_agent() for _ in range(40)]
    for agent in agents:
        org.add_disposition(agent, values=1)
    running = [org.add_call(agent, at=org.now - timedelta(days=500), run="running") for agent in agents]
    project.configure("[capture]\nrecheck_requests = 40")
    project.snapshot_after()
    for call in running:
        org.run_call(call)
    for agent in agents[-5:]:
        org.add_calls(agent, 200)
    assert project.snapshot_after(minutes=5).counts["requests"] <= (4 * 40 + 20 if names_agents else 5 * 40 + 50)
    assert_level(project)


def test_an_agent_id_that_names_no_agent_does_not_hide_a_call(project, org, seeded):
    org.calls[seeded.calls[0]]["agent_id"] = "an-id-of-another-kind"
    project.snapshot()
    assert_level(project)
