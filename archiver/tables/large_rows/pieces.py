"""Reading a view a few calls at a time, for rows that are too large for DuckDB's memory budget.

DuckDB spills most work to disk, but a join, a window or a sort always holds thousands of whole rows. With values
of 100 kB, that is gigabytes. So the calls that have a large row are dealt into pieces of a few megabytes, and all
other calls make one more piece. The view is run once for each, and the rows are sorted outside DuckDB.

That gives the same rows as one query, since in every view with a `call_id`, a call's rows do not depend on what
another call has in the tables that are narrowed.
"""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from archiver import ranges
from archiver.tables.engine import read_parquet, sql_literal
from archiver.tables.large_rows.merge_sort import merge_sort
from archiver.tables.large_rows.on_disk import keep_on_disk
from archiver.tables.sources import Sources
from archiver.tables.views import UNBOUNDED_COLUMNS, Views

_ROWS_AT_ONCE = 512  # A piece is either small itself, or has small rows.
_LARGE_ROW_BYTES = 8 << 10
_PIECE_BYTES = 4 << 20
_MOST_RANGES = 64
_LEAST_LARGE_GROUP_BYTES = 1 << 20
_KEY = "sort key"


def has_large_rows(sources: Sources) -> bool:
    """A quick guess from the files' footers. It misses large rows that are few among many, or all alike."""
    paths = [path for table in UNBOUNDED_COLUMNS for path in sources.paths(table)]
    return any(_is_large(group) for path in paths for group in _row_groups(path))


def _row_groups(path: Path) -> list[pq.RowGroupMetaData]:
    try:
        footer = pq.read_metadata(path)
    except OSError, pa.ArrowException:
        return []  # A query that needs the file says what is wrong with it.
    return [footer.row_group(at) for at in range(footer.num_row_groups)]


def _is_large(group: pq.RowGroupMetaData) -> bool:
    size: int = group.total_byte_size
    return size > _LEAST_LARGE_GROUP_BYTES and size > int(group.num_rows) * _LARGE_ROW_BYTES


class Pieces:
    def __init__(self, connection: duckdb.DuckDBPyConnection, views: Views, sources: Sources, folder: Path) -> None:
        """The views are that connection's, made with `in_pieces`."""
        self._connection = connection
        self._views = views
        self._sources = sources
        self._folder = folder
        self._large_calls: dict[str, list[tuple[str, int]]] = {}

    def set_down(self, rows: str, order: Sequence[str]) -> str:
        """Writes the rows to a file now, sorted by these expressions if there are any, and returns SQL to read it.

        They have a `call_id`, or are from `records`.
        """
        like = self._connection.sql(f"FROM {rows}")
        key = ", ".join(f"{expression}, 'ASC NULLS LAST'" for expression in order)
        query = f'SELECT *, create_sort_key({key}) AS "{_KEY}" FROM {rows}' if order else f"FROM {rows}"
        found = self._by_call(query) if "call_id" in like.columns else self._by_record(query)
        if order:
            found = (batch.drop_columns([_KEY]) for batch in merge_sort(found, _KEY, self._folder))
        try:
            return keep_on_disk(found, like, self._folder / f"rows-{uuid.uuid4().hex}.parquet")
        finally:
            self._views.narrow_to("true")

    def _by_call(self, query: str) -> Iterator[pa.RecordBatch]:
        pieces = self._pieces(self._views.stored_under(query))
        large = _listed(call for piece in pieces for call in piece)
        records = self._records_of(large) if pieces else {}
        for piece in pieces:
            near = ranges.of(seq for call in piece for seq in records.get(call, []))
            self._views.narrow_to(f"list_contains([{_listed(piece)}], call)", ranges.at_most(near, _MOST_RANGES))
            yield from self._fetch(f"{query} WHERE in_piece(call_id)")
        self._views.narrow_to(f"call IS NULL OR call NOT IN ({large})" if pieces else "true")
        yield from self._fetch(f"{query} WHERE in_piece(call_id)")

    def _records_of(self, listed_calls: str) -> dict[str, list[int]]:
        """By call, the records behind its rows in the tables that are narrowed."""
        tables = (read_parquet(self._sources.paths(table)) for table in self._views.narrowed_tables())
        stored = " UNION ALL ".join(f"SELECT call_id, record_seq FROM {table}" for table in tables)
        wanted = f"({stored}) WHERE call_id IN ({listed_calls})"
        query = f"SELECT call_id, list(DISTINCT record_seq) FROM {wanted} GROUP BY call_id"
        return dict(self._connection.sql(query).fetchall())

    def _by_record(self, query: str) -> Iterator[pa.RecordBatch]:
        """Each row group of large records ends a piece."""
        start = 0
        for file in self._sources.record_files:
            end = file.first
            for group in _row_groups(self._sources.root / file.path):
                end += group.num_rows
                if _is_large(group):
                    yield from self._fetch(f"{query} WHERE record_seq >= {start} AND record_seq < {end}")
                    start = end
        yield from self._fetch(f"{query} WHERE record_seq >= {start}")

    def _pieces(self, tables: set[str]) -> list[list[str]]:
        """Calls that were stored together stay together, so that a piece opens few row groups."""
        sizes: dict[str, int] = {}
        for table in sorted(tables.intersection(UNBOUNDED_COLUMNS)):
            for call, size in self._large_calls_in(table):
                sizes[call] = sizes.get(call, 0) + size
        pieces: list[list[str]] = []
        room = 0
        for call, size in sizes.items():
            if size > room:
                pieces.append([])
                room = _PIECE_BYTES
            pieces[-1].append(call)
            room -= size
        return pieces

    def _large_calls_in(self, table: str) -> list[tuple[str, int]]:
        if table not in self._large_calls:
            # Small rows make a group of their own, since a WHERE would gather thousands of large ones to pass on.
            groups = self._connection.sql(f"""
                SELECT CASE WHEN size > {_LARGE_ROW_BYTES} THEN call_id END AS call, sum(size) FROM (
                    SELECT call_id, record_seq, strlen(concat({UNBOUNDED_COLUMNS[table]})) AS size
                    FROM {read_parquet(self._sources.paths(table))}
                )
                GROUP BY call ORDER BY min(record_seq), call
            """).fetchall()
            self._large_calls[table] = [(call, size) for call, size in groups if call is not None]
        return self._large_calls[table]

    def _fetch(self, query: str) -> Iterator[pa.RecordBatch]:
        return read_batches(self._connection.sql(query).to_arrow_reader(_ROWS_AT_ONCE))


def read_batches(reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    """A query that fails midway does so through Arrow, and its error is made DuckDB's again."""
    try:
        yield from reader
    except (OSError, pa.ArrowException) as error:
        raise duckdb.OperationalError(str(error)) from None


def _listed(calls: Iterable[str]) -> str:
    return ", ".join(map(sql_literal, calls))
