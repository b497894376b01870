"""The `snapshots` table, which is derived from the log's entries."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from archiver.errors import DamagedFileError
from archiver.store.entries import Capture, Entry
from archiver.store.log import Log
from archiver.tables import looks
from archiver.tables.writing import TableWriter

_ROWS_AT_ONCE = 10_000
_TIME = pa.timestamp("us", "UTC")
_COLUMNS: dict[str, pa.DataType] = {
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
    **looks.COLUMNS,
}


def write_snapshots(log: Log, start: int, path: Path) -> dict[int, DamagedFileError]:
    """Write a row for each snapshot from entry `start` on. Returns the entries that could not be read."""
    schema, skipped = pa.schema(_COLUMNS), {}
    writer = TableWriter("snapshots", path, schema)
    for first in range(start, log.head.number + 1, _ROWS_AT_ONCE):
        rows = []
        for number in range(first, min(first + _ROWS_AT_ONCE, log.head.number + 1)):
            try:
                entry = log.entry(number)
            except DamagedFileError as error:
                skipped[number] = error
            else:
                rows += [_row(entry, entry.capture, log.hash(number))] if entry.capture else []
        writer.write(pa.Table.from_pylist(rows, schema=schema))
    writer.close()
    return skipped


def _row(entry: Entry, capture: Capture, entry_hash: str) -> dict[str, Any]:
    return {
        "snapshot": entry.snapshot,
        "status": capture.status,
        "started_at": capture.started_at,
        "finished_at": entry.time,
        "is_full": capture.full,
        "new_records": capture.counts.get("new", 0),
        "changed_records": capture.counts.get("changed", 0),
        "missing_records": capture.counts.get("missing", 0),
        "requests": capture.counts.get("requests", 0),
        "problems": " ".join(capture.problems) or None,
        "entry": entry.number,
        "entry_hash": entry_hash,
        "observed_at": entry.time,
        **looks.what_it_looked_at(capture),
    }
