import csv
import json
import subprocess

import pytest

QUERY = "-- Reviewers\nSELECT last_name FROM members ORDER BY 1;\n"


def test_query_comes_from_an_argument_a_file_or_stdin(story, tmp_path):
    path = tmp_path / "my query.sql"
    path.write_text(QUERY, "utf-8-sig")
    for arguments, stdin in (([QUERY], None), ([path], None), (["-f", path], None), (["-"], QUERY), ([], QUERY)):
        assert story.project.run("sql", *arguments, stdin=stdin).stdout.split() == ["last_name", "─" * 9, "A", "B"]


def test_query_comes_through_a_real_pipe(story):
    process = story.project.spawn("sql", "--format", "csv", stdin=subprocess.PIPE)
    assert process.communicate(QUERY.encode(), timeout=60)[0] == b'last_name\n"A"\n"B"\n'


def test_stdin_that_nobody_writes_to_does_not_hang(story):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with (
        story.project.spawn("sql", **options) as table,
        story.project.spawn("sql", "--format=csv", **options) as script,
    ):
        assert (table.wait(60), script.wait(60)) == (0, 2)
        assert b"`archiver sql -` waits" in table.stderr.read()


def test_no_query_lists_tables_and_columns(story):
    text = story.project.run("sql").stdout
    assert "\nwide_call_review\n" in text and "rate_low, rate_high" in text and "test_rows_history" in text
    listed = story.project.sql("conflicts")
    assert listed[0] == {"column_name": "call_id", "data_type": "VARCHAR", "comment": "Bland's id of the call."}
    everything = json.loads(story.project.run("sql", "--format", "json").stdout)
    assert {"table_name": "conflicts", **listed[0]} in everything


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("FROM audit_trial", "Did you mean `audit_trail`?"),
        ("overturn", "Did you mean `overturns`?"),
        ("FROM wide_call_reviw", "Did you mean `wide_call_review`?"),
        ("SELECT valu_key FROM audit_trail", "Did you mean `value_key`?"),
        ("SELECT t.explanaton FROM audit_trail t", "Did you mean `explanation`?"),
        ("FROM calls JOIN test_rows USING (callid)", "Did you mean `call_id`?"),
        ("SELECT zzz FROM calls", "`archiver sql calls` lists the columns"),
        ('FROM conflicts WHERE value_key = "booked"', "single quotes"),
        ("SELECT 1 +", "syntax error"),
        ("SELECT call_id::INT FROM calls", "Could not convert"),
        ("DELETE FROM calls", "cannot change the archive"),
        ("DROP VIEW audit_trail;", "cannot change the archive"),
        ("UPDATE audit_trail SET explanation = ''", "cannot change the archive"),
        (" ", "The query is empty"),
        ("nowhere.sql", "Cannot read nowhere.sql"),
    ],
)
def test_mistake_is_explained(story, query, message):
    assert message in story.project.run("sql", query, code=2).stderr


def test_at_takes_a_number_or_a_time(story):
    [between] = story.project.column("SELECT finished_at + INTERVAL 1 MICROSECOND FROM snapshots WHERE snapshot = 2")
    for at in ("2", between):
        assert story.project.column("SELECT max(version_number) FROM disposition_versions", at) == [2]
    assert "no snapshot 6" in story.project.run("sql", "SELECT 1", "--at", 6, code=2).stderr


def test_every_format_gives_the_same_row(story):
    query = "SELECT 'Zoë, \"Z\"' AS t, 1.5 AS n, [1, NULL] AS l, '2026-01-02 03:04:05+01'::TIMESTAMPTZ AS w"

    def output(row_format):
        return story.project.run("sql", query, "--format", row_format).stdout

    row = {"t": 'Zoë, "Z"', "n": 1.5, "l": [1, None], "w": "2026-01-02T02:04:05.000000Z"}
    assert json.loads(output("json")) == [json.loads(output("jsonl"))] == [row]
    assert list(csv.DictReader(output("csv").splitlines())) == [row | {"n": "1.5", "l": "[1,null]"}]
    assert output("table").splitlines()[2] == 'Zoë, "Z"  1.5  [1, NULL]  2026-01-02 02:04:05Z'


def test_long_table_is_cut_with_a_note_and_other_formats_are_not(story):
    result = story.project.run("sql", "FROM range(1500) ORDER BY 1 DESC")
    assert result.stdout.split()[2:] == [str(number) for number in range(1499, 499, -1)]
    assert "first 1,000 rows" in result.stderr
    assert len(story.project.sql("FROM range(1500)")) == 1500


def test_explain_prints_its_plan_on_lines(story):
    plan = story.project.run("sql", "EXPLAIN FROM calls").stdout
    assert "\\n" not in plan and plan.count("\n") > 3


def test_snapshots_lists_the_newest(story):
    assert [row["snapshot"] for row in story.project.json("snapshots", "--last", 2)] == [4, 5]
    assert len(story.project.json("snapshots", "--last", 10**40)) == 5


@pytest.mark.parametrize("command", [["snapshots"], ["hold", "list"]])
def test_json_does_not_override_another_format_in_silence(story, command):
    assert "either --json or --format csv" in story.project.run(*command, "--format", "csv", "--json", code=2).stderr
