"""Results to stdout and messages to stderr. Captured text is never taken for escape codes or markup."""

import os
import shutil
import sys
import textwrap
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import TextIO

import click
import duckdb
import msgspec
lazy from rich.cells import cell_len

from archiver.queries.archive import query_errors
from archiver.text import harmless
from archiver.times import format_time
lazy from archiver.export.formats import write_csv, write_jsonl
lazy from archiver.export.output import standard_output

_MOST_TABLE_ROWS = 1000
_NARROWEST_COLUMN = 16
_PYTHON_TYPES = (
    *("tinyint", "smallint", "integer", "bigint", "hugeint", "utinyint", "usmallint", "uinteger", "ubigint"),
    *("double", "decimal", "timestamp with time zone"),
)


def _write(text: str, to_stderr: bool) -> None:
    stream = sys.stderr if to_stderr else sys.stdout
    try:
        stream.flush()
        # UTF-8 whatever the locale, so that cron and a terminal give the same bytes.
        stream.buffer.write(text.encode() + b"\n")
        stream.buffer.flush()
    except BrokenPipeError:
        discard_the_rest(stream)  # The command goes on, since its exit code may be a verdict.


def discard_the_rest(stream: TextIO) -> None:
    """For when the reader, such as `head`, has had enough. Python would otherwise complain again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def show(text: str = "") -> None:
    _write(harmless(text, keep="\n"), to_stderr=False)


def say(text: str) -> None:
    _write(harmless(text, keep="\n"), to_stderr=True)


def terminal_width() -> int:
    return shutil.get_terminal_size((100, 24)).columns


def show_wrapped(label: str, text: str, style: str | None = None) -> None:
    """A paragraph that hangs beside its label. `style` colours the label on a terminal."""
    width = max(40, min(terminal_width(), 100) - len(label)) if sys.stdout.isatty() else sys.maxsize
    lines = textwrap.wrap(harmless(text), width, break_long_words=False, break_on_hyphens=False) or [""]
    shown = harmless(label)
    if style and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        shown = click.style(shown, fg=style)
    _write((shown + ("\n" + " " * len(label)).join(lines)).rstrip(), to_stderr=False)


def show_json(value: object) -> None:
    show(msgspec.json.format(msgspec.json.encode(value)).decode())


def cell_text(value: object) -> str:
    if isinstance(value, datetime):
        return format_time(value)
    return "" if value is None else str(value).lower() if isinstance(value, bool) else harmless(str(value))


def show_table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Nothing is cut. On a terminal, long cells wrap, and rows too wide for that are shown as lists."""
    names, texts = [harmless(name) for name in columns], [[cell_text(value) for value in row] for row in rows]
    widths = _column_widths([names, *texts])
    if sys.stdout.isatty() and sum(widths) + 2 * (len(names) - 1) > terminal_width() and len(names) > 1 and rows:
        _show_as_lists(names, texts)
        return
    numeric = [all(type(row[at]) in (int, float, Decimal, type(None)) for row in rows) for at in range(len(names))]
    lines = []
    for row in [names, ["─" * width for width in widths], *texts]:
        cells = [textwrap.wrap(t, w) if cell_len(t) > w else [t] for t, w in zip(row, widths, strict=True)]
        for line in range(max(map(len, cells))):
            parts = [cell[line] if line < len(cell) else "" for cell in cells]
            gaps = [" " * (width - cell_len(part)) for part, width in zip(parts, widths, strict=True)]
            padded = (
                gap + part if right else part + gap for part, gap, right in zip(parts, gaps, numeric, strict=True)
            )
            lines.append("  ".join(padded).rstrip())
    show("\n".join(lines))


def _column_widths(lines: list[list[str]]) -> list[int]:
    """Narrowed towards the terminal's width, but never so far that a word would be broken."""
    columns = list(zip(*lines, strict=True))
    widths = [max(map(cell_len, column)) for column in columns]
    if not sys.stdout.isatty():
        return widths
    words = [max(len(word) for text in column for word in text.split(" ")) for column in columns]
    least = [min(width, max(word, _NARROWEST_COLUMN)) for width, word in zip(widths, words, strict=True)]
    room = max(terminal_width() - 2 * (len(columns) - 1), sum(least))
    while sum(widths) > room:
        widths[max(range(len(widths)), key=lambda at: widths[at] - least[at])] -= 1
    return widths


def _show_as_lists(names: list[str], rows: list[list[str]]) -> None:
    for at, row in enumerate(rows):
        if at:
            show()
        for name, text in zip(names, row, strict=True):
            show_wrapped(f"{name:{max(map(len, names))}}  ", text, "cyan")


def show_rows(rows: duckdb.DuckDBPyRelation, row_format: str) -> None:
    if row_format == "table":
        if rows.columns == ["explain_key", "explain_value"]:
            with query_errors():
                show("\n".join(str(plan) for _, plan in rows.fetchall()))
            return
        # DuckDB spells lists, structs and the like as SQL does; Python would show its own objects.
        cells = [f"#{at}" if kind.id in _PYTHON_TYPES else f"#{at}::TEXT" for at, kind in enumerate(rows.types, 1)]
        with query_errors():
            fetched = rows.limit(_MOST_TABLE_ROWS + 1).project(", ".join(cells)).fetchall()
        show_table(rows.columns, fetched[:_MOST_TABLE_ROWS])
        if len(fetched) > _MOST_TABLE_ROWS:
            say(f"Only the first {_MOST_TABLE_ROWS:,} rows are shown. --format csv, json or jsonl gives them all.")
        return
    # These load Arrow, which a query that is shown as a table does without.
    if row_format == "csv":
        write_csv(rows, standard_output(), bom=False)
    else:
        write_jsonl(rows, standard_output(), as_array=row_format == "json")
