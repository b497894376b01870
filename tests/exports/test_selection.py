from datetime import timedelta

import pytest

import archiver
from tests.exports.conftest import exported


def explanations(project, *options):
    return sorted(row["explanation"] for row in exported(project, *options))


def test_the_default_is_the_audit_trail_and_at_turns_it_back(shared):
    assert explanations(shared) == ["Of the night desk", "Second", "Zoë 予約"]
    first_finished = shared.column("SELECT finished_at FROM snapshots WHERE snapshot = 1")[0]
    for when in (1, first_finished):
        assert explanations(shared, "--at", when) == ["Of the night desk", "Zoë 予約"]


def test_agents_dispositions_and_calls_are_chosen_by_any_of_their_names(shared):
    for option in (
        ("--agent", "night DESK"),
        ("--agent", shared.other_agent),
        ("--disposition", "night_review"),
        ("--disposition", "Night review"),
        ("--call", shared.other_calls[0].upper()),
    ):
        assert explanations(shared, *option) == ["Of the night desk"], option


def test_repeats_of_a_filter_widen_it_and_different_filters_narrow_it(shared):
    assert len(exported(shared, "--agent", shared.other_agent, "--agent", shared.seeded.agent)) == 3
    assert exported(shared, "--agent", shared.other_agent, "--call", shared.seeded.calls[0]) == []


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--agent", "Day desk"], "No agent is called"),
        (["--disposition", "x' OR true --"], "No disposition is called"),
        (["--call", "mistyped"], "nothing of call 'mistyped'"),
        (["--table", "audit_trial"], "Did you mean `audit_trail`"),
        (["--table", "members", "--agent", "Night desk"], "members has no agent_id"),
        (["--table", "agents", "--query", "FROM agents"], "not both"),
        (["--query", ""], "is empty"),
        (["--query", "SELECT 1; SELECT 2"], "one SELECT"),
        (["--query", "CREATE TABLE t (a INT)"], "one SELECT"),
        (["--query", "SELECT nope FROM agents"], "nope"),
        (["--since", "yesterday"], "is not a time"),
        (["--since", "2026-02-01", "--until", "2026-02-01"], "nothing could match"),
        (["--at", "9"], "no snapshot 9"),
        (["--at", "1", "--after-snapshot", "2"], "no snapshot 2"),
    ],
)
def test_a_selection_that_cannot_be_meant_is_refused_and_writes_nothing(shared, tmp_path, options, said):
    assert said in shared.run("export", "csv", "-o", tmp_path / "out.csv", *options, code=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_since_is_inclusive_until_exclusive_and_previous_is_worked_out_first(project, org, seeded):
    times = [org.now - timedelta(days=days) for days in (3, 2, 1)]
    made = [org.correct(*seeded.cell, value=value, at=at) for value, at in zip("abc", times, strict=True)]
    project.snapshot()
    [row] = exported(project, "--since", made[1]["createdAt"], "--until", made[2]["createdAt"])
    assert (row["revision"], row["previous_value"], row["new_value"]) == (2, "a", "b")


def test_a_period_keeps_the_uncaptured_revisions_that_could_fall_in_it(project, org, seeded):
    def day(number):
        return org.now - timedelta(days=100 - number)

    def revisions(since, until, *options):
        period = ("--since", day(since).isoformat(), "--until", day(until).isoformat())
        return [row["revision"] for row in exported(project, *period, *options)]

    org.correct(*seeded.cell, at=day(10))
    project.snapshot()
    for number in range(52):
        org.correct(*seeded.cell, at=day(20 + number))
    project.snapshot()
    # Revisions 2 and 3 are known only to lie between days 10 and 22.
    assert revisions(12, 13) == [2, 3]
    assert revisions(12, 13, "--query", "SELECT revision, created_at FROM audit_trail") == [2, 3]
    assert revisions(1, 9) == []
    assert revisions(22.5, 23.5) == [5]


def test_test_rows_go_by_the_time_of_their_run(shared):
    soon = (shared.org.now + timedelta(hours=1)).isoformat()
    assert len(exported(shared, "--table", "test_rows", "--until", soon)) == 13
    assert exported(shared, "--table", "test_rows", "--since", soon) == []


@pytest.mark.parametrize("options", [[], ["--since", "2020-01-01"], ["--after-snapshot", "1"]])
def test_a_query_keeps_its_own_order(shared, options):
    query = "SELECT call_id, value_id, test_run_id, (FROM snapshots SELECT count(*)) AS n FROM test_results"
    rows = exported(shared, "--query", f"{query} ORDER BY md5(call_id || value_id) DESC; -- a comment", *options)
    assert len(rows) == 78
    assert rows == shared.sql(f"{query} ORDER BY md5(call_id || value_id) DESC")


def test_a_query_with_no_order_is_sorted(shared):
    assert exported(shared, "--query", "SELECT unnest([2, 3, 1]) AS n") == [{"n": 1}, {"n": 2}, {"n": 3}]


def test_after_snapshot_goes_by_capture_so_a_backdated_revision_is_sent(project, org, seeded):
    org.correct(*seeded.cell, explanation="Sent before")
    project.snapshot()
    org.correct(seeded.run, seeded.calls[1], seeded.values[0], explanation="Late", at=org.now - timedelta(days=30))
    project.snapshot()
    assert explanations(project, "--after-snapshot", 1) == ["Late"]
    assert explanations(project, "--after-snapshot", 2) == []
    assert explanations(project, "--after-snapshot", 0) == ["Late", "Sent before"]
    named_row = "SELECT 1 AS row, explanation FROM audit_trail"
    assert explanations(project, "--after-snapshot", 1, "--query", named_row) == ["Late"]


def test_after_snapshot_sends_exactly_the_rows_that_differ_in_every_table(project, org, seeded):
    org.correct(*seeded.cell, by=seeded.reviewers[0])
    org.correct(seeded.run, seeded.calls[1], seeded.values[0])
    project.snapshot()
    org.delete_call(seeded.calls[1])
    org.run_call(seeded.calls[2])
    org.agents[seeded.agent]["name"] = "Renamed"
    project.snapshot("--full")
    for table in (
        *("audit_trail", "production_results", "production_results_history", "test_results", "agents"),
        *("annotation_revisions_history", "wide_call_review", "records"),
    ):
        before, now = (exported(project, "--table", table, "--at", at) for at in (1, 2))
        sent = exported(project, "--table", table, "--after-snapshot", 1)
        assert sent, table
        assert sent == [row for row in now if row not in before], table


def test_an_erasure_is_sent_once(project, org, seeded):
    org.correct(*seeded.cell)
    project.snapshot()
    project.run("erase", "--call", seeded.calls[0], "--reason", "Asked", "--yes")
    project.snapshot()
    project.snapshot()
    assert [(row["erased"], row["call_id"]) for row in exported(project, "--after-snapshot", 1)] == [(True, None)]
    assert len(exported(project, "--table", "erasures", "--after-snapshot", 1)) == 1
    assert exported(project, "--after-snapshot", 2) == []


def test_two_selections_on_one_handle_each_keep_their_own_rows(shared):
    selections = [
        archiver.Selection(query="SELECT 1 AS n"),
        archiver.Selection(query="SELECT 2 AS n"),
        archiver.Selection(query="SELECT snapshot FROM snapshots", after_snapshot=1),
        archiver.Selection(query="SELECT snapshot FROM snapshots", after_snapshot=2),
    ]
    with archiver.open_archive(shared.archive) as archive:
        relations = [archiver.Export(archive, "-", selection).rows() for selection in selections]
        assert [rows.fetchall() for rows in relations] == [[(1,)], [(2,)], [(2,)], []]
