"""Rows that are kept in a file, in their order. A temporary table would use up DuckDB's memory budget."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from archiver.tables.engine import read_parquet, sql_identifier
from archiver.tables.large_rows.merge_sort import gathered

# DuckDB reads no more than a row group at once, so this bounds what a query of the file holds.
_ROW_GROUP_BYTES = 1 << 20


def keep_on_disk(rows: Iterable[pa.RecordBatch], like: duckdb.DuckDBPyRelation, path: Path) -> str:
    """Returns SQL for the rows, with the columns and types of `like`, that can stand after FROM."""
    types = {sql_identifier(name): kind for name, kind in zip(like.columns, like.types, strict=True)}
    groups = gathered(rows, _ROW_GROUP_BYTES)
    if (first := next(groups, None)) is None:
        return f"(SELECT {', '.join(f'NULL::{kind} AS {name}' for name, kind in types.items())} LIMIT 0)"
    with pq.ParquetWriter(path, first.schema, compression="snappy", store_schema=False) as writer:
        for group in chain([first], groups):
            writer.write_batch(group)
    return (
        f"(SELECT {', '.join(f'{name}::{kind} AS {name}' for name, kind in types.items())} FROM {read_parquet([path])})"
    )
