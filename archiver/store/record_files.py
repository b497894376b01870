"""Writing and reading record files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from archiver import ranges
from archiver.ranges import Ranges
from archiver.store import files
from archiver.store.batch import Batch
from archiver.store.entries import RecordFile
from archiver.store.parquet import FULL_FILE_BYTES, ParquetSink, row_groups
from archiver.store.records import SCHEMA, Record, from_arrow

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
            column_encoding=dict.fromkeys(["seq", "observed_at", "replaces"], "DELTA_BINARY_PACKED")
            | dict.fromkeys(["key", "subject", "body", "salt", "hash"], "DELTA_LENGTH_BYTE_ARRAY"),
            write_statistics=["seq", "snapshot", "kind"],
            store_schema=False,
        )

    def write(self, batch: Batch) -> None:
        self._sink.write(batch.rows())
        self.end = batch.end

    @property
    def is_full(self) -> bool:
        return self.path.stat().st_size >= FULL_FILE_BYTES

    def finish(self, name: str) -> RecordFile:
        """The file, as an entry lists it under that name."""
        self._sink.close()
        return RecordFile(name, files.sha256(self.path), self.path.stat().st_size, self.first, self.end - self.first)


def read_batches(root: Path, file: RecordFile, start: int = 0, end: int | None = None) -> Iterator[Batch]:
    """The file's records from number `start` to `end`. The whole file is first checked against its signed hash."""
    for first, rows, [(low, high)] in _row_groups_with(root, file, [(start, file.end if end is None else end)]):
        yield Batch(rows[low - first : high - first])


def read_records(root: Path, live: Sequence[RecordFile], wanted: Ranges) -> Iterator[Record]:
    """The records with these numbers, in order. Only the files that have any are opened, and checked."""
    for file in live:
        if ranges.within(wanted, file.first, file.end):
            for first, rows, pieces in _row_groups_with(root, file, wanted):
                yield from from_arrow(pa.concat_tables(rows[low - first : high - first] for low, high in pieces))


def read_subjects(root: Path, file: RecordFile) -> Iterator[str]:
    """The ids of the calls that a file has records about. Some come more than once."""
    files.check_sha256(root, file.path, file.sha256)
    for rows in row_groups(root / file.path, ["subject"]):
        yield from filter(None, set(rows["subject"].to_pylist()))


def _row_groups_with(root: Path, file: RecordFile, wanted: Ranges) -> Iterator[tuple[int, pa.Table, Ranges]]:
    """Each group that has wanted records: the number of its first record, its rows, and which are wanted."""
    files.check_sha256(root, file.path, file.sha256)
    first = file.first
    with pq.ParquetFile(root / file.path) as source:
        sizes = [source.metadata.row_group(group).num_rows for group in range(source.num_row_groups)]
        for group, size in enumerate(sizes):
            if size and (pieces := ranges.within(wanted, first, first + size)):
                yield first, source.read_row_group(group, use_threads=False), pieces
            first += size
