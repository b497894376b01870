"""Running the queries in sql/."""

from pathlib import Path
from string import Template
from typing import Any

from archiver.bland import vocabulary
from archiver.queries.archive import Archive, query_errors
from archiver.times import as_moment

Row = dict[str, Any]


def sql_text(name: str) -> str:
    """Any other $name in the file is a parameter of the query."""
    text = (Path(__file__).parent / "sql" / f"{name}.sql").read_text("utf-8")
    return Template(text).safe_substitute(vocabulary.IN_SQL)


def fetch(archive: Archive, name: str, /, **parameters: object) -> list[Row]:
    """Each time in a row is a `Moment`."""
    relation = archive.sql(sql_text(name), parameters)
    columns = relation.columns
    times = [name for name, kind in zip(columns, relation.types, strict=True) if kind.id == "timestamp with time zone"]
    with query_errors():
        rows = [dict(zip(columns, row, strict=True)) for row in relation.fetchall()]
    return [row | {name: as_moment(row[name]) for name in times if row[name]} for row in rows]
