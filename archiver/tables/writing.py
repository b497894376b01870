"""Derived rows into Parquet files."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from archiver.store.parquet import ParquetSink
from archiver.tables.definitions import declarations
from archiver.tables.derive import Deriver

_ROW_GROUP_BYTES = 4 << 20
_RISING_NUMBERS = {"record_seq", "created_at", "completed_at"}
_IDS_OF_ONE_RECORD = {"call_id", "run_id"}
_FREE_TEXT = {"rationale", "evidence", "payload", "explanation"}


class KeptRows:
    """Which of a table's derived rows go into its file: all, unless it has each row once for each snapshot."""

    def __init__(self, table: str) -> None:
        step = declarations().steps.get(table)
        self._is_once_per_snapshot = bool(step and step.once_per_snapshot)
        self._seen: set[tuple[Any, ...]] = set()
        self._seen_in = 0

    def of(self, rows: pa.Table) -> pa.Table:
        if not self._is_once_per_snapshot:
            return rows
        kept = []
        for row in rows.to_pylist():
            if row["snapshot"] != self._seen_in:
                self._seen, self._seen_in = set(), row["snapshot"]
            identity = tuple(value for column, value in row.items() if column != "record_seq")
            if identity not in self._seen:
                self._seen.add(identity)
                kept.append(row)
        return pa.Table.from_pylist(kept, schema=rows.schema)


class TableWriter:
    """One table's rows into one file. Where the batches happened to end leaves no mark on the rows."""

    def __init__(self, table: str, path: Path, schema: pa.Schema) -> None:
        self.path = path
        self._kept = KeptRows(table)
        self._sink = ParquetSink(path, schema, _ROW_GROUP_BYTES, store_schema=False, **_encodings(table, schema))

    def write(self, rows: pa.Table) -> None:
        self._sink.write(self._kept.of(rows))

    def close(self) -> None:
        self._sink.close()


class DerivedFiles:
    """Derives records, and gathers the rows in a file for each table that gets any."""

    def __init__(self, new_path: Callable[[str], Path], beside_capture: bool = False) -> None:
        """`new_path` turns a name into a path that nothing has yet."""
        self._new_path = new_path
        self._writers: dict[str, TableWriter] = {}
        self._deriver = Deriver(new_path("spill"), self._write, beside_capture)

    def add(self, batch: pa.Table) -> None:
        self._deriver.add(batch)

    def finish_files(self) -> dict[str, Path]:
        """The files of the batches added since the last call, by table."""
        self._deriver.flush()
        writers, self._writers = self._writers, {}
        for writer in writers.values():
            writer.close()
        return {table: writers[table].path for table in declarations().steps if table in writers}

    def blanks(self, tables: Sequence[str]) -> dict[str, Path]:
        """For each table, a file with its columns and no rows."""
        for table, schema in self._deriver.schemas(tables).items():
            self._write(table, schema.empty_table())
        return self.finish_files()

    def close(self) -> None:
        self._deriver.close()

    def _write(self, table: str, rows: pa.Table) -> None:
        if table not in self._writers:
            self._writers[table] = TableWriter(table, self._new_path(table), rows.schema)
        self._writers[table].write(rows)


def _encodings(table: str, schema: pa.Schema) -> dict[str, Any]:
    """A dictionary only adds to a column whose values do not repeat, and no query goes by the range of such text."""
    step = declarations().steps.get(table)
    unrepeated = _FREE_TEXT | _IDS_OF_ONE_RECORD if step and step.identity else _FREE_TEXT
    encodings = {name: "DELTA_BINARY_PACKED" for name in schema.names if name in _RISING_NUMBERS}
    encodings |= {name: "DELTA_LENGTH_BYTE_ARRAY" for name in schema.names if name in unrepeated}
    scattered = _FREE_TEXT | _IDS_OF_ONE_RECORD
    return {
        "column_encoding": encodings,
        "use_dictionary": [name for name in schema.names if name not in encodings],
        "write_statistics": [each.name for each in schema if each.name not in scattered and each.type != pa.json_()],
    }
