"""Writing and reading Parquet in bounded memory, and choosing which small files to merge."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from archiver.store import files

FULL_FILE_BYTES = 16 << 20
"""It bounds how much has to be written again when one record is erased."""


class ParquetSink:
    """A private Parquet file that gathers what it is given into row groups of about one size."""

    def __init__(self, path: Path, schema: pa.Schema, group_bytes: int, **options: Any) -> None:
        self.path = path
        self._group_bytes = group_bytes
        self._waiting: list[pa.Table] = []
        self._waiting_bytes = 0
        files.create(path).close()
        self._writer = pq.ParquetWriter(path, schema, compression="zstd", **options)

    def write(self, rows: pa.Table) -> None:
        if len(rows):
            self._waiting.append(rows)
            self._waiting_bytes += rows.nbytes
        if self._waiting_bytes >= self._group_bytes:
            self._flush()

    def close(self) -> None:
        self._flush()
        self._writer.close()

    def _flush(self) -> None:
        if self._waiting_bytes:
            rows = pa.concat_tables(self._waiting)
            groups = max(1, round(self._waiting_bytes / self._group_bytes))
            self._writer.write_table(rows, row_group_size=len(rows) // groups + 1)
        self._waiting, self._waiting_bytes = [], 0


def row_groups(path: Path, columns: list[str] | None = None) -> Iterator[pa.Table]:
    with pq.ParquetFile(path) as source:
        for group in range(source.num_row_groups):
            yield source.read_row_group(group, columns, use_threads=False)


def is_not_parquet(error: BaseException) -> bool:
    """Whether the fault is in a file's bytes. Arrow tells of some such faults as an OSError with no number."""
    if isinstance(error, OSError):
        return error.errno is None
    return isinstance(error, ValueError | pa.ArrowNotImplementedError)


def plan_merges(sizes: Sequence[int], most_small_files: int, full: int = FULL_FILE_BYTES) -> list[range]:
    """Runs of neighbouring files to merge, given their sizes from oldest to newest.

    An older file joins only once the newer ones outweigh it, so a row is rewritten a logarithmic
    number of times, and a full file never.
    """
    small_from = max((at + 1 for at, size in enumerate(sizes) if size >= full), default=0)
    if len(sizes) - small_from <= most_small_files:
        return []
    last = len(sizes) - 2
    start = next((at for at in range(small_from, last) if sizes[at] <= sum(sizes[at + 1 :])), last)
    runs = []
    for end in range(start + 1, len(sizes) + 1):
        if end == len(sizes) or sum(sizes[start:end]) >= full:
            runs.append(range(start, end))
            start = end
    return [run for run in runs if len(run) > 1]
