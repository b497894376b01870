"""Which period a row belongs to, and which snapshot a time means."""

import json
from datetime import UTC, date, datetime, timedelta

import pytest

import archiver

OCTOBER = ("--since", "2026-10-01", "--until", "2026-11-01")


def exported(project, table, *options):
    lines = project.run("export", "jsonl", "--table", table, *options, "--output", "-").stdout.splitlines()
    return [json.loads(line) for line in lines]


def test_results_stay_in_their_calls_period_after_a_backfill(project, org):
    agent = org.add_agent()
    disposition = org.add_disposition(agent)
    edges = [datetime(2026, month, 1, tzinfo=UTC) + timedelta(microseconds=by) for month in (10, 11) for by in (-1, 0)]
    _, first, last, _ = calls = [org.add_call(agent, at=edge) for edge in edges]
    project.snapshot()
    org.publish(disposition)
    org.advance_backfill(org.start_backfill(disposition, None, None))
    project.snapshot("--full")

    for table in ("production_runs", "production_results", "production_results_history", "wide_call_review"):
        found = {row["call_id"]: row["call_created_at"] for row in exported(project, table, *OCTOBER)}
        assert found == {first: "2026-10-01T00:00:00.000000Z", last: "2026-10-31T23:59:59.999999Z"}, table
        assert exported(project, table, "--since", "2027-01-01") == []
    assert exported(project, "production_changes", *OCTOBER) == []
    assert {row["call_id"] for row in exported(project, "production_changes", "--since", "2027-01-01")} == set(calls)


def test_a_call_that_bland_never_listed_goes_by_its_first_run_until_it_is_listed(project, org):
    agent = org.add_agent()
    org.add_disposition(agent)
    made = datetime(2026, 10, 15, tzinfo=UTC)
    call = org.add_call(agent, at=made, listed=False)
    [first_run] = [datetime.fromisoformat(run["createdAt"]) for run in org.production_runs.values()]
    project.run("snapshot", "--call-ids", "-", stdin=call)
    org.run_call(call)
    project.run("snapshot", "--call-ids", "-", stdin=call)
    org.list_calls([call])
    project.snapshot("--full")

    for at, expected in ((2, [first_run] * 2), (3, [made] * 2)):
        found = project.column("SELECT call_created_at FROM production_runs_history", at)
        assert list(map(datetime.fromisoformat, found)) == expected


def test_uncaptured_revisions_are_in_no_period_before_their_test_run_even_once_erased(project, org, seeded):
    org.advance(timedelta(hours=1))
    for _ in range(53):
        org.correct(*seeded.cell)
    project.snapshot_after(minutes=1)
    for _ in ("as captured", "erased"):
        assert exported(project, "audit_trail", "--since", "2020-01-01", "--until", "2020-04-01") == []
        assert exported(project, "audit_trail", "--since", "2030-01-01") == []
        before_the_captured_ones = exported(project, "audit_trail", "--until", "2027-03-10T12:30")
        assert sorted(row["revision"] for row in before_the_captured_ones) == [1, 2, 3]
        if project.sql("FROM erasures") == []:
            project.run("erase", "--call", seeded.calls[0], "--reason", "asked", "--yes")


def test_weeks_begin_on_monday_in_utc_whatever_the_clients_zone(project, org):
    agent = org.add_agent()
    org.add_disposition(agent, values=1)
    monday = datetime(2027, 3, 1, tzinfo=UTC)
    for moment in (monday - timedelta(microseconds=1), monday, monday + timedelta(days=7, microseconds=-1)):
        org.add_call(agent, at=moment)
    project.snapshot()
    with archiver.open_archive(project.archive) as archive:
        weeks = archive.sql("SET TimeZone = 'Asia/Tokyo'; SELECT week, sum(calls) FROM value_trends GROUP BY week")
        assert dict(weeks.fetchall()) == {date(2027, 2, 22): 1, date(2027, 3, 1): 2}


def test_a_time_never_gives_a_snapshot_that_follows_one_finished_after_it(project, org, seeded):
    start, five_years = org.now, 5 * 365
    for days in (1, 1, -five_years, five_years + 2):
        project.snapshot_after(days=days)
    with archiver.open_archive(project.archive) as archive:
        assert [archive.snapshot_at(start + timedelta(days=days)) for days in (1, 1.5, 3, 4)] == [1, 1, 3, 4]
        with pytest.raises(archiver.UsageError, match="No snapshot had finished"):
            archive.snapshot_at(start)
