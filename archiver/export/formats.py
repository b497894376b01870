"""Rows as CSV and JSON Lines. DuckDB and Arrow do the work, a batch at a time."""

import codecs
import io
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import IO, Any

import duckdb
import pyarrow as pa
import pyarrow.csv

from archiver.queries.archive import Archive, query_errors
from archiver.tables.engine import sql_literal
from archiver.tables.large_rows.pieces import read_batches

being_exported: ContextVar[Archive | None] = ContextVar("being_exported", default=None)
"""Exporters hand `batches` only a relation, which does not tell how large its rows are."""
_FETCH_ROWS, _FETCH_LARGE_ROWS = 256, 32
_BATCH_BYTES = 8 << 20
_FORMULA_STARTS = "=+-@\t\r\n\uff1d\uff0b\uff0d\uff20"  # The last four are the signs in full width.
# A spreadsheet that splits on `;` or tabs takes no notice of the quotes, so a cell can also start after any of these.
_SPLITTERS = ";\t\r\n"
_FORMULA_WITHIN = f'([{_SPLITTERS}])([ "]*[-=+@\uff1d\uff0b\uff0d\uff20])'
_PLAIN_TYPES = ("boolean", "tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger", "ubigint")
_NUMBER_TYPES = ("hugeint", "uhugeint", "bignum", "decimal", "float", "double")
_NESTED_TYPES = ("list", "array", "struct", "map")


def batches(rows: duckdb.DuckDBPyRelation) -> Iterator[pa.RecordBatch]:
    """Stream a relation a few megabytes at a time, with a failure midway reported as this project's error.

    DuckDB works on the next batch while the caller handles this one. Run no other query until the last.
    """
    archive = being_exported.get()
    at_once = _FETCH_LARGE_ROWS if archive and archive.expects_large_rows else _FETCH_ROWS
    with query_errors(), ThreadPoolExecutor(1) as ahead:
        reader = read_batches(rows.to_arrow_reader(at_once))
        coming = ahead.submit(_fetch, reader)
        while parts := coming.result():
            coming = ahead.submit(_fetch, reader)
            batch = pa.concat_batches(parts, pa.system_memory_pool()) if len(parts) > 1 else parts[0]
            parts.clear()
            yield batch


def _fetch(reader: Iterator[pa.RecordBatch]) -> list[pa.RecordBatch]:
    parts, size = [], 0
    for part in reader:
        parts.append(part)
        size += part.get_total_buffer_size()
        if size >= _BATCH_BYTES:
            break
    return parts


def _iso_time(column: str) -> str:
    return f"strftime(make_timestamp(epoch_us({column})), '%Y-%m-%dT%H:%M:%S.%fZ')"


def _as_text(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell."""
    # Not IN, of which DuckDB makes a join. That gathers thousands of rows however large, and can reorder them.
    is_formula = f"{text} <> '' AND contains({sql_literal(_FORMULA_STARTS)}, left({text}, 1))"
    rest = _split_safely(text)
    return f"CASE WHEN {is_formula} THEN '''' || {rest} ELSE {rest} END"


def _split_safely(text: str) -> str:
    can_split = " OR ".join(f"contains({text}, chr({ord(mark)}))" for mark in _SPLITTERS)  # It is the quicker test.
    replaced = f"regexp_replace({text}, {sql_literal(_FORMULA_WITHIN)}, '\\1''\\2', 'g')"
    return f"CASE WHEN {can_split} THEN {replaced} ELSE {text} END"


def _heading(name: str) -> str:
    if name.isidentifier():
        return name
    name = re.sub(_FORMULA_WITHIN, r"\1'\2", "'" + name if name.startswith(tuple(_FORMULA_STARTS)) else name)
    return '"' + name.replace('"', '""') + '"'


def _csv_cells(rows: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    # JSON is parsed in a step of its own, since DuckDB would parse it again for each mention in a CASE.
    given = [f"#{at} AS c{at}" for at in range(1, len(rows.types) + 1)]
    parsed = [f"#{at} ->> '$' AS c{at}_text" for at, kind in enumerate(rows.types, 1) if str(kind) == "JSON"]
    cells = [f"{_csv_cell(f'c{at}', kind)} AS cell{at}" for at, kind in enumerate(rows.types, 1)]
    return rows.project(", ".join(given + parsed)).project(", ".join(cells))


def _csv_cell(column: str, column_type: Any) -> str:
    if str(column_type) == "JSON":
        # A string loses its quotes unless it would then read as another value: "1", "true" or "".
        text = f"{column}_text"
        readable = f"starts_with({column}, '\"') AND {text} <> '' AND NOT json_valid({text})"
        return f"CASE WHEN {readable} THEN {_as_text(text)} ELSE {_split_safely(f'{column}::TEXT')} END"
    if column_type.id == "timestamp with time zone":
        return _iso_time(column)
    if column_type.id in _NESTED_TYPES:
        return _split_safely(f"to_json({column})::TEXT")
    if column_type.id in _PLAIN_TYPES:
        return column
    return f"{column}::TEXT" if column_type.id in _NUMBER_TYPES else _as_text(f"{column}::TEXT")


def write_csv(rows: duckdb.DuckDBPyRelation, stream: IO[bytes], bom: bool = True) -> int:
    """Returns the number of rows. The byte order mark is how Excel knows that a file is UTF-8."""
    header = ",".join(map(_heading, rows.columns))
    stream.write((codecs.BOM_UTF8 if bom else b"") + header.encode() + b"\n")
    count, options = 0, pyarrow.csv.WriteOptions(include_header=False)
    for batch in batches(_csv_cells(rows)):
        if batch.num_columns == 1 and batch.column(0).null_count:
            stream.write(_without_blank_lines(batch, options))
        else:
            pyarrow.csv.write_csv(batch, stream, options, pa.system_memory_pool())
        count += len(batch)
    return count


def _without_blank_lines(batch: pa.RecordBatch, options: pyarrow.csv.WriteOptions) -> bytes:
    """Readers skip a blank line, which is what a null alone in its row would be. It becomes an empty quoted cell."""
    if pa.types.is_string(batch.column(0).type):  # Text can have blank lines of its own.
        batch = pa.record_batch([batch.column(0).fill_null("")], batch.schema.names)
        return _csv_lines(batch, options)
    return re.sub(rb"(?m)^\n", b'""\n', _csv_lines(batch, options))


def _csv_lines(batch: pa.RecordBatch, options: pyarrow.csv.WriteOptions) -> bytes:
    lines = io.BytesIO()
    pyarrow.csv.write_csv(batch, lines, options)
    return lines.getvalue()


def _json_value(column: str, column_type: Any) -> str:
    if column_type.id == "timestamp with time zone":
        return _iso_time(column)
    if column_type.id in ("float", "double"):  # JSON has no NaN.
        return f"CASE WHEN isfinite({column}) THEN to_json({column}) ELSE to_json({column}::TEXT) END"
    return column


def write_jsonl(rows: duckdb.DuckDBPyRelation, stream: IO[bytes], as_array: bool = False) -> int:
    """One object a line, with JSON columns nested as JSON. Returns the number of rows."""
    pairs, taken = [], set()
    for at, (name, kind) in enumerate(zip(rows.columns, rows.types, strict=True), 1):
        while name in taken:
            name += "_1"
        taken.add(name)
        pairs.append(f"{sql_literal(name)}, {_json_value(f'#{at}', kind)}")
    line = f"json_object({', '.join(pairs)})::TEXT"
    count = 0
    for batch in batches(rows.project(f"',' || chr(10) || {line}" if as_array else f"{line} || chr(10)")):
        if len(batch):
            _, offsets, text = batch.column(0).buffers()
            assert offsets is not None and text is not None
            ends = memoryview(offsets).cast("B").cast("i")
            opening = as_array and not count
            stream.write(b"[" * opening)
            stream.write(text[ends[0] + opening : ends[len(batch)]])
            count += len(batch)
    if as_array:
        stream.write(b"\n]\n" if count else b"[]\n")
    return count
