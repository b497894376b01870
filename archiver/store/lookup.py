"""Fetching single records by number."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import accumulate
from pathlib import Path

import pyarrow.parquet as pq

from archiver.store import files
from archiver.store.entries import RecordFile
from archiver.store.records import Record, from_arrow


class RecordLookup:
    """Keeps a few row groups decoded, since neighbours tend to be asked for together."""

    def __init__(self, root: Path) -> None:
        self._group_starts = lru_cache(maxsize=1024)(partial(_read_group_starts, root))
        self._group = lru_cache(maxsize=3)(partial(_read_group, root))

    def get(self, record_files: Sequence[RecordFile], seq: int) -> Record:
        file = record_files[bisect_right(record_files, seq, key=lambda file: file.first) - 1]
        starts = self._group_starts(file)
        group = bisect_right(starts, seq) - 1
        return self._group(file, group)[seq - starts[group]]


def _read_group_starts(root: Path, file: RecordFile) -> list[int]:
    files.check_sha256(root, file.path, file.sha256)
    metadata = pq.read_metadata(root / file.path)
    sizes = (metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))
    return list(accumulate(sizes, initial=file.first))


def _read_group(root: Path, file: RecordFile, group: int) -> list[Record]:
    with pq.ParquetFile(root / file.path) as source:
        return from_arrow(source.read_row_group(group, use_threads=False))
