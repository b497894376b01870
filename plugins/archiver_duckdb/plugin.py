"""One DuckDB file of real tables, which needs neither the archive nor the archiver."""

import tempfile
from pathlib import Path

lazy import duckdb
lazy import pyarrow.parquet as pq

import archiver

_HELP = """One self-contained DuckDB file, to hand to an analyst.

It holds every table, unless --table or --query names one.
"""
_STORAGE = "TYPE duckdb, STORAGE_VERSION 'v1.4.0'"
_SMALL_GROUP_ROWS, _LARGE_GROUP_ROWS = 2048, 16384
_MOST_GROUP_BYTES = 64 << 20
_QUERY_TABLE = "result"
_ORIGIN_TABLE = "export_origin"


def _row_group_size(archive: archiver.Archive) -> int:
    """DuckDB holds the whole of the group that it is compressing in memory, and a little of every earlier one."""
    by_kind = f"SELECT least(count(*), {_LARGE_GROUP_ROWS}) * avg(strlen(body)) AS bytes FROM records GROUP BY kind"
    [(largest,)] = archive.sql(f"SELECT coalesce(max(bytes), 0) FROM ({by_kind})").fetchall()
    return _LARGE_GROUP_ROWS if largest <= _MOST_GROUP_BYTES else _SMALL_GROUP_ROWS


def _copy_in_batches(archive: archiver.Archive, rows: duckdb.DuckDBPyRelation, table: str) -> None:
    """For rows so large that even the smallest row group would not fit in memory. A checkpoint ends one early."""
    rows.limit(0).create(table)
    with tempfile.TemporaryDirectory(prefix="archiver-") as scratch:
        paths: list[Path] = []
        for batch in archiver.batches(rows):  # No other query can run until the last.
            paths.append(Path(scratch, f"{len(paths)}.parquet"))
            with pq.ParquetWriter(paths[-1], batch.schema) as writer:
                writer.write_batch(batch)
        archive.execute("SET max_vacuum_tasks = 0")  # Or a checkpoint would merge the groups again.
        for path in paths:
            source = f"read_parquet({archiver.sql_literal(str(path))}, hive_partitioning = false)"
            archive.execute(f"INSERT INTO {table} FROM {source}; CHECKPOINT target")


def _copy_table(export: archiver.Export, name: str) -> int:
    archive = export.archive
    # Sorting the captured tables, which are the large ones, would take most of the time, and SQL needs no order.
    captured = export.selection.table_name and archive.table_info(name).history
    rows = export.rows(ordered=not captured)
    if archive.in_pieces:
        _copy_in_batches(archive, rows, f"target.{name}")
    else:
        rows.create(f"target.{name}")
    if export.selection.table_name:
        comments = [f"COMMENT ON TABLE target.{name} IS {archiver.sql_literal(archive.table_info(name).about)}"]
        described = (
            "SELECT column_name, comment FROM duckdb_columns() WHERE database_name = 'memory' AND table_name = ?"
        )
        for column, comment in archive.sql(f"{described} AND comment IS NOT NULL", [name]).fetchall():
            quoted = archiver.sql_identifier(column)
            comments.append(f"COMMENT ON COLUMN target.{name}.{quoted} IS {archiver.sql_literal(comment)}")
        archive.execute(f"BEGIN; {';'.join(comments)}; COMMIT")
    return int(archive.sql(f"SELECT count(*) FROM target.{name}").fetchall()[0][0])


def export_duckdb(export: archiver.Export) -> str:
    archive, selection = export.archive, export.selection
    left_out: list[str] = []
    if selection.table or selection.query:
        tables, group_rows = {selection.table_name or _QUERY_TABLE: export}, _SMALL_GROUP_ROWS
    else:
        tables, left_out = export.of_every_table()
        group_rows = _row_group_size(archive)
    origin = export.origin() | ({"left_out": ", ".join(left_out)} if left_out else {})
    with export.staged_file() as path:
        file = archiver.sql_literal(str(path))
        archive.execute(f"ATTACH {file} AS target ({_STORAGE}, ROW_GROUP_SIZE {group_rows})")
        count = sum(_copy_table(table, name) for name, table in tables.items())
        archive.execute(
            f"CREATE TABLE target.{_ORIGIN_TABLE} AS SELECT unnest(?) AS name, unnest(?) AS value",
            [list(origin), list(origin.values())],
        )
        archive.execute(f"COMMENT ON TABLE target.{_ORIGIN_TABLE} IS 'The snapshot and filters behind this file.'")
        # DETACH alone would not report a failed checkpoint, and the file is whole only after one.
        archive.execute("CHECKPOINT target; DETACH target")
    done = f"{archiver.plural(count, 'row')} in {archiver.plural(len(tables), 'table')}"
    return f"{done}. Left out, since the options cannot apply to them: {', '.join(left_out)}" if left_out else done


@archiver.hookimpl
def archiver_exporters() -> list[archiver.Exporter]:
    return [archiver.Exporter("duckdb", _HELP, export_duckdb, redacts=True)]
