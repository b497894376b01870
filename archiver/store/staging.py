"""Record files on their way into an entry, compressed on a thread of their own."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
from msgspec.structs import replace

from archiver.store import files
from archiver.store.entries import RecordFile
from archiver.store.parquet import ParquetSink
from archiver.store.records import record_sink

STAGING = "tmp"


class StagedFiles:
    """The record files of the next entry. Until `publish`, their paths lie in the staging folder."""

    def __init__(self, root: Path, entry_number: int) -> None:
        self.finished: list[RecordFile] = []
        self._root = root
        self._entry_number = entry_number
        self._sink: ParquetSink | None = None
        self._first = self._count = 0

    def write(self, rows: pa.Table) -> None:
        if self._sink is None:
            name = f"{self._entry_number:09}-{len(self.finished)}.parquet"
            self._sink = record_sink(self._root / STAGING / name)
            self._first, self._count = rows["seq"][0].as_py(), 0
        self._sink.write(rows)
        self._count += len(rows)

    def finish_file(self) -> None:
        if self._sink:
            self._sink.close()
            path, self._sink = self._sink.path, None
            name, size = f"{STAGING}/{path.name}", path.stat().st_size
            self.finished.append(RecordFile(name, files.sha256(path), size, self._first, self._count))

    def publish(self) -> list[RecordFile]:
        self.finish_file()
        published = [replace(file, path=file.path.replace(STAGING, "records")) for file in self.finished]
        for staged, final in zip(self.finished, published, strict=True):
            files.publish(self._root / staged.path, self._root / final.path)
        return published


class Background:
    """Runs one job at a time beside the caller, who waits rather than letting jobs pile up."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._job: Future[None] | None = None

    def run(self, job: Callable[[pa.Table], None], rows: pa.Table) -> None:
        self.wait()
        self._job = self._thread.submit(job, rows)

    def wait(self) -> None:
        """A failure is raised by every later call, so nothing can be committed past it."""
        if self._job:
            self._job.result()

    def close(self) -> None:
        self._thread.shutdown()
