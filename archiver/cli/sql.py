import select
import sys
from pathlib import Path
from typing import BinaryIO

import click

from archiver.cli.context import Locations, at_option, format_option, pass_locations
from archiver.cli.printing import say, show, show_rows, show_wrapped
from archiver.errors import PartlyDoneError, UsageError, describe
from archiver.queries import catalog
from archiver.queries.archive import Archive
from archiver.text_files import read_stream, read_text

_MOST_QUERY_BYTES = 4 << 20
_STDIN_PATIENCE_SECONDS = 1


class _SqlCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # A query that opens with a comment would be taken for an option.
        return super().parse_args(ctx, [f" {arg}" if arg.startswith("--") and "\n" in arg else arg for arg in args])


@click.command("sql", cls=_SqlCommand)
@click.argument("query", required=False)
@click.option("--file", "-f", "source", type=click.File("rb"), help="Read the query from a file.")
@at_option
@format_option
@pass_locations
def command(locations: Locations, query: str | None, source: BinaryIO | None, at: str | None, row_format: str) -> None:
    """Query the archive in DuckDB's SQL.

    QUERY is the SQL itself, a .sql file, or - for stdin. A table's name alone
    describes its columns. With no query and nothing piped in, the tables are
    listed.
    """
    path = locations.archive()
    query = _read_query(query, source, row_format)
    with Archive(path, at, despite_damage=True) as archive:
        if query.strip().isidentifier():
            show_rows(catalog.columns_of(archive, query.strip().lower()), row_format)
        elif query.strip():
            show_rows(catalog.query_with_hints(archive, query), row_format)
        elif row_format == "table":
            _list_tables(archive)
        else:
            show_rows(catalog.all_columns(archive), row_format)
    if archive.lacking:
        raise PartlyDoneError(f"The answer lacks the rows of a damaged file. {describe(archive.lacking[0])}")


def _read_query(query: str | None, source: BinaryIO | None, row_format: str) -> str:
    """Blank only when no query was offered at all."""
    if query is not None and source:
        raise UsageError("Give either a query or --file, not both.")
    if source or (query == "-" and sys.stdin):
        query = read_stream(source or sys.stdin.buffer, _MOST_QUERY_BYTES)
    elif query is None:
        return read_stream(sys.stdin.buffer, _MOST_QUERY_BYTES) if _is_piped_in(row_format) else ""
    elif query.lower().endswith(".sql") and "\n" not in query and (" " not in query or Path(query).exists()):
        query = read_text(Path(query), _MOST_QUERY_BYTES)
    if not query.strip():
        raise UsageError("The query is empty. With no query at all, `archiver sql` lists the tables.")
    return query


def _is_piped_in(row_format: str) -> bool:
    """ssh, CI and editors hand a command a pipe that they never write to or close."""
    if not sys.stdin or sys.stdin.isatty():
        return False
    if sys.stdin.seekable() or select.select([sys.stdin], [], [], _STDIN_PATIENCE_SECONDS)[0]:
        return True
    silence = "No query arrived on stdin. `archiver sql -` waits for one"
    if row_format != "table":  # A script would take the list of tables for its slow query's answer.
        raise UsageError(f"{silence}; to list the columns, add </dev/null.")
    say(f"{silence}. These are the tables:")
    return False


def _list_tables(archive: Archive) -> None:
    tables = archive.tables()
    twins = {f"{name}_history" for name in tables if archive.table_info(name).history} & tables.keys()
    for name, about in tables.items():
        if name not in twins:
            twin = f" Every version: {name}_history." if f"{name}_history" in twins else ""
            show_wrapped(name, "", "cyan")
            show_wrapped("  ", about + twin)
            show_wrapped("    ", ", ".join(archive.sql(f"FROM {name}").columns))
            show()
    show("For one table's columns in detail: archiver sql audit_trail")
