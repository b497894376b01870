"""Rows as Parquet files. Arrow writes them, since DuckDB's row groups depend on how its threads ran."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import IO, Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

import archiver

# By name and not by size, so that a table keeps its layout as it grows.
_PARTITIONED = ("production_runs", "production_results", "calls", "records", "wide_")
_NO_MONTH = "unknown"
_PLAIN_TYPES = (
    *("boolean", "tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger", "ubigint", "hugeint"),
    *("float", "double", "decimal", "varchar", "blob", "date", "timestamp", "timestamp with time zone"),
)


def write_file(export: archiver.Export, stream: IO[bytes]) -> int:
    rows = export.rows()
    plain = rows.project(_plain_columns(rows))
    return _write(archiver.batches(plain), _schema(export, plain), stream)


def write_folder(export: archiver.Export, folder: Path) -> int:
    table = export.selection.table_name
    if not table or not table.startswith(_PARTITIONED):
        with _new_file(folder) as stream:
            return write_file(export, stream)
    info = export.archive.table_info(table)
    time = f"make_timestamp(epoch_us({info.time}))"
    month_number = f"coalesce(year({time}) * 100 + month({time}), 0)"
    # Records come in the order of capture. If the clock stepped back, a month comes again and gets a second file.
    rows = export.rows(ordered=False) if table == "records" else export.rows(first_by=month_number)
    key = f"{info.time.removesuffix('_at')}_month"
    while key in map(str.lower, rows.columns):
        key += "_"
    plain = _plain_columns(rows)
    schema = _schema(export, rows.project(plain))
    parts = _split_by_last_column(rows.project(f"{plain}, {month_number}"))
    count = 0
    for month, group in groupby(parts, key=lambda part: part[0]):
        name = f"{month // 100:04}-{month % 100:02}" if month else _NO_MONTH
        with _new_file(folder / f"{key}={name}") as stream:
            count += _write((batch for _, batch in group), schema, stream)
    if not count:  # Readers take the columns from a file.
        with _new_file(folder / f"{key}={_NO_MONTH}") as stream:
            _write([], schema, stream)
    return count


def _new_file(folder: Path) -> IO[bytes]:
    folder.mkdir(parents=True, exist_ok=True)
    return (folder / f"part-{len(list(folder.iterdir()))}.parquet").open("xb")


def _is_plain(column_type: Any) -> bool:
    if column_type.id in ("list", "struct"):
        return all(_is_plain(child) for _, child in column_type.children)
    return column_type.id in _PLAIN_TYPES and str(column_type) != "JSON"


def _plain_columns(rows: duckdb.DuckDBPyRelation) -> str:
    """JSON, and whatever else Spark or pandas would refuse, becomes text."""
    columns = []
    for at, (name, column_type) in enumerate(zip(rows.columns, rows.types, strict=True), 1):
        column = f"#{at}"
        if not _is_plain(column_type):
            nested = column_type.id in ("list", "array", "struct", "map")
            column = f"to_json({column})::TEXT" if nested else f"{column}::TEXT"
        columns.append(f"{column} AS {archiver.sql_identifier(name)}")
    return ", ".join(columns)


def _schema(export: archiver.Export, rows: duckdb.DuckDBPyRelation) -> pa.Schema:
    origin = {f"archiver.{name}": value for name, value in export.origin().items()}
    return rows.limit(0).to_arrow_table().schema.with_metadata(origin)


def _split_by_last_column(rows: duckdb.DuckDBPyRelation) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Each run of rows that share a value in the last column: that value, and the other columns."""
    for batch in archiver.batches(rows):
        keys, start = batch.columns[-1].to_pylist(), 0
        for key, run in groupby(keys):
            length = len(list(run))
            yield key, batch.remove_column(batch.num_columns - 1).slice(start, length)
            start += length


def _write(batches: Iterable[pa.RecordBatch], schema: pa.Schema, stream: IO[bytes]) -> int:
    count = 0
    with pq.ParquetWriter(stream, schema, compression="snappy", memory_pool=pa.system_memory_pool()) as writer:
        for batch in batches:
            writer.write_batch(batch)
            count += len(batch)
    return count
