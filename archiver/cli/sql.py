from __future__ import annotations

from typing import TYPE_CHECKING, BinaryIO

import click

from archiver.cli.context import Locations, at_option, format_option, pass_locations

if TYPE_CHECKING:
    from archiver.reader import Archive

_MOST_QUERY_BYTES = 4 << 20


@click.command("sql")
@click.argument("query", required=False)
@click.option("--file", "-f", "source", type=click.File("rb"), help="Read the query from a file.")
@at_option
@format_option
@pass_locations
def command(locations: Locations, query: str | None, source: BinaryIO | None, at: str | None, row_format: str) -> None:
    """Query the archive in DuckDB's SQL.

    QUERY is the SQL itself, a .sql file, or - for stdin. With no query and
    nothing piped in, the tables and their columns are listed.
    """
    import sys
    from pathlib import Path

    from archiver.cli.printing import show_rows
    from archiver.config import decode_text, read_text
    from archiver.errors import UsageError
    from archiver.reader import open_archive

    if query and source:
        raise UsageError("Give either a query or --file, not both.")
    if query == "-" or (query is None and not source and sys.stdin and not sys.stdin.isatty()):
        source = sys.stdin.buffer
    if source:
        query = decode_text(source.read(_MOST_QUERY_BYTES + 1), getattr(source, "name", "stdin"), _MOST_QUERY_BYTES)
    elif query and query.lower().endswith(".sql") and "\n" not in query and (" " not in query or Path(query).exists()):
        query = read_text(Path(query), _MOST_QUERY_BYTES)
    with open_archive(locations.archive(), at) as archive:
        if query and query.strip():
            show_rows(archive.sql(query), row_format)
        else:
            _list_tables(archive, row_format)


def _list_tables(archive: Archive, row_format: str) -> None:
    from archiver.cli.printing import show, show_rows, show_wrapped

    if row_format != "table":
        listing = "SELECT table_name, column_name, data_type, comment FROM duckdb_columns() WHERE NOT internal"
        show_rows(archive.sql(f"{listing} ORDER BY table_name, column_index"), row_format)
        return
    tables = archive.tables()
    for name, about in tables.items():
        if name.removesuffix("_history") in tables.keys() - {name}:
            continue
        twin = f" Every version: {name}_history." if f"{name}_history" in tables else ""
        show_wrapped(f"{name}  ", about + twin, "cyan")
        show_wrapped("    ", ", ".join(archive.sql(f"FROM {name}").columns))
        show()
    show('For types: archiver sql "DESCRIBE audit_trail"')
