"""Helpers for building a selection. Each step takes and gives `rows`: SQL that can stand after FROM."""

import re
import uuid
from collections.abc import Collection

from archiver.queries.archive import Archive
from archiver.tables.engine import sql_identifier

POSITION = "position in the query"
"""A column that carries a query's own order through the steps, which need not keep it."""


def unused_name(stem: str) -> str:
    """A relation runs only when it is read, so what it rests on must not be replaced by the next selection."""
    return f"{stem}_{uuid.uuid4().hex}"


def keep(archive: Archive, query: str, parameters: list[object] | None = None) -> str:
    """Run a query now, and give the name of a temporary table with its rows."""
    name = unused_name("kept")
    archive.execute(f"CREATE TEMP TABLE {name} AS {query}", parameters)
    return name


def needs_pieces(archive: Archive, table: str | None, rows: str) -> bool:
    """Whether the rows are to be read through `Archive.set_down`."""
    return archive.in_pieces and table is not None and (table == "records" or "call_id" in columns_of(archive, rows))


def columns_of(archive: Archive, rows: str) -> dict[str, str]:
    """Names and types."""
    relation = archive.sql(f"FROM {rows}")
    return {name: str(kind) for name, kind in zip(relation.columns, relation.types, strict=True) if name != POSITION}


def columns_in(order: str, columns: Collection[str]) -> list[str]:
    """The columns that a table's order goes by."""
    return list(dict.fromkeys(word for word in re.findall(r"\w+", order) if word in columns))


def listed(archive: Archive, rows: str) -> str:
    """The columns, as a SELECT would list them."""
    return ", ".join(map(sql_identifier, columns_of(archive, rows)))


def where(rows: str, conditions: list[str]) -> str:
    return f"(FROM {rows} WHERE {' AND '.join(f'({test})' for test in conditions)})" if conditions else rows
