"""A sort through files whose memory is bounded in bytes. DuckDB's is bounded in rows, however large they are."""

import uuid
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import batched
from pathlib import Path

import pyarrow as pa

_RUN_BYTES = 8 << 20
_CHUNK_BYTES = 256 << 10
_RUNS_AT_ONCE = 32


def merge_sort(rows: Iterable[pa.RecordBatch], key: str, folder: Path) -> Iterator[pa.RecordBatch]:
    """The rows in the order of the column `key`, which holds bytes and no null."""
    runs = [_write_run([part.sort_by(key)], part.schema, folder) for part in gathered(rows, _RUN_BYTES)]
    while len(runs) > _RUNS_AT_ONCE:
        groups = batched(runs, _RUNS_AT_ONCE, strict=False)
        runs = [_write_run(_merge(group, key), _schema_of(group[0]), folder) for group in groups]
    return _merge(runs, key)


def gathered(rows: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.RecordBatch]:
    """The same rows in batches of about `size` bytes."""
    waiting, waiting_bytes = [], 0
    for batch in rows:
        for chunk in _cut(batch, size):
            waiting.append(chunk)
            waiting_bytes += chunk.nbytes
            if waiting_bytes >= size:
                whole, waiting, waiting_bytes = pa.concat_batches(waiting), [], 0
                yield whole
    if waiting:
        yield pa.concat_batches(waiting)


def _cut(batch: pa.RecordBatch, size: int) -> Iterator[pa.RecordBatch]:
    """By halving, since a few of the rows may have most of the bytes."""
    if len(batch) > 1 and batch.nbytes > size:
        middle = len(batch) // 2
        yield from _cut(batch.slice(0, middle), size)
        yield from _cut(batch.slice(middle), size)
    elif len(batch):
        yield batch


def _write_run(rows: Iterable[pa.RecordBatch], schema: pa.Schema, folder: Path) -> Path:
    path = folder / f"run-{uuid.uuid4().hex}.arrow"
    with path.open("xb") as stream, pa.ipc.new_stream(stream, schema) as writer:
        for batch in rows:
            for chunk in _cut(batch, _CHUNK_BYTES):
                writer.write_batch(chunk)
    return path


def _schema_of(run: Path) -> pa.Schema:
    with run.open("rb") as stream:
        return pa.ipc.open_stream(stream).schema


def _read_run(run: Path) -> Iterator[pa.RecordBatch]:
    with run.open("rb") as stream:
        yield from pa.ipc.open_stream(stream)
    run.unlink()


def _merge(runs: Iterable[Path], key: str) -> Iterator[pa.RecordBatch]:
    """Holds a chunk of each run. No unread row sorts before the lowest of their last keys, so all up to it can go."""
    chunks = {reader: next(reader) for reader in map(_read_run, runs)}
    while chunks:
        bound = min(chunk[key][-1].as_py() for chunk in chunks.values())
        ready = []
        for reader, chunk in list(chunks.items()):
            end = bisect_right(chunk[key], bound, key=lambda cell: cell.as_py())
            ready.append(chunk.slice(0, end))
            if end < len(chunk):
                chunks[reader] = chunk.slice(end)
            elif (following := next(reader, None)) is not None:
                chunks[reader] = following
            else:
                del chunks[reader]
        yield pa.concat_batches(ready).sort_by(key)
