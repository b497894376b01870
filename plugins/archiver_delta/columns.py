"""Columns as every Delta reader takes them, with no table feature that an older one would refuse."""

import re
from typing import Any

import duckdb

import archiver

_AS_THEY_ARE = (
    *("boolean", "tinyint", "smallint", "integer", "bigint", "float", "double", "decimal"),
    *("varchar", "blob", "date", "timestamp with time zone"),
)
_WIDENED = {
    **dict.fromkeys(("utinyint", "usmallint", "uinteger"), "BIGINT"),
    **dict.fromkeys(("ubigint", "hugeint"), "DECIMAL(38, 0)"),
    **dict.fromkeys(("timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"), "TIMESTAMPTZ"),
}
_NOT_IN_A_NAME = re.compile(r"[ ,;{}()\n\t=]")


def for_delta(rows: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    columns, taken = [], set()
    for at, (written, column_type) in enumerate(zip(rows.columns, rows.types, strict=True), 1):
        name = _NOT_IN_A_NAME.sub("_", written)
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        columns.append(f"{_cell(f'#{at}', column_type)} AS {archiver.sql_identifier(name)}")
    return rows.project(", ".join(columns))


def _cell(column: str, column_type: Any) -> str:
    if column_type.id in _WIDENED:
        return f"{column}::{_WIDENED[column_type.id]}"
    if column_type.id in ("list", "array", "struct", "map") and str(column_type) != "VARCHAR[]":
        return f"to_json({column})::TEXT"
    is_taken = str(column_type) == "VARCHAR[]" or (column_type.id in _AS_THEY_ARE and str(column_type) != "JSON")
    return column if is_taken else f"{column}::TEXT"
