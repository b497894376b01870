import os
import shutil
import subprocess
import sys
from datetime import timedelta
from random import Random

import deltalake
import polars
import pyarrow as pa
import pytest

from archiver_delta import data_files, update
from tests.exports.conftest import contents
from tests.exports.delta_story import STEPS, export_delta, holding, in_polars, in_sql, kill_export, live_a_life
from tests.project import ROOT

RESULTS = ("--table", "production_results")
SCHEDULED = '[[export]]\nexporter = "delta"\noutput = "table"\ntable = "production_results"\n'


def files_of(folder):
    return contents(folder).items()


def active_files(folder):
    return set(deltalake.DeltaTable(folder).file_uris())


def test_tables_equal_sql_through_backfills_deletions_erasures_and_kills(project, seeded, tmp_path, soak):
    tables = ["production_results", "audit_trail", "production_results_history"] + ["wide_call_review"] * soak
    steps = Random(1).sample(STEPS * 2, 10) if soak else (STEPS[3], STEPS[0], STEPS[4])
    live_a_life(project, seeded, {table: tmp_path / table for table in tables}, files_of, 1, steps)


def test_an_update_reads_and_rewrites_only_the_files_that_a_change_touches(project, org, seeded, tmp_path):
    project.snapshot()
    export_delta(project, tmp_path / "table", *RESULTS)
    [first] = (tmp_path / "table").glob("*.parquet")
    sound = first.read_bytes()
    first.write_bytes(b"Reading this would fail")
    [call] = org.add_calls(seeded.agent, 1)
    project.snapshot()
    assert "126 rows, 6 added and 0 removed" in export_delta(project, tmp_path / "table", *RESULTS)
    org.run_call(call)
    project.snapshot("--full")
    assert "126 rows, 6 added and 6 removed" in export_delta(project, tmp_path / "table", *RESULTS)
    before = contents(tmp_path / "table")
    assert "unchanged" in export_delta(project, tmp_path / "table", *RESULTS)
    assert contents(tmp_path / "table") == before
    first.write_bytes(sound)
    assert in_polars(tmp_path / "table") == in_sql(project, "production_results")


def test_a_call_that_is_listed_after_its_run_was_sent_gets_its_time(project, org, seeded, tmp_path):
    call = org.add_call(seeded.agent, at=org.now - timedelta(days=3), listed=False)
    project.run("snapshot", "--call-ids", "-", stdin=call)
    export_delta(project, tmp_path / "table", *RESULTS)
    assert project.column(f"SELECT created_at FROM calls WHERE call_id = '{call}'") == [None]
    org.list_calls([call])
    project.snapshot("--full")
    assert "6 added and 6 removed" in export_delta(project, tmp_path / "table", *RESULTS)
    assert in_polars(tmp_path / "table") == in_sql(project, "production_results")


def test_small_files_are_merged_and_deleted_once_past_the_tables_retention(project, org, seeded, monkeypatch):
    monkeypatch.setattr(update, "_MOST_SMALL_FILES", 3)
    project.configure(SCHEDULED)
    table, counts = project.directory / "table", []
    for _ in range(4):
        org.add_calls(seeded.agent, 1)
        project.snapshot()
        counts.append(len(active_files(table)))
    assert counts == [1, 2, 3, 2]
    assert len(list(table.glob("*.parquet"))) == 5  # A reader may still have the replaced ones open.
    deltalake.DeltaTable(table).alter.set_table_properties({"delta.deletedFileRetentionDuration": "interval 0 seconds"})
    org.add_calls(seeded.agent, 1)
    project.snapshot()
    assert len(list(table.glob("*.parquet"))) == len(active_files(table)) == 3
    assert in_polars(table) == in_sql(project, "production_results")


def test_many_rows_are_split_among_files(shared, tmp_path, monkeypatch):
    monkeypatch.setattr(data_files, "FULL_BYTES", 1000)
    export_delta(shared, tmp_path / "table", "--query", "SELECT range AS n, repeat(md5(n::TEXT), 150) FROM range(4000)")
    assert len(active_files(tmp_path / "table")) > 1
    assert sorted(polars.read_delta(tmp_path / "table")["n"]) == list(range(4000))


def test_the_table_follows_other_options_and_an_earlier_snapshot(shared, tmp_path):
    table = tmp_path / "it's [a] table"
    export_delta(shared, table, *RESULTS)
    export_delta(shared, table, *RESULTS, "--agent", "Night desk")
    assert in_polars(table) == in_sql(shared, "production_results", f"agent_id = '{shared.other_agent}'")
    export_delta(shared, table)
    export_delta(shared, table, "--at", 1)
    assert in_polars(table) == in_sql(shared, "audit_trail", "snapshot = 1")
    assert holding(files_of(table), "Zoë")
    export_delta(shared, table, "--redact", "text")
    assert holding(files_of(table), "Zoë") == []


def test_a_query_may_have_rows_that_are_alike_and_types_that_delta_lacks(shared, tmp_path):
    columns = """1::UBIGINT AS "a b", sum(2) AS sum, TIMESTAMP '2026-01-02' AS at, [1] AS list"""
    for count in (3, 1, 0, 2):
        export_delta(shared, tmp_path / "table", "--query", f"SELECT {columns} FROM range({count}) GROUP BY range")
        table = deltalake.DeltaTable(tmp_path / "table")
        assert (
            polars.read_delta(table).select("a_b", "sum", "list").to_dicts()
            == [{"a_b": 1, "sum": 2, "list": "[1]"}] * count
        )
    assert table.protocol().min_reader_version == 1


@pytest.mark.parametrize("mishap", ["rows deleted", "optimized", "file lost", "backup"])
def test_the_table_is_put_right_after_a_mishap(project, org, seeded, tmp_path, mishap):
    table = tmp_path / "table"
    project.snapshot()
    export_delta(project, table, *RESULTS)
    shutil.copytree(project.archive, tmp_path / "backup")
    [call] = org.add_calls(seeded.agent, 1)
    project.snapshot()
    export_delta(project, table, *RESULTS)
    if mishap == "rows deleted":
        deltalake.DeltaTable(table).delete("value_key = 'booked'")
    elif mishap == "optimized":
        deltalake.DeltaTable(table).optimize.compact()
    elif mishap == "file lost":
        min(table.glob("*.parquet")).unlink()
    else:
        shutil.rmtree(project.archive)
        (tmp_path / "backup").rename(project.archive)
        org.run_call(call)
        project.snapshot()
    export_delta(project, table, *RESULTS)
    assert in_polars(table) == in_sql(project, "production_results")


def test_a_killed_first_run_leaves_no_table_and_the_next_clears_up(shared, tmp_path):
    kill_export(shared, "before the commit", tmp_path / "table")
    assert not deltalake.DeltaTable.is_deltatable(str(tmp_path / "table"))
    export_delta(shared, tmp_path / "table")
    assert in_polars(tmp_path / "table") == in_sql(shared, "audit_trail")
    assert len(list((tmp_path / "table").glob("*.parquet"))) == 1


def test_of_two_runs_at_once_the_later_commit_fails_and_no_row_is_doubled(project, org, seeded, tmp_path, monkeypatch):
    project.snapshot()
    export_delta(project, tmp_path / "table", *RESULTS)
    org.add_calls(seeded.agent, 1)
    project.snapshot()

    def be_overtaken(*arguments, commit=update.Table.commit):
        assert project.spawn("export", "delta", *RESULTS, "-o", tmp_path / "table").communicate()[1].startswith(b"Exp")
        commit(*arguments)

    monkeypatch.setattr(update.Table, "commit", be_overtaken)
    assert "another run" in export_delta(project, tmp_path / "table", *RESULTS, code=1)
    assert in_polars(tmp_path / "table") == in_sql(project, "production_results")


def test_a_table_of_one_call_is_emptied_when_that_call_is_erased(project, seeded, tmp_path):
    project.snapshot()
    export_delta(project, tmp_path / "table", *RESULTS, "--call", seeded.calls[0])
    project.run("erase", "--call", seeded.calls[0], "--reason", "Asked", "--yes")
    export_delta(project, tmp_path / "table", *RESULTS, "--call", seeded.calls[0])
    assert in_polars(tmp_path / "table") == holding(files_of(tmp_path / "table"), seeded.calls[0]) == []


def test_what_is_not_this_archives_table_is_left_alone(shared, project, tmp_path):
    deltalake.write_deltalake(tmp_path / "theirs", pa.table({"n": [1]}))
    project.snapshot()
    export_delta(project, tmp_path / "another archive's")
    shared.run("export", "parquet", "-o", tmp_path / "parquet")
    before = contents(tmp_path)
    for name in ("theirs", "another archive's", "parquet", "parquet/part-0.parquet", "project/archive/new"):
        export_delta(shared, tmp_path / name, code=2)
    for options in (["-"], ["gs://bucket/table"], [tmp_path / "new", "--after-snapshot", 1]):
        export_delta(shared, *options, code=2)
    assert contents(tmp_path) == before


def test_without_deltalake_it_says_what_to_install_and_other_exports_never_load_it(shared, tmp_path):
    program = "import sys; sys.modules['deltalake'] = None; from archiver.cli.main import main; main(sys.argv[1:])"

    def export(name):
        command = [sys.executable, "-c", program, "export", name, "-o", tmp_path / name]
        return subprocess.run(command, cwd=ROOT, env=os.environ | shared.env, capture_output=True, text=True)

    refused = export("delta")
    assert refused.returncode == 2 and "pip install '.[delta]'" in refused.stderr
    assert export("csv").returncode == 0
    assert [path.name for path in tmp_path.iterdir()] == ["csv"]


def test_erase_brings_a_scheduled_table_level_at_once(project, seeded):
    project.configure(SCHEDULED)
    project.snapshot()
    assert holding(files_of(project.directory / "table"), seeded.calls[0])
    project.run("erase", "--call", seeded.calls[0], "--reason", "Asked", "--yes")
    assert holding(files_of(project.directory / "table"), seeded.calls[0]) == []
