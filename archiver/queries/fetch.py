"""Running the queries in sql/."""

from pathlib import Path
from typing import Any

from archiver.queries.archive import Archive, query_errors

Row = dict[str, Any]


def sql_text(name: str) -> str:
    return (Path(__file__).parent / "sql" / f"{name}.sql").read_text("utf-8")


def fetch(archive: Archive, name: str, /, **parameters: object) -> list[Row]:
    relation = archive.sql(sql_text(name), parameters)
    columns = relation.columns
    with query_errors():
        return [dict(zip(columns, row, strict=True)) for row in relation.fetchall()]
