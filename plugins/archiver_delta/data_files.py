"""Writing rows into data files. The log is told of each only its size, its rows and its range of record numbers."""

import re
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

RECORD = "record_seq"
FULL_BYTES = 32 << 20
_NAME = re.compile(r"archiver-(\d+)-[0-9a-f]{32}\.parquet")


@dataclass(frozen=True)
class DataFile:
    name: str
    size: int
    rows: int | None
    records: tuple[int, int] | None
    """The lowest and the highest record number in it, if known."""


def written_for(name: str) -> int | None:
    """The version of the table that a file was written for; None if this exporter did not write it."""
    match = _NAME.fullmatch(name)
    return int(match[1]) if match else None


def has_record_numbers(schema: pa.Schema) -> bool:
    return RECORD in schema.names and schema.field(RECORD).type == pa.int64()


def write_files(batches: Iterable[pa.RecordBatch], schema: pa.Schema, folder: Path, version: int) -> Iterator[DataFile]:
    """Gives each file once it is whole in `folder`."""
    remaining = (batch for batch in batches if len(batch))
    for first in remaining:
        path = folder / f"archiver-{version}-{uuid.uuid4().hex}.parquet"
        with pq.ParquetWriter(path, schema, compression="snappy", memory_pool=pa.system_memory_pool()) as writer:
            for batch in chain([first], remaining):
                writer.write_batch(batch)
                if path.stat().st_size >= FULL_BYTES:
                    break
        metadata = pq.read_metadata(path)
        records = _record_range(metadata) if has_record_numbers(schema) else None
        yield DataFile(path.name, path.stat().st_size, metadata.num_rows, records)


def _record_range(metadata: pq.FileMetaData) -> tuple[int, int] | None:
    column = [metadata.schema.column(at).path for at in range(metadata.num_columns)].index(RECORD)
    groups = [metadata.row_group(at).column(column).statistics for at in range(metadata.num_row_groups)]
    known = [group for group in groups if group and group.has_min_max]
    return (min(group.min for group in known), max(group.max for group in known)) if known else None
