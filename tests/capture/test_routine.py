"""What a plain snapshot catches, and at what cost."""

from datetime import timedelta
from random import Random

import pytest

from tests.changes import change_at_random
from tests.truth import assert_level


def asked(api, fragment):
    return [request for request in api.requests if fragment in request]


@pytest.mark.parametrize("seed", range(2))
def test_plain_snapshots_keep_up_with_everything_that_has_a_sign(project, org, seed, soak):
    random = Random(seed)
    for _ in range(60 if soak else 8):
        change_at_random(org, random, deletions=False)
        for _ in range(6):
            change_at_random(org, random, deletions=False)
        assert project.snapshot_after(minutes=5).status == "complete"
    # A finished run replaced without a backfill gives no sign; the rolling re-read finds it.
    project.snapshot_after(days=30)
    assert_level(project)


@pytest.mark.parametrize("spread", [timedelta(days=90), timedelta(minutes=30), timedelta(0)])
def test_the_cost_follows_what_changed_not_what_is_stored(project, org, api, seeded, spread):
    org.publish(
        seeded.disposition,
        drop=[value["key"] for value in org.versions[seeded.disposition][0]["definition"]["values"][1:]],
    )
    org.add_calls(seeded.agent, 9000, over=spread)
    project.snapshot_after()
    assert project.snapshot_after(minutes=1).counts["requests"] <= 12
    org.add_calls(seeded.agent, 1000, over=timedelta(seconds=50))
    org.correct(*seeded.cell)
    org.correct(*seeded.cell)
    assert project.snapshot_after(minutes=1).counts["requests"] <= 30
    assert project.column("SELECT count(*) FROM production_runs") == [10_020]
    assert project.column("SELECT count(*) FROM audit_trail WHERE captured") == [2]


@pytest.mark.parametrize("busy", [0, 5000])
@pytest.mark.parametrize("older_api", [False, True])
def test_a_call_listed_late_is_caught_by_the_next_snapshot(project, org, api, seeded, busy, older_api):
    api.dates_only = api.omit_total_count = older_api
    org.add_calls(seeded.agent, busy, over=timedelta(minutes=110), run=None)
    late = org.add_calls(seeded.agent, 1, at=org.now - timedelta(minutes=80), listed=False)
    project.snapshot_after()
    project.snapshot_after(minutes=5)
    org.list_calls(late)
    project.snapshot_after(minutes=30)
    assert late[0] in project.column("SELECT call_id FROM production_runs")


def test_a_late_call_hidden_by_a_deleted_one_is_caught_as_its_stretch_settles(project, org, seeded):
    calls = org.add_calls(seeded.agent, 5000, over=timedelta(minutes=110), run=None)
    late = org.add_calls(seeded.agent, 1, at=org.now - timedelta(minutes=50), listed=False)
    project.snapshot_after()
    org.list_calls(late)
    org.delete_call(calls[2500])
    for _ in range(4):
        org.add_calls(seeded.agent, 1, run=None)
        project.snapshot_after(minutes=40)
    assert late[0] in project.column("SELECT call_id FROM production_runs")


@pytest.mark.parametrize("spread", [timedelta(0), timedelta(days=3)])
@pytest.mark.parametrize("page", [None, 300])
def test_no_call_is_skipped_while_others_arrive_and_are_deleted(project, org, api, seeded, spread, page):
    calls = org.add_calls(seeded.agent, 3500, over=spread, run=None)
    api.max_page = page

    def churn(request):
        if request.path == "/v1/calls" and 1 < len(asked(api, "/v1/calls")) < 5:
            for _ in range(150):
                org.delete_call(calls.pop(0))
            org.add_calls(seeded.agent, 30, run=None)

    api.intercept = churn
    assert project.snapshot()["status"] == "complete"
    assert set(project.column("SELECT call_id FROM calls")) >= set(org.calls)


def test_paging_goes_on_when_the_server_clamps_the_limit(project, org, api, seeded):
    api.max_page = 3
    for _ in range(30):
        org.publish(seeded.disposition)
    project.snapshot()
    assert_level(project)


def test_a_call_id_that_is_no_uuid_does_not_spoil_its_batch(project, org, seeded):
    org.add_call(seeded.agent, call_id="legacy/17", run=None)
    assert project.snapshot()["status"] == "complete"
    assert "legacy/17" in project.column("SELECT call_id FROM calls")
    assert_level(project)


def test_calls_without_a_run_are_asked_about_less_and_less_until_48_hours(project, org, api, seeded, no_search):
    slow, never = org.add_calls(seeded.agent, 2, run=None)
    org.add_call(seeded.agent, run="running")  # Its rechecks show that Bland does give runs.
    org.add_calls(seeded.agent, 300, at=org.now + timedelta(seconds=1), run=None)
    project.configure("[capture]\nreread_days = 400")
    project.snapshot_after(seconds=1)
    for hour in range(2, 54, 2):
        project.snapshot_after(hours=2)
        if hour == 46:
            org.run_call(slow)
    assert slow in project.column("SELECT call_id FROM production_runs")
    assert 5 <= len(asked(api, never)) <= 10
    api.requests.clear()
    project.snapshot_after(hours=2)
    assert not asked(api, never)


def test_a_second_dispositions_late_run_is_caught(project, org, seeded):
    [call] = org.add_calls(seeded.agent, 1)
    second = org.add_disposition(seeded.agent)
    project.snapshot()
    org.run_call(call, second)
    project.snapshot()
    assert_level(project)


def test_an_unfinished_run_is_followed_however_old_within_the_budget(project, org, seeded):
    old = org.add_calls(seeded.agent, 450, at=org.now - timedelta(days=500), run="running")
    project.configure("[capture]\nrecheck_requests = 2")
    project.snapshot()
    for call in old:
        org.run_call(call)
    assert project.snapshot()["counts"]["changed"] == 200
    assert project.json("status")["backlog"]["calls"] == 250
    project.snapshot()
    project.snapshot()
    assert project.json("status")["backlog"]["calls"] == 0
    assert_level(project)


def test_unchanged_test_runs_are_skipped_and_unlisted_ones_polled_in_rotation(project, org, api, seeded):
    for _ in range(3):
        for _ in range(80):
            org.add_test_run(seeded.disposition, seeded.calls[:1])
        project.snapshot_after()
    assert project.open_gaps() == []
    org.correct(*seeded.cell)
    polled = []
    api.requests.clear()
    for _ in range(2):
        before = len(api.requests)
        project.snapshot_after()
        polled.append({r for r in api.requests[before:] if r.rpartition("/")[2] in org.test_runs})
    assert [len(ids) for ids in polled] == [100, 100]
    assert len(polled[0] | polled[1]) == 141
    assert len(asked(api, "/rows")) == 1
    assert_level(project)


def test_a_full_list_of_unknown_test_runs_opens_a_gap(project, org, seeded):
    for _ in range(100):
        org.add_test_run(seeded.disposition, seeded.calls[:1])
    assert [project.snapshot()["status"] for _ in range(2)] == ["complete"] * 2
    assert project.open_gaps() == ["capped_list"]


@pytest.mark.parametrize("hide_finished", [False, True])
def test_a_backfill_is_read_hourly_while_it_runs_and_once_after(project, org, api, seeded, hide_finished, no_search):
    api.hide_finished_backfills = hide_finished
    project.snapshot_after()
    job = org.start_backfill(seeded.disposition, org.now - timedelta(days=6), org.now)
    changed = []
    for minutes, count in ((5, 4), (5, 4), (60, 4), (5, None), (5, 0)):
        org.advance_backfill(job, count)
        api.requests.clear()
        project.snapshot_after(minutes=minutes)
        changed.append(bool(asked(api, "call-runs")))
    assert changed == [True, False, True, True, False]
    assert_level(project)


def test_a_backfill_of_an_older_version_is_found_in_rotation(project, org, api, seeded, no_search):
    api.hide_finished_backfills = False
    versions = [org.publish(seeded.disposition) for _ in range(3)]
    project.snapshot()
    org.advance_backfill(org.start_backfill(seeded.disposition, org.now - timedelta(days=6), org.now, versions[0]))
    for _ in range(3):
        project.snapshot()
    assert_level(project)


@pytest.mark.parametrize("closer", [{"full": True}, {"days": 31}])
def test_a_backfill_with_no_window_opens_a_gap_until_every_call_is_read_again(project, org, seeded, closer):
    project.snapshot_after()
    job = org.start_backfill(seeded.disposition, None, None)
    project.snapshot_after()
    org.advance_backfill(job)
    assert project.snapshot_after().status == "complete"
    assert project.open_gaps() == ["backfill_window_unknown"]
    project.snapshot_after(**closer)
    assert project.open_gaps() == []
    assert_level(project)


def test_the_rolling_reread_covers_everything_in_its_period_a_little_at_a_time(project, org, api, seeded, no_search):
    # One request at a time, since the order of the first responses decides which calls come due together.
    project.configure("[bland]\nconcurrency = 1\n[capture]\nreread_days = 10")
    org.publish(
        seeded.disposition,
        drop=[value["key"] for value in org.versions[seeded.disposition][0]["definition"]["values"][1:]],
    )
    calls = org.add_calls(seeded.agent, 4000, at=org.now - timedelta(days=3), over=timedelta(days=300))
    very_late = org.add_calls(seeded.agent, 1, at=org.now - timedelta(days=200), listed=False)
    [ancient] = org.add_calls(seeded.agent, 1, at=org.now - timedelta(days=450))
    project.snapshot_after()
    for call in calls:
        org.run_call(call)
    org.list_calls(very_late)
    org.rows[seeded.run][0]["results"][0]["value"] = "changed without a sign"
    api.requests.clear()
    daily = [project.snapshot_after(days=1).counts["changed"] for _ in range(10)]
    assert all(150 <= changed <= 700 for changed in daily), daily
    assert not asked(api, ancient)
    assert len(asked(api, "/rows")) == 1
    assert_level(project)


def test_agents_are_asked_only_when_they_may_have_runs_and_only_about_unclaimed_calls(project, org, api, seeded):
    idle, other = org.add_agent(), org.add_agent()
    org.add_disposition(other)
    org.add_calls(other, 5)
    org.add_calls(other, 1, at=org.now - timedelta(days=5), run=None)
    for _ in range(3):  # The third looks once more at the call that has no run.
        project.snapshot()
    assert asked(api, f"{idle}/dispositions/call-runs")
    new = org.add_calls(seeded.agent, 3) + org.add_calls(other, 3)
    api.requests.clear()
    project.snapshot()
    assert not asked(api, f"{idle}/dispositions/call-runs")
    assert sorted(len(asked(api, call)) for call in new) == [1, 1, 1, 2, 2, 2]
    org.add_disposition(idle)
    org.add_calls(idle, 2)
    project.snapshot()
    assert_level(project)


def test_a_clock_that_steps_back_skips_nothing_and_numbers_still_order_history(project, org, seeded):
    project.snapshot_after()
    project.snapshot_after(days=3)
    org.advance(timedelta(days=-3))
    [call] = org.add_calls(seeded.agent, 1, run=None)
    org.correct(*seeded.cell)
    project.snapshot_after(minutes=1)
    org.run_call(call)
    assert project.snapshot_after(minutes=5).snapshot == 4
    assert_level(project)
    assert project.sql("FROM audit_trail", at=2) == []
    project.run("verify")


def test_a_lost_or_damaged_index_is_made_again_from_the_records(project, org, seeded):
    org.correct(*seeded.cell)
    project.snapshot()
    index = project.archive / "cache/index.sqlite"
    for damage in (index.unlink, lambda: index.write_bytes(b"nonsense" * 999)):
        damage()
        counts = project.snapshot("--full")["counts"]
        assert (counts["new"], counts["changed"], counts["missing"]) == (0, 0, 0)
