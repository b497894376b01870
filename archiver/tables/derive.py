"""Records to typed rows, by the steps that tables.toml declares. The same records always give the same rows."""

from collections.abc import Callable
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from archiver.jsontext import without_lone_surrogates
from archiver.store import records
from archiver.store.parquet import ParquetSink
from archiver.tables import engine
from archiver.tables.definitions import Step, declarations, sql_files

_ROW_GROUP_BYTES = 6 << 20
_BATCHES_BETWEEN_TRIMS = 48
_SOURCE = """
    SELECT kind, key, subject, context, body, replaces, hash, {
        'missing_since': CASE WHEN missing THEN observed_at END, 'observed_at': observed_at,
        'snapshot': snapshot, 'record_seq': seq
    } AS stamp FROM batch
"""


class TableWriter:
    """One table's rows into one file. Where the batches happened to end leaves no mark on the rows."""

    def __init__(self, table: str, path: Path, schema: pa.Schema) -> None:
        step = declarations().steps.get(table)
        self.path = path
        self._sink = ParquetSink(path, schema, _ROW_GROUP_BYTES, store_schema=False)
        self._is_once_per_snapshot = bool(step and step.once_per_snapshot)
        self._seen: set[tuple[Any, ...]] = set()
        self._seen_in = 0

    def write(self, rows: pa.Table) -> None:
        self._sink.write(self._unseen(rows) if self._is_once_per_snapshot else rows)

    def close(self) -> None:
        self._sink.close()

    def _unseen(self, rows: pa.Table) -> pa.Table:
        kept = []
        for row in rows.to_pylist():
            if row["snapshot"] != self._seen_in:
                self._seen, self._seen_in = set(), row["snapshot"]
            identity = tuple(value for column, value in row.items() if column != "record_seq")
            if identity not in self._seen:
                self._seen.add(identity)
                kept.append(row)
        return pa.Table.from_pylist(kept, schema=rows.schema)


class Deriver:
    """Derives batches of records, and gathers the rows in a file for each table that gets any."""

    def __init__(self, new_path: Callable[[str], Path]) -> None:
        """`new_path` turns a name into a path that nothing has yet."""
        self._new_path = new_path
        self._writers: dict[str, TableWriter] = {}
        self._json_columns: dict[str, list[int]] = {}
        self._batches = count()

    @cached_property
    def _connection(self) -> duckdb.DuckDBPyConnection:
        # A batch bounds the memory, and a budget would only turn one huge record into a failure.
        connection = engine.connect(self._new_path("spill"), memory=None)
        connection.execute("SET threads = 1;" + sql_files("derive")["_macros"])
        return connection

    def add(self, batch: pa.Table) -> None:
        if next(self._batches) % _BATCHES_BETWEEN_TRIMS == 0:
            pa.default_memory_pool().release_unused()  # Otherwise the heap creeps up for as long as this runs.
        kinds = set(batch["kind"].to_pylist())
        tables = [table for table, step in declarations().steps.items() if _reads_any(step, kinds)]
        for table, rows in self._derive(batch, tables).items():
            if len(rows):
                if table not in self._writers:
                    self._writers[table] = TableWriter(table, self._new_path(table), rows.schema)
                self._writers[table].write(rows)

    def finish_files(self) -> dict[str, Path]:
        """The files of the batches added since the last call, by table."""
        writers, self._writers = self._writers, {}
        for writer in writers.values():
            writer.close()
        return {table: writer.path for table, writer in writers.items()}

    def blanks(self, tables: list[str]) -> dict[str, Path]:
        """For each table, a file with its columns and no rows."""
        steps = declarations().steps
        needed = [table for table in steps if table in tables or any(steps[t].from_table == table for t in tables)]
        derived = self._derive(records.SCHEMA.empty_table(), needed) if needed else {}
        writers = {table: TableWriter(table, self._new_path(table), derived[table].schema) for table in tables}
        for writer in writers.values():
            writer.close()
        return {table: writer.path for table, writer in writers.items()}

    def close(self) -> None:
        if "_connection" in vars(self):
            self._connection.close()
            pa.default_memory_pool().release_unused()

    def _derive(self, batch: pa.Table, tables: list[str]) -> dict[str, pa.Table]:
        """The rows that one batch gives. They depend on nothing but that batch."""
        self._connection.register("batch", _parseable(batch))
        derived: dict[str, pa.Table] = {}
        for table in tables:
            step, source = declarations().steps[table], _SOURCE
            if step.from_table:
                self._connection.register("derived", derived[step.from_table])
                source = "FROM derived"
            elif step.kinds:
                source += f" WHERE kind IN ({', '.join(map(engine.sql_literal, step.kinds))})"
            relation = self._connection.sql(f"WITH source AS ({source})\n{sql_files('derive')[table]}")
            if table not in self._json_columns:  # Asking for the types plans the query a second time.
                self._json_columns[table] = [at for at, kind in enumerate(relation.types) if str(kind) == "JSON"]
            derived[table] = _marked_as_json(relation.to_arrow_table(), self._json_columns[table])
        return derived


def _reads_any(step: Step, kinds: set[str]) -> bool:
    if step.from_table:
        return _reads_any(declarations().steps[step.from_table], kinds)
    return not step.kinds or not kinds.isdisjoint(step.kinds)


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
