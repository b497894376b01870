"""A reader who loads each increment as docs/exports.md says ends with what the archive has."""

import json
from datetime import timedelta

import pytest

from tests.exports.conftest import contents, exported
from tests.exports.delta_story import export_delta, holding, in_polars, in_sql
from tests.exports.test_scheduled import INCREMENTS
from tests.project import seed_organization

RESULT_KEY = ("call_id", "disposition_id", "value_id")
KEYS = {
    "production_results": RESULT_KEY,
    "production_results_history": ("record_seq", "value_id"),
    "wide_call_review": ("call_id",),
    "effective_results": ("test_run_id", "call_id", "value_id"),
    "calls": ("call_id",),
    "records": ("record_seq",),
}


def erase(project, call):
    project.run("erase", "--call", call, "--reason", "Asked", "--yes")


def is_deletion(row):
    return [name for name, cell in row.items() if cell is not None] == ["record_seq"]


def load(table, increment, key):
    deleted = {row["record_seq"] for row in increment if is_deletion(row)}
    kept = {identity: row for identity, row in table.items() if row["record_seq"] not in deleted}
    return kept | {tuple(row[name] for name in key): row for row in increment if not is_deletion(row)}


def increment(project, snapshot):
    return [json.loads(line) for line in (project.directory / f"out/trail-{snapshot}.jsonl").read_text().splitlines()]


def test_a_feed_is_told_once_what_an_erasure_destroyed_and_no_call_is_named(project, org, seeded):
    doomed = seeded.calls[0]
    org.correct(*seeded.cell)
    project.snapshot()
    org.run_call(doomed)
    project.snapshot("--full")
    loaded = {table: load({}, exported(project, "--table", table), key) for table, key in KEYS.items()}
    erase(project, doomed)
    org.add_calls(seeded.agent, 1)
    project.snapshot()
    project.snapshot()
    for table, key in KEYS.items():
        sent = exported(project, "--table", table, "--after-snapshot", 2)
        assert doomed in str(loaded[table]) and doomed not in str(sent), table
        assert load(loaded[table], sent, key) == load({}, exported(project, "--table", table), key), table
    assert exported(project, "--table", "production_results", "--after-snapshot", 3) == []


@pytest.mark.parametrize("exporter", ["csv", "parquet", "duckdb"])
def test_deletions_get_through_every_format_filter_and_redaction(project, seeded, tmp_path, exporter):
    project.snapshot()
    erase(project, seeded.calls[0])
    project.snapshot()
    options = ("--table", "production_results", "--after-snapshot", 1, "--agent", seeded.agent, "--redact", "text")
    said = project.run("export", exporter, *options, "--since", "2020-01-01", "-o", tmp_path / "out").stderr
    assert ": 3 rows" in said  # The call, its production run and its test row.


def test_a_query_is_told_by_its_record_seq_or_else_the_user_is(project, seeded):
    project.snapshot()
    [destroyed] = project.column(f"SELECT record_seq FROM calls WHERE call_id = '{seeded.calls[0]}'")
    erase(project, seeded.calls[0])
    project.snapshot()
    after = ("--after-snapshot", 1, "--query")
    sent = exported(project, *after, "SELECT call_id, record_seq FROM calls ORDER BY created_at")
    assert {"call_id": None, "record_seq": destroyed} in sent
    said = project.run("export", "jsonl", "-o", "-", *after, "SELECT call_id FROM calls").stderr
    assert "no record_seq column" in said


def test_totals_that_an_erasure_changed_are_sent_again(project, org, seeded):
    org.correct(*seeded.cell)
    project.snapshot()
    erase(project, seeded.calls[1])
    project.snapshot()
    sent = exported(project, "--table", "correction_rates", "--after-snapshot", 1)
    assert {row["eligible_cells"] for row in sent} == {9}


@pytest.mark.parametrize("order", ["", "ORDER BY revision"])
def test_corrections_a_b_a_all_reach_an_incremental_query(project, org, seeded, order):
    project.configure(f'{INCREMENTS}query = "SELECT call_id, new_value FROM audit_trail {order}"')
    for value in "ABA":
        org.correct(*seeded.cell, value=value)
        project.snapshot()
    assert [[row["new_value"] for row in increment(project, number)] for number in (1, 2, 3)] == [["A"], ["B"], ["A"]]


def test_a_scheduled_feed_follows_its_list_of_calls_and_outlives_them(project, seeded):
    project.configure(f'{INCREMENTS}table = "calls"\ncall_ids = "ids.txt"')
    for count in (1, 2):
        (project.directory / "ids.txt").write_text("\n".join(seeded.calls[:count]))
        project.snapshot()
        assert {row["call_id"] for row in increment(project, count)} == set(seeded.calls[:count])
    erase(project, seeded.calls[0])
    project.snapshot()
    assert increment(project, 3) and all(map(is_deletion, increment(project, 3)))


def test_a_scheduled_export_takes_a_sample_and_a_redaction(project, seeded):
    project.configure(f'{INCREMENTS}table = "test_results"\nsample = 9\nseed = "x"\nredact = ["text"]')
    project.snapshot()
    by_hand = exported(project, "--table", "test_results", "--sample", 9, "--seed", "x", "--redact", "text")
    assert increment(project, 1) == by_hand and len(by_hand) == 9


def test_an_expiry_and_an_erased_reviewer_reach_feeds_and_delta_tables(project, org, tmp_path):
    org.advance(timedelta(days=-100))
    seeded = seed_organization(org)
    leaver = org.add_member("Zebedee", "Quillfeather")
    org.correct(*seeded.cell, explanation="Old words")
    org.advance(timedelta(days=100))
    young = org.add_calls(seeded.agent, 2)
    org.correct(org.add_test_run(seeded.disposition, young), young[0], seeded.values[0], by=leaver)
    project.configure('[retention]\nkeep = "30d"')
    project.snapshot()
    keys = KEYS | {"audit_trail": ("test_run_id", "call_id", "value_id", "revision"), "members": ("user_id",)}
    keys |= {"holds": ("name",)}
    followed = ("production_results", "audit_trail", "members", "records")
    loaded = {table: load({}, exported(project, "--table", table), key) for table, key in keys.items()}
    project.run("hold", "add", "Case", "--reason", "Litigation", "--call", seeded.calls[1])
    for table in followed * 2:
        export_delta(project, tmp_path / table, "--table", table)
    assert in_polars(tmp_path / "records") == in_sql(project, "records")
    project.run("expire", "--yes")
    project.run("erase", "--member", leaver, "--reason", "Left", "--yes")
    project.snapshot()
    gone = (seeded.calls[15], "Old words", "Quillfeather")  # A test run goes on listing the ids of its own calls.
    assert all(text in str(loaded) for text in gone)
    for table, key in keys.items():
        now = load(loaded[table], exported(project, "--table", table, "--after-snapshot", 1), key)
        assert now == load({}, exported(project, "--table", table), key), table
        assert not any(text in str(now) for text in gone), table
    for table in followed:
        export_delta(project, tmp_path / table, "--table", table)
        assert in_polars(tmp_path / table) == in_sql(project, table), table
        assert not any(holding(contents(tmp_path / table).items(), text) for text in gone), table
