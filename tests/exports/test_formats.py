import codecs
import csv
import io
import json
import os
import pty

import pytest

from tests.exports.conftest import exported

FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\tx", "\rx"]
VALUES = [True, 1, "1", {"a": [147573952589676412927]}, 147573952589676412927, -1.5, "", None, "plain"]


def csv_rows(project, *options):
    text = project.run("export", "csv", "-o", "-", *options).stdout_bytes.decode()
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_text_that_looks_like_a_formula_stays_text_in_csv_and_unchanged_in_jsonl(project, org, seeded):
    for text in FORMULAS:
        org.correct(*seeded.cell, value=text, explanation=text)
    project.snapshot()
    for column in ("explanation", "new_value"):
        assert [row[column] for row in csv_rows(project)] == ["'" + text for text in FORMULAS]
        assert [row[column] for row in exported(project)] == FORMULAS
    query = 'SELECT -1.5 AS "=name", -2 AS whole, -0.25::DOUBLE AS float'
    assert csv_rows(project, "--query", query) == [{"'=name": "-1.5", "whole": "-2", "float": "-0.25"}]


def test_values_keep_their_types_and_digits(project, org, seeded):
    for value in VALUES:
        org.correct(*seeded.cell, value=value)
    org.correct(*seeded.cell, state="no_value")
    project.snapshot()
    rows = exported(project)
    assert json.dumps([row["new_value"] for row in rows]) == json.dumps([*VALUES, None])
    assert [row["new_state"] for row in rows] == ["produced"] * len(VALUES) + ["no_value"]
    assert [row["new_value"] for row in csv_rows(project)] == [
        *("true", "1", '"1"', '{"a":[147573952589676412927]}', "147573952589676412927"),
        *("-1.5", '""', "null", "plain", ""),
    ]


def test_quotes_line_breaks_and_nul_survive(project, org, seeded):
    text = 'a, "b"\r\nc\0d\u2028e'
    org.correct(*seeded.cell, explanation=text)
    project.snapshot()
    assert [row["explanation"] for row in csv_rows(project) + exported(project)] == [text, text]


def test_a_csv_file_starts_with_a_bom_and_a_pipe_does_not(shared, tmp_path):
    path = tmp_path / "trail.csv"
    shared.run("export", "csv", "-o", path)
    piped = shared.run("export", "csv", "-o", "-").stdout_bytes
    assert "Zoë 予約".encode() in piped
    assert path.read_bytes() == codecs.BOM_UTF8 + piped
    shared.run("export", "csv", "-o", path, "--no-bom")
    assert path.read_bytes() == piped


def test_an_empty_table_has_its_header(shared):
    assert shared.run("export", "csv", "-o", "-", "--table", "backfills").stdout.startswith("backfill_id,")


def test_rows_stay_whole_and_in_order_across_batches(shared):
    query = ("--query", "SELECT range AS n, repeat('x', 5000) AS text FROM range(4000) ORDER BY n DESC")
    for rows in (csv_rows(shared, *query), exported(shared, *query)):
        assert [(int(row["n"]), len(row["text"])) for row in rows] == [(n, 5000) for n in reversed(range(4000))]


def test_escape_codes_do_not_reach_a_terminal(shared):
    screen, terminal = pty.openpty()
    process = shared.spawn("export", "csv", "-o", "-", "--query", "SELECT chr(27) || '[2Jhello' AS t", stdout=terminal)
    assert process.communicate()[1] == b""
    shown = os.read(screen, 1000)
    os.close(screen)
    os.close(terminal)
    assert b"hello" in shown
    assert b"\x1b" not in shown


@pytest.mark.parametrize("separator", [";", "\t", ","])
def test_no_cell_is_a_formula_whatever_the_separator(project, org, seeded, separator):
    texts = ["see;=1+1;here", "a\t@SUM(A1)\tb", "a\n+1+1;b", 'a;"=1+1";b', "a; -1+1;;=2", "a,=1+1,b"]
    for text in texts:
        org.correct(*seeded.cell, value=[text, {text: text}], explanation=text)
        org.correct(*seeded.cell, value=text)
    project.snapshot()
    query = 'SELECT revision, explanation, new_value, [explanation] AS "x;=1+1;y" FROM audit_trail'
    written = project.run("export", "csv", "-o", "-", "--query", query).stdout
    cells = [cell for row in csv.reader(io.StringIO(written, newline=""), delimiter=separator) for cell in row]
    assert [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@"))] == []
    assert csv_rows(project)[0]["explanation"] == "see;'=1+1;here"


@pytest.mark.parametrize(
    ("values", "expected"), [("1, NULL, NULL, 2", ["1", "", "", "2"]), ("NULL, E'a\\n\\nb', NULL", ["", "a\n\nb", ""])]
)
def test_every_row_of_one_column_with_nulls_is_read_back(shared, values, expected):
    query = f"SELECT a FROM unnest([{values}]) WITH ORDINALITY AS t(a, n) ORDER BY n"
    assert [row["a"] for row in csv_rows(shared, "--query", query)] == expected
