"""Records and log entries to typed Parquet rows. The same records always give the same rows in one order."""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import count, islice
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from archiver.jsontext import without_lone_surrogates
from archiver.store import records
from archiver.store.entries import Entry, RecordFile
from archiver.store.log import Log
from archiver.store.parquet import ParquetSink
from archiver.store.staging import Background
from archiver.tables import engine
from archiver.tables.definitions import sql_files

_ROW_GROUP_BYTES = 6 << 20
_BATCHES_BETWEEN_TRIMS = 48
_TIME = pa.timestamp("us", "UTC")
_COUNTS = ("new", "changed", "missing", "requests")
_SNAPSHOT_COLUMNS: dict[str, pa.DataType] = {
    "snapshot": pa.int64(),
    "status": pa.string(),
    "started_at": _TIME,
    "finished_at": _TIME,
    "is_full": pa.bool_(),
    "new_records": pa.int64(),
    "changed_records": pa.int64(),
    "missing_records": pa.int64(),
    "requests": pa.int64(),
    "problems": pa.string(),
    "entry": pa.int64(),
    "entry_hash": pa.string(),
    "observed_at": _TIME,
}
_SOURCE = """
    SELECT kind, key, subject, context, body, replaces, hash, {
        'missing_since': CASE WHEN missing THEN observed_at END, 'observed_at': observed_at,
        'snapshot': snapshot, 'record_seq': seq
    } AS stamp FROM batch
"""


def table_sink(path: Path, schema: pa.Schema) -> ParquetSink:
    return ParquetSink(path, schema, _ROW_GROUP_BYTES, store_schema=False)


class Deriver:
    """Writes one file for each table that gets rows. With `every_table`, empty ones get a file too."""

    def __init__(self, directory: Path, every_table: bool) -> None:
        self._directory = directory
        self._every_table = every_table
        self._sinks: dict[str, ParquetSink] = {}
        self._seen: set[tuple[Any, ...]] = set()
        self._seen_in = 0
        self._json_columns: dict[str, list[int]] = {}
        self._batches = count()

    @cached_property
    def _connection(self) -> duckdb.DuckDBPyConnection:
        # A batch bounds the memory, and a budget would only turn one huge record into a failure.
        connection = engine.connect(self._directory / "spill", memory=None)
        connection.execute("SET threads = 1;" + sql_files("derive")["_macros"])
        return connection

    def add_stored(self, log: Log, record_files: Iterable[RecordFile], start: int) -> None:
        background = Background()
        try:
            for rows in records.read_records(log.root, record_files, start):
                background.run(self.add_records, rows)
            background.wait()
        finally:
            background.close()

    def add_records(self, rows: pa.Table) -> None:
        if next(self._batches) % _BATCHES_BETWEEN_TRIMS == 0:
            pa.default_memory_pool().release_unused()  # Otherwise the heap creeps up for as long as this runs.
        kinds = set(rows["kind"].to_pylist())
        self._connection.register("batch", _parseable(rows))
        derived: dict[str, pa.Table] = {}
        for name, query in sorted(sql_files("derive").items(), key=lambda item: "-- table:" in item[1]):
            if header := re.match(r"-- kind: (.*)", query):
                wanted = header[1].split()
                if wanted == ["any"]:
                    source = _SOURCE
                elif kinds.intersection(wanted) or not len(rows):
                    source = f"{_SOURCE} WHERE kind IN ({', '.join(map(engine.sql_literal, wanted))})"
                else:
                    continue
            elif (header := re.match(r"-- table: (.*)", query)) and header[1] in derived:
                self._connection.register("derived", derived[header[1]])
                source = "FROM derived"
            else:
                continue
            relation = self._connection.sql(f"WITH source AS ({source})\n{query}")
            if name not in self._json_columns:  # Asking for the types plans the query a second time.
                self._json_columns[name] = [at for at, kind in enumerate(relation.types) if str(kind) == "JSON"]
            derived[name] = _marked_as_json(relation.to_arrow_table(), self._json_columns[name])
            self._write(name, self._unseen(derived[name]) if "-- once per snapshot" in query else derived[name])

    def add_entries(self, log: Log, start: int) -> None:
        rows = (_snapshot_row(log, entry) for entry in log.entries(start) if entry.capture)
        schema = pa.schema(_SNAPSHOT_COLUMNS)
        while batch := list(islice(rows, 10_000)):
            self._write("snapshots", pa.table(list(map(list, zip(*batch, strict=True))), schema=schema))
        self._write("snapshots", schema.empty_table())

    def finish(self) -> dict[str, Path]:
        if self._every_table:
            self.add_records(records.SCHEMA.empty_table())
        for sink in self._sinks.values():
            sink.close()
        if "_connection" in vars(self):
            self._connection.close()
            pa.default_memory_pool().release_unused()
        return {name: sink.path for name, sink in self._sinks.items()}

    def _write(self, name: str, rows: pa.Table) -> None:
        if len(rows) or self._every_table:
            if name not in self._sinks:
                self._sinks[name] = table_sink(self._directory / f"{name}.parquet", rows.schema)
            self._sinks[name].write(rows)

    def _unseen(self, rows: pa.Table) -> pa.Table:
        """Drop what an earlier batch of the snapshot gave, so that where batches end leaves no mark."""
        kept = []
        for row in rows.to_pylist():
            if row["snapshot"] != self._seen_in:
                self._seen, self._seen_in = set(), row["snapshot"]
            identity = tuple(value for column, value in row.items() if column != "record_seq")
            if identity not in self._seen:
                self._seen.add(identity)
                kept.append(row)
        return pa.Table.from_pylist(kept, schema=rows.schema)


def _parseable(rows: pa.Table) -> pa.Table:
    chunks = []
    for chunk in rows["body"].chunks:
        valid, offsets, text = chunk.buffers()
        repaired = pa.py_buffer(without_lone_surrogates(text.to_pybytes() if text else b""))
        buffers: list[Any] = [valid, offsets, repaired]
        chunks.append(pa.Array.from_buffers(pa.string(), len(chunk), buffers, offset=chunk.offset))
    return rows.set_column(rows.schema.get_field_index("body"), "body", pa.chunked_array(chunks, pa.string()))


def _marked_as_json(rows: pa.Table, columns: list[int]) -> pa.Table:
    """DuckDB hands JSON to Arrow as plain text; marking it keeps the type in Parquet."""
    for at in columns:
        marked = [pa.ExtensionArray.from_storage(pa.json_(), chunk) for chunk in rows.column(at).chunks]
        rows = rows.set_column(at, rows.column_names[at], pa.chunked_array(marked, pa.json_()))
    return rows


def _snapshot_row(log: Log, entry: Entry) -> tuple[Any, ...]:
    capture = entry.capture
    assert capture
    return (
        *(entry.snapshot, capture.status, capture.started_at, entry.time, capture.full),
        *(capture.counts.get(name, 0) for name in _COUNTS),
        *(" ".join(capture.problems) or None, entry.number, log.hash(entry.number), entry.time),
    )
