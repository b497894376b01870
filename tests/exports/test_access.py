"""--call-ids, and the one export that answers a person's request to see what is held."""

import json

import pytest

from tests.exports.conftest import exported
from tests.exports.test_datasets import EVERY_TABLE

NEVER_CAPTURED = "00000000-0000-4000-a000-000000000000"


@EVERY_TABLE
def test_one_export_has_everything_about_the_calls_and_nothing_of_others(shared, tmp_path, command, read):
    calls = [shared.seeded.calls[0], shared.other_calls[0]]
    (tmp_path / "ids.csv").write_text("\ufeffNote;Call ID\r\n" + "".join(f"x;{c.upper()}\r\n" for c in calls))
    said = shared.run("export", *command, "--call-ids", tmp_path / "ids.csv", "-o", tmp_path / "out").stderr
    written = read(tmp_path / "out")
    theirs = shared.column(f"SELECT record_seq FROM records WHERE subject IN {tuple(calls)} ORDER BY 1")
    assert [row["record_seq"] for row in written["records"]] == theirs
    assert {row["kind"] for row in written["records"]} == {"call", "production_run", "test_row", "annotation"}
    with_calls = shared.column("SELECT table_name FROM duckdb_columns() WHERE column_name = 'call_id'")
    assert written.keys() == {*with_calls, "records"}
    assert not any(other in str(written) for other in shared.seeded.calls[1:])
    assert "holds nothing" not in said


def test_calls_of_a_list_that_the_archive_lacks_are_named_and_the_rest_exported(shared):
    result = shared.run(
        "export", "jsonl", "-o", "-", "--call-ids", "-", stdin=f"{shared.other_calls[0]}\n{NEVER_CAPTURED}"
    )
    assert json.loads(result.stdout)["call_id"] == shared.other_calls[0]
    assert f"holds nothing of 1 call asked for: {NEVER_CAPTURED}" in result.stderr


@pytest.mark.parametrize(
    ("content", "said"), [("", "is empty"), ("call_id\n", "is empty"), (NEVER_CAPTURED, "holds nothing of call")]
)
def test_a_list_with_no_call_of_the_archive_exports_nothing(shared, content, said):
    refused = shared.run("export", "jsonl", "-o", "-", "--call-ids", "-", stdin=content, code=2)
    assert said in refused.stderr
    assert refused.stdout == ""


def test_a_calls_unreadable_record_is_among_its_records(project, org, seeded):
    for call in seeded.calls[:2]:
        org.production_runs[call, seeded.disposition] |= {"dispositionId": None, "note": seeded.calls[0]}
    project.snapshot(code=None)
    rows = exported(project, "--table", "records", "--call", seeded.calls[0])
    assert [json.loads(row["body"])["callId"] for row in rows if row["kind"] == "unreadable"] == seeded.calls[:1]
