import json
from collections import Counter

import duckdb
import pytest

import archiver
from tests.queries import oracle
from tests.queries.story import AWKWARD_KEYS, HUGE, set_result

COLUMNS = {
    "effective_results": "test_run_id, call_id, value_id, value_key, corrected, state, value, engine_state, "
    "engine_value",
    "correction_rates": "definition_hash, value_id, value_key, corrected_cells, eligible_cells, "
    "round(correction_rate, 9), round(rate_low, 9), round(rate_high, 9)",
    "overturns": "test_run_id, call_id, value_id, revision, previous_by, created_by, previous_state, previous_value, "
    "new_state, new_value",
    "conflicts": "call_id, value_id, value_key, test_run_id, production_state, production_value, corrected_state, "
    "corrected_value",
    "production_changes": "call_id, value_id, value_key, old_run_id, new_run_id, snapshot, old_state, old_value, "
    "new_state, new_value",
    "value_trends": "week, version_number, value_id, value_key, state, value, calls, total_calls, share",
}


def respelled(relation):
    """Rows with JSON spelled as the oracle spells it."""
    is_json = [str(kind) == "JSON" for kind in relation.types]
    return Counter(
        tuple(json.dumps(json.loads(c), sort_keys=True) if j and c else c for c, j in zip(row, is_json, strict=True))
        for row in relation.fetchall()
    )


@pytest.fixture(params=["opened", "attached"])
def client(request, story):
    """A plain DuckDB client, and what it puts before a view's name."""
    path = str(story.project.archive / "archive.duckdb")
    with duckdb.connect(path, read_only=True) if request.param == "opened" else duckdb.connect() as connection:
        if request.param == "attached":
            connection.execute("ATTACH '{}' AS other (READ_ONLY)".format(path.replace("'", "''")))
        yield connection, "other." * (request.param == "attached")


@pytest.mark.parametrize("view", COLUMNS)
def test_view_agrees_with_the_simulator_at_every_snapshot(story, view):
    for at in story.states:
        expected = Counter(getattr(oracle, view)(story, at))
        with archiver.open_archive(story.project.archive, at) as archive:
            assert respelled(archive.sql(f"SELECT {COLUMNS[view]} FROM {view}")) == expected, at
    assert len(expected) > 3


def test_plain_client_gets_the_same_answers_and_can_go_back_in_time(story, client):
    connection, prefix = client
    for at, statement in ((3, "SET VARIABLE snapshot = 3"), (5, "RESET VARIABLE snapshot")):
        connection.execute(statement)
        for view, columns in COLUMNS.items():
            found = respelled(connection.sql(f"SELECT {columns} FROM {prefix}{view}"))
            assert found == Counter(getattr(oracle, view)(story, at)), (view, at)
    connection.execute("SET VARIABLE snapshot = 1")
    found = connection.sql(f"SELECT status, booked FROM {prefix}wide_call_review WHERE call_id = '{story.finishing}'")
    assert found.fetchall() == [("running", None)]


def test_plain_client_can_read_every_view_and_its_comments(story, client):
    connection, prefix = client
    with archiver.open_archive(story.project.archive) as archive:
        tables = archive.tables()
        for name in tables:
            assert len(connection.sql(f"FROM {prefix}{name}").fetchall()) == len(archive.sql(f"FROM {name}").fetchall())
    assert dict(connection.sql("SELECT view_name, comment FROM duckdb_views() WHERE NOT internal").fetchall()) == tables
    comments = connection.sql("SELECT table_name, column_name, comment FROM duckdb_columns()").fetchall()
    for view in ["audit_trail", *COLUMNS, *(name for name in tables if name.startswith("wide_"))]:
        commented = [column for table, column, comment in comments if table == view and comment]
        assert commented == connection.sql(f"FROM {prefix}{view}").columns


def test_a_run_that_merely_finishes_is_no_change(story):
    sql = story.project.column
    assert sql(
        f"SELECT status FROM production_runs_history WHERE call_id = '{story.finishing}' ORDER BY valid_from"
    ) == [
        "running",
        "complete",
    ]
    assert sql(f"FROM production_changes WHERE call_id = '{story.finishing}'") == []


def test_huge_integers_that_differ_in_the_last_digit_differ(story):
    changes = story.project.sql(f"FROM production_changes WHERE call_id = '{story.huge_call}'")
    assert [(change["old_value"], change["new_value"]) for change in changes] == [(HUGE, HUGE + 1)]


def test_a_number_spelled_another_way_is_no_conflict(project, org, seeded):
    price = seeded.values[2]
    set_result(org.production_runs[seeded.calls[0], seeded.disposition]["results"], price, 5)
    org.correct(seeded.run, seeded.calls[0], price, value=5.0)
    project.snapshot()
    assert project.sql("FROM conflicts") == []


def wide_rows(story, disposition, names, at=5):
    """`names` gives each value's column."""
    return {
        call_id: {name: oracle.results_of(run).get(value_id, {}).get("value") for value_id, name in names.items()}
        for (call_id, owner), run in oracle.last_known(story, "production_runs", at).items()
        if owner == disposition
    }


def check_wide(story, view, disposition, names, at=5):
    rows = story.project.sql(f"FROM {view}", at)
    expected = wide_rows(story, disposition, names, at)
    assert len(rows) == len(expected) and len(rows[0]) == len(names) + 12
    assert {row["call_id"]: {name: row[name] for name in names.values()} for row in rows} == expected
    return {row["column_name"]: row["data_type"] for row in story.project.sql(view, at)}


def test_wide_view_has_a_typed_column_for_each_value(story):
    types = check_wide(story, "wide_call_review", story.main, {v: key for key, v in story.values.items()}, at=1)
    assert [types[key] for key in story.values] == ["BOOLEAN", "VARCHAR", "DOUBLE", "VARCHAR", "JSON", "JSON"]


def test_wide_view_follows_values_through_renamed_keys_reused_keys_and_changed_schemas(story):
    retired = f"summary_{story.values['summary'][:8]}"
    names = ["booked", "call_outcome", "quoted_price", retired, "summary", "callback"]
    types = check_wide(story, "wide_call_review", story.main, dict(zip(story.values.values(), names, strict=True)))
    assert (types["quoted_price"], types[retired], types["summary"]) == ("JSON", "VARCHAR", "JSON")


def test_second_agent_with_one_key_gets_its_own_view_and_huge_integers_stay_exact(story):
    names = dict(zip(story.org.value_ids(story.twin), story.values, strict=True))
    view = f"wide_call_review_{story.twin[:8]}"
    check_wide(story, view, story.twin, names)
    assert story.project.column(f"SELECT quoted_price FROM {view} WHERE call_id = '{story.huge_call}'") == [HUGE + 1]


def test_awkward_keys_are_only_names(story):
    names = {
        value_id: f"{key}_{value_id[:8]}" if key in ("call_id", "STATUS", "record_seq") else key
        for value_id, key in zip(story.org.value_ids(story.awkward), AWKWARD_KEYS.values(), strict=True)
    }
    check_wide(story, "wide_odd_s_key", story.awkward, names)


def test_value_that_breaks_its_schema_makes_its_column_json(project, org, seeded):
    set_result(org.production_runs[seeded.calls[0], seeded.disposition]["results"], seeded.values[0], "maybe")
    project.snapshot()
    assert set(project.column("SELECT booked FROM wide_call_review")) == {True, False, "maybe"}


def test_keys_without_latin_letters_or_ending_in_history_are_listed(project, org):
    agent = org.add_agent()
    *_, japanese = [org.add_disposition(agent, key=key) for key in ("sales", "sales_history", "予約")]
    project.snapshot()
    listed = {line for line in project.run("sql").stdout.splitlines() if line.startswith("wide_")}
    assert listed == {"wide_sales", "wide_sales_history", f"wide_{japanese[:8]}"}
