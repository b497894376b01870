"""The tables' columns, and help for a query that misspells one or tries to change them."""

import re

import duckdb

from archiver.errors import UsageError, nearest_hint
from archiver.queries.archive import Archive

_UNKNOWN_COLUMN = re.compile(
    r'(?:Referenced column|does not have a column named|Column) "([^"]+)"(?: not found| does not exist|$)', re.M
)
# Alone, it can only mean the archive's tables. DuckDB would drop its view of one in memory, and report success.
_LONE_CHANGE = re.compile(r"\s*(alter|drop|insert|update(?!\s+extensions)|delete|merge|truncate)\s[^;]*+[;\s]*", re.I)
_COLUMNS = "SELECT table_name, column_name, data_type, comment FROM duckdb_columns() WHERE NOT internal"


def all_columns(archive: Archive) -> duckdb.DuckDBPyRelation:
    return archive.sql(f"{_COLUMNS} ORDER BY table_name, column_index")


def columns_of(archive: Archive, table: str) -> duckdb.DuckDBPyRelation:
    archive.table_info(table)
    return archive.sql(
        f"SELECT * EXCLUDE (table_name) FROM ({_COLUMNS} AND table_name = ? ORDER BY column_index)", [table]
    )


def query_with_hints(archive: Archive, query: str) -> duckdb.DuckDBPyRelation:
    if _LONE_CHANGE.fullmatch(query):
        raise UsageError("A query cannot change the archive. To destroy a call on the record, use `archiver erase`.")
    try:
        return archive.sql(query)
    except UsageError as error:
        if not (unknown := _UNKNOWN_COLUMN.search(str(error))):
            raise
        words = set(re.findall(r"\w+", query.lower()))
        tables = [table for table in archive.tables() if table in words]
        columns = {column for table in tables for column in archive.sql(f"FROM {table}").columns}
        if not tables or unknown[1].lower() in map(str.lower, columns):
            raise  # The name is right and its place is wrong, which DuckDB's own message tells best.
        hint = nearest_hint(unknown[1].lower(), sorted(columns), f"`archiver sql {tables[0]}` lists the columns.")
        if f'"{unknown[1]}"' in query:
            hint += " If it is meant as text, put it in single quotes."
        raise UsageError(f"There is no column named {unknown[1]!r} in {' or '.join(tables)}. {hint}") from error
