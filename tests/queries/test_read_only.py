"""No statement in `sql` or `--query` writes a file."""

import duckdb
import pytest

import archiver
from tests.exports.conftest import contents

COPY = "COPY (SELECT 1) TO 'made.csv'"
HIDDEN = f"WITH c AS ({COPY}) SELECT 1"
SERIALIZED = f"json_execute_serialized_sql(json_serialize_sql($${HIDDEN}$$))"
WRITING = [
    "COPY audit_trail TO '.' (FORMAT parquet, PARTITION_BY (agent_id), OVERWRITE)",
    "copy calls to 'keys/signing_key'",
    f"SELECT 'é予約'; /* hm */ {COPY}; SELECT 1",
    HIDDEN,
    HIDDEN.replace(" ", "\N{NO-BREAK SPACE}"),
    f"EXPLAIN ANALYZE {COPY}",
    f"EXPLAIN /* é */ (FORMAT json, ANALYZE) {COPY}",
    f"PREPARE p AS {COPY}; EXECUTE p",
    "EXPORT DATABASE 'archive'",
    "IMPORT DATABASE 'made'",
    "PRAGMA import_database('made')",
    "ATTACH 'made.duckdb'; SELECT 1",
    "ATTACH 'made.duckdb' (READ_ONLY false); SELECT 1",
    "ATTACH 'archive/archive.duckdb' AS a; CREATE TABLE a.t AS SELECT 1; SELECT 1",
    "INSTALL 'made.duckdb_extension'",
    "UPDATE EXTENSIONS",
    f"FROM {SERIALIZED}",
    f"FROM \"query\" /**/ ('FROM json_execute' || $q${SERIALIZED.removeprefix('json_execute')}$q$)",
]
WRITING_SETTINGS = [
    "SET log_query_path = 'keys/signing_key'; SELECT 1",
    "PRAGMA enable_profiling = 'json'; PRAGMA profiling_output = 'made.json'; SELECT 1",
    "SET profile_output = 'made.json'; SELECT 1",
    "SET temp_directory = 'archive/log'; SELECT 1",
    "FROM enable_logging(storage = 'file', storage_path = 'made')",
    "FROM enable_profiling(format = 'json', save_location = 'made.json')",
    "CREATE PERSISTENT SECRET (TYPE http, BEARER_TOKEN 'x')",
    "RESET lock_configuration; SELECT 1",
]


@pytest.fixture
def inside(corrected, monkeypatch):
    monkeypatch.chdir(corrected.directory)
    monkeypatch.setenv("HOME", str(corrected.directory))
    return corrected


def test_no_statement_writes_a_file(inside):
    before = contents(inside.directory)
    for query in WRITING + WRITING_SETTINGS:
        said = inside.run("sql", query, code=2).stderr
        assert query not in WRITING or "`archiver export" in said, query
        inside.run("export", "csv", "-o", "-", "--query", query, code=2)
        with archiver.open_archive("archive") as archive, pytest.raises((archiver.UsageError, duckdb.Error)):
            archive.sql(query).fetchall()
        assert contents(inside.directory) == before, query


@pytest.mark.parametrize(
    "query",
    [
        "SELECT n FROM 'mine.csv'",
        "ATTACH 'mine.duckdb' AS m (READ_ONLY); FROM m.t",
        "CREATE TABLE t (n INT); COPY t FROM 'mine.csv'; FROM t",
        "CREATE MACRO twice(n) AS 2 * n; SELECT twice(3) + 1",
        "SET VARIABLE snapshot = 1; SET TimeZone = 'Asia/Tokyo'; SELECT 6 + count(*) FROM snapshots",
        "SET memory_limit = '1GB'; SELECT 7",
        "PREPARE p AS SELECT 7; EXECUTE p",
        "SELECT 7 AS copy WHERE 'copy it to me' <> 'é' -- copy to",
    ],
)
def test_a_query_still_reads_other_files_and_keeps_things_in_memory(story, tmp_path, monkeypatch, query):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.csv").write_text("n\n7\n")
    with duckdb.connect("mine.duckdb") as mine:
        mine.execute("CREATE TABLE t AS SELECT 7")
    assert story.project.column(query) == [7]
