"""What moves a correction rate, and what must not."""

import archiver
from tests.queries.story import HUGE, set_result


def rates(project, value_id):
    columns = "version_number, test_run_count, unreviewed_run_count, corrected_cells, eligible_cells, correction_rate"
    rows = project.sql(f"SELECT {columns} FROM correction_rates WHERE value_id = '{value_id}' ORDER BY first_run_at, 1")
    return [tuple(row.values()) for row in rows]


def engines_answer(org, run, call):
    return next(row for row in org.rows[run] if row["callId"] == call)["results"][0]["value"]


def test_unreviewed_runs_and_corrections_that_agree_with_the_engine_do_not_move_the_rate(project, org, seeded):
    booked, (_, repeated, put_back) = seeded.values[0], seeded.calls[:3]
    org.correct(*seeded.cell)
    org.add_test_run(seeded.disposition, seeded.calls[10:])
    org.correct(seeded.run, put_back, booked)
    for call in (repeated, put_back):
        org.correct(seeded.run, call, booked, value=engines_answer(org, seeded.run, call))
    project.snapshot()
    assert rates(project, booked) == [(1, 1, 1, 1, 10, 0.1)]


def test_a_version_that_nobody_reviewed_has_no_rate(project, org, seeded):
    org.correct(*seeded.cell)
    org.publish(seeded.disposition, add=1)
    org.add_test_run(seeded.disposition, seeded.calls[:10])
    project.snapshot()
    assert rates(project, seeded.values[0]) == [(1, 1, 0, 1, 10, 0.1), (2, 0, 1, 0, 0, None)]
    assert set(
        project.column("SELECT coalesce(rate_low, rate_high) FROM correction_rates WHERE version_number = 2")
    ) == {None}


def test_a_draft_gets_its_version_number_once_that_definition_is_published(project, org, seeded):
    published = org.publish(seeded.disposition, add=1)
    draft = org.add_test_run(seeded.disposition, seeded.calls[:4])
    org.test_runs[draft].update(target="draft", dispositionVersionId=None)
    version = org.versions[seeded.disposition].pop()
    project.snapshot()
    assert [row[0] for row in rates(project, seeded.values[0])] == [1, None]
    org.versions[seeded.disposition].append(version)
    project.snapshot("--full")
    assert project.column(f"SELECT version_id FROM test_run_versions WHERE test_run_id = '{draft}'") == [published]
    assert [row[0] for row in rates(project, seeded.values[0])] == [1, 2]


def test_values_have_a_plain_text_twin(project, org, seeded):
    texts = {"billing": "billing", 'a "b"\n': 'a "b"\n', True: "true", HUGE: str(HUGE), 2.5: "2.5", None: None}
    for call, value in zip(seeded.calls, texts, strict=False):
        set_result(org.production_runs[call, seeded.disposition]["results"], seeded.values[3], value)
    project.snapshot()
    with archiver.open_archive(project.archive) as archive:
        rows = archive.table("production_results").to_pylist()
    found = {row["call_id"]: row["value_text"] for row in rows if row["value_id"] == seeded.values[3]}
    assert [found[call] for call in seeded.calls[: len(texts)]] == list(texts.values())


def test_every_text_column_is_the_text_of_its_json_column(story):
    with archiver.open_archive(story.project.archive) as archive:
        twins = archive.sql("SELECT table_name, column_name FROM duckdb_columns() WHERE column_name LIKE '%value_text'")
        for table, column in (found := twins.fetchall()):
            pairs = archive.sql(f"SELECT {column}, {column.removesuffix('_text')} ->> '$' FROM {table}").fetchall()
            assert any(text for text, _ in pairs) and all(text == expected for text, expected in pairs), table
    assert len(found) == 13
