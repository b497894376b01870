"""Getting back record files that a mirror deleted when a later entry packed them or erased from them.

An archive that is restored up to an earlier entry needs them again. Their records are all in the files that
replaced them, so each is cut out of its replacement. That usually gives the very bytes that were signed. If
not, as after an erasure or under another release of Arrow, one new entry lists the new files. Either way,
the verification that follows checks every record against the Merkle root that was signed for it.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from archiver import ranges
from archiver.errors import UsageError
from archiver.repository.keys import KeyFiles
from archiver.repository.replication import layout
from archiver.repository.replication.storage import Storage
from archiver.repository.repository import Repository
from archiver.store import files
from archiver.store.batch import Batch
from archiver.store.entries import RecordFile
from archiver.store.log import Log
from archiver.store.record_files import RecordFileWriter, read_batches
from archiver.store.records import SCHEMA, Draft, Record
from archiver.store.signing import fingerprint
from archiver.store.stubs import EXPLAINING_KINDS, narrowed, stubs_named_by


class LaterFiles:
    """The mirror's files from after the entry that is being restored, each downloaded when it is first needed."""

    def __init__(self, storage: Storage, names: list[str], folder: Path) -> None:
        self._storage = storage
        self._waiting = sorted(names)
        self._folder = folder
        self._fetched: list[RecordFile] = []
        files.make_directory(folder / "records")

    def source_of(self, file: RecordFile) -> RecordFile | None:
        return next((later for later in self._each() if later.first <= file.first and file.end <= later.end), None)

    def put_back(self, log: Log, lacking: list[RecordFile], keys: KeyFiles | None) -> None:
        """Each of the files must have a source."""
        differing = [file for file in lacking if not self._remake(log, file)]
        if not differing:
            return
        with Repository.open(log.root, keys) as repository:
            if not repository.has_key:
                raise UsageError(
                    f"The mirror has the records up to entry {log.head.number} only in files that later entries "
                    f"made, and it takes a new entry to list them. Run this with the config that has the key "
                    f"{fingerprint(log.head.key)}. Nothing was restored."
                )
            records = (record for file in differing for batch in self._batches(file) for record in batch.records())
            stubs = {record.seq: record.hash.hex() for record in records if record.is_stub}
            erasures = list(self._later_erasures(log, stubs)) if stubs else []
            repository.replace_files(
                [([file], self._batches(file)) for file in differing],
                erasures,
                stubs=ranges.count(stubs_named_by(erasures)),
            )

    def _remake(self, log: Log, file: RecordFile) -> bool:
        """True if the file came out as it was signed."""
        writer = RecordFileWriter(log.root / file.path, file.first)
        for batch in self._batches(file):
            writer.write(batch)
        if writer.finish(file.path) == file:
            files.sync(writer.path)
            return True
        files.remove(writer.path)
        return False

    def _batches(self, file: RecordFile) -> Iterator[Batch]:
        source = self.source_of(file)
        assert source
        yield from read_batches(self._folder, source, file.first, file.end)

    def _later_erasures(self, log: Log, stubs: dict[int, str]) -> Iterator[Draft]:
        """An erasure cannot be undone, so those that made these stubs are entered again, for what is restored."""
        later: dict[int, Record] = {}
        for file in self._each():
            for batch in read_batches(self._folder, file, start=log.head.records.end):
                later |= {record.seq: record for record in batch.records() if record.kind in EXPLAINING_KINDS}
        for record in later.values():
            if draft := narrowed(record, stubs, log.head.snapshot):
                yield draft

    def _each(self) -> Iterator[RecordFile]:
        yield from list(self._fetched)
        while self._waiting:
            name = self._waiting.pop(0)
            path = self._folder / name
            layout.download(self._storage, name, path)
            with suppress(pa.ArrowException, OSError):  # A damaged one is of no use, and is passed over.
                seqs = pq.read_table(path, columns=["seq"], partitioning=None)["seq"]
                if len(seqs) and pq.read_schema(path) == SCHEMA:
                    size = path.stat().st_size
                    self._fetched.append(RecordFile(name, files.sha256(path), size, seqs[0].as_py(), len(seqs)))
                    yield self._fetched[-1]
