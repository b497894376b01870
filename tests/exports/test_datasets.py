"""The parquet and duckdb exporters."""

import io
import shutil
from datetime import timedelta

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import archiver
from tests.exports.conftest import contents
from tests.project import run_cli


def read_parquet(folder):
    return {table.name: pq.read_table(table, partitioning=None).to_pylist() for table in folder.iterdir()}


def read_duckdb(path):
    with duckdb.connect(path, read_only=True) as database:
        database.execute("SET TimeZone = 'UTC'")
        names = database.sql("SELECT table_name FROM duckdb_tables() WHERE table_name <> 'export_origin'").fetchall()
        return {name: database.table(name).to_arrow_table().to_pylist() for (name,) in names}


EVERY_TABLE = pytest.mark.parametrize(
    ("command", "read"), [(("parquet", "--all"), read_parquet), (("duckdb",), read_duckdb)], ids=["parquet", "duckdb"]
)


@EVERY_TABLE
def test_every_table_is_written_as_of_the_snapshot(shared, tmp_path, command, read):
    shared.run("export", *command, "--at", 1, "-o", tmp_path / "it's [out]")
    written = read(tmp_path / "it's [out]")
    with archiver.open_archive(shared.archive, at=1) as archive:
        assert written.keys() == archive.tables().keys()
        for name, rows in written.items():
            assert sorted(map(str, rows)) == sorted(map(str, archive.table(name).to_pylist())), name
    assert len(written["audit_trail"]) == 2


@EVERY_TABLE
@pytest.mark.parametrize("option", ["--agent", "--call"])
def test_a_table_that_a_filter_cannot_apply_to_is_left_out_by_name(shared, tmp_path, command, read, option):
    chosen = shared.other_agent if option == "--agent" else shared.other_calls[0]
    said = shared.run("export", *command, option, chosen, "-o", tmp_path / "out").stderr
    written = read(tmp_path / "out")
    assert [row["explanation"] for row in written["audit_trail"]] == ["Of the night desk"]
    for name in ("members",) if option == "--call" else ("records", "members"):
        assert name not in written
        assert name in said.partition("Left out")[2]
    everything = str(written)
    for other in (shared.seeded.agent, shared.seeded.calls[0], shared.seeded.run, "Zoë"):
        assert other not in everything


def test_large_tables_are_partitioned_by_month(shared, tmp_path):
    shared.run("export", "parquet", "--table", "production_results", "-o", tmp_path / "out")
    rows = pq.read_table(tmp_path / "out").to_pylist()
    assert len(rows) == 423 * 6
    assert all(row["call_created_month"] == f"{row['call_created_at']:%Y-%m}" for row in rows)
    assert len(contents(tmp_path / "out")) == len({row["call_created_month"] for row in rows}) >= 3


def test_an_empty_table_has_the_columns_and_types_of_a_full_one(shared, tmp_path):
    for name, since in (("full", "2000-01-01"), ("empty", "2999-01-01")):
        shared.run("export", "parquet", "--table", "production_results", "--since", since, "-o", tmp_path / name)
    full, empty = pq.read_table(tmp_path / "full"), pq.read_table(tmp_path / "empty")
    assert len(empty) == 0
    assert empty.schema == full.schema


def test_no_record_is_lost_when_the_clock_steps_back_a_month(project, org, seeded, tmp_path):
    for days in (0, 40, -40):
        org.add_calls(seeded.agent, 1, at=org.now + timedelta(days=days))
        project.snapshot_after(full=True, days=days)
    project.run("export", "parquet", "--table", "records", "-o", tmp_path / "out")
    written = pq.read_table(tmp_path / "out")["record_seq"].to_pylist()
    assert sorted(written) == project.column("SELECT record_seq FROM records ORDER BY 1")


def test_one_parquet_file_has_plain_types_and_names_its_origin(shared):
    query = """SELECT '[1]'::JSON AS "a.b", INTERVAL 1 DAY AS span, [1] AS list, [TIME '10:00'] AS times, now() AS at"""
    table = pq.read_table(io.BytesIO(shared.run("export", "parquet", "--query", query, "-o", "-").stdout_bytes))
    assert table.schema.types == [
        pa.string(),
        pa.string(),
        pa.list_(pa.int32()),
        pa.string(),
        pa.timestamp("us", "UTC"),
    ]
    assert table.drop_columns("at").to_pylist() == [
        {"a.b": "[1]", "span": "1 day", "list": [1], "times": '["10:00:00"]'}
    ]
    assert table.schema.metadata[b"archiver.snapshot"] == b"2"


@pytest.mark.parametrize(("output", "options"), [("out.parquet", []), ("out", ["--table", "agents"])])
def test_all_refuses_one_file_or_one_table(shared, tmp_path, output, options):
    shared.run("export", "parquet", "--all", "-o", tmp_path / output, *options, code=2)
    assert list(tmp_path.iterdir()) == []


def test_the_database_stands_alone_with_comments_in_the_format_of_duckdb_1_4(shared, tmp_path):
    shutil.copytree(shared.archive, tmp_path / "archive")
    run_cli(
        "--archive", tmp_path / "archive", "export", "duckdb", "--table", "audit_trail", "-o", tmp_path / "a.duckdb"
    )
    shutil.rmtree(tmp_path / "archive")
    assert list(contents(tmp_path)) == ["a.duckdb"]
    with duckdb.connect(tmp_path / "a.duckdb", read_only=True) as database:

        def one(query):
            [(value,)] = database.sql(query).fetchall()
            return value

        assert one("SELECT count(*) FROM audit_trail") == 3
        assert one("SELECT value FROM export_origin WHERE name = 'snapshot'") == "2"
        assert "Who changed what" in one("SELECT comment FROM duckdb_tables() WHERE table_name = 'audit_trail'")
        described = "SELECT data_type || ': ' || comment FROM duckdb_columns() WHERE column_name = 'new_value'"
        assert one(described) == "JSON: The value after this revision."
        assert one("SELECT tags['storage_version'] FROM duckdb_databases() WHERE database_name = 'a'") == "v1.4.0+"


def test_a_query_becomes_one_table_in_its_own_order(shared, tmp_path):
    shared.run("export", "duckdb", "--query", "FROM range(3) AS t(n) ORDER BY n DESC", "-o", tmp_path / "out")
    assert read_duckdb(tmp_path / "out") == {"result": [{"n": 2}, {"n": 1}, {"n": 0}]}


@pytest.mark.parametrize("options", [["--all"], ["--table", "production_results"]])
def test_an_earlier_export_in_the_folder_is_replaced_whole(shared, tmp_path, options):
    shared.run("export", "parquet", *options, "-o", tmp_path / "nightly")
    (tmp_path / "nightly" / ".DS_Store").touch()
    for folder in ("nightly", "fresh"):
        shared.run("export", "parquet", *options, "--agent", shared.other_agent, "-o", tmp_path / folder)
    assert contents(tmp_path / "nightly") == contents(tmp_path / "fresh")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fresh", "nightly"]


@pytest.mark.parametrize("addition", ["notes", "their table", "another export"])
def test_a_folder_with_anything_but_one_earlier_export_is_left_alone(shared, tmp_path, addition):
    shared.run("export", "parquet", "-o", tmp_path / "audit_trail")
    if addition == "notes":
        (tmp_path / "audit_trail" / "notes.txt").write_text("Mine")
    elif addition == "their table":
        pq.write_table(pa.table({"mine": [1]}), tmp_path / "audit_trail" / "part-1.parquet")
    else:
        shared.run("export", "parquet", "--table", "agents", "--at", 1, "-o", tmp_path / "agents")
    before = contents(tmp_path)
    for options in ([], ["--all"]):
        assert "exists already" in shared.run("export", "parquet", *options, "-o", tmp_path, code=2).stderr
    assert contents(tmp_path) == before
