"""Writing and reading record files."""

from collections.abc import Iterator
from pathlib import Path

from archiver.store import files
from archiver.store.batch import Batch
from archiver.store.entries import RecordFile
from archiver.store.parquet import ParquetSink, row_groups
from archiver.store.records import SCHEMA

_ROW_GROUP_BYTES = 3 << 20


class RecordFileWriter:
    """Takes consecutive batches, the first of which starts at record `first`."""

    def __init__(self, path: Path, first: int) -> None:
        self.path = path
        self.first = self.end = first
        self._sink = ParquetSink(
            path,
            SCHEMA,
            _ROW_GROUP_BYTES,
            use_dictionary=["snapshot", "kind", "context"],
            column_encoding=dict.fromkeys(["seq", "observed_at", "replaces"], "DELTA_BINARY_PACKED"),
            write_statistics=["seq", "snapshot", "kind"],
            store_schema=False,
        )

    def write(self, batch: Batch) -> None:
        self._sink.write(batch.rows())
        self.end = batch.end

    def finish(self, name: str) -> RecordFile:
        """The file, as an entry lists it under that name."""
        self._sink.close()
        return RecordFile(name, files.sha256(self.path), self.path.stat().st_size, self.first, self.end - self.first)


def read_batches(root: Path, file: RecordFile, start: int = 0, end: int | None = None) -> Iterator[Batch]:
    """The file's records from number `start` to `end`. The whole file is first checked against its signed hash."""
    files.check_sha256(root, file.path, file.sha256)
    end = file.end if end is None else end
    first = file.first
    for rows in row_groups(root / file.path):
        if first >= end:
            return
        if first + len(rows) > start:
            yield Batch(rows[max(0, start - first) : end - first])
        first += len(rows)
