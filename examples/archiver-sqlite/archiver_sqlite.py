import sqlite3
from contextlib import closing

import click

import archiver


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def storable(value: object) -> object:
    return value if isinstance(value, int | float | str | bytes | None) else str(value)


def export_sqlite(export: archiver.Export) -> str:
    rows, table, count = export.rows(), quoted(export.options["into"]), 0
    insert = f"INSERT INTO {table} VALUES ({', '.join('?' for _ in rows.columns)})"
    with export.staged_file() as path, closing(sqlite3.connect(path)) as database:
        database.execute(f"CREATE TABLE {table} ({', '.join(map(quoted, rows.columns))})")
        for batch in archiver.batches(rows):
            database.executemany(insert, ([*map(storable, row.values())] for row in batch.to_pylist()))
            count += len(batch)
        database.commit()
    return f"{count:,} rows"


@archiver.hookimpl
def archiver_exporters() -> list[archiver.Exporter]:
    into = click.Option(["--into"], default="exported", show_default=True, help="The name of the SQLite table.")
    return [archiver.Exporter("sqlite", "One table in a SQLite file.", export_sqlite, [into])]
