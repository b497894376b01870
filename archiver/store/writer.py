"""Adding records and committing entries. The caller holds the writer's lock."""

import os
import time
import uuid
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import msgspec
import pyarrow as pa

from archiver.errors import ArchiverError
from archiver.store import files
from archiver.store.entries import FORMAT, NAMESPACE, Added, Capture, Entry, Rewrite, Rotation, entry_path
from archiver.store.log import Log
from archiver.store.lookup import RecordLookup
from archiver.store.merkle import MerkleRoot
from archiver.store.records import SALT_BYTES, Record, to_arrow
from archiver.store.signing import SigningKey, read_signed_entry
from archiver.store.staging import STAGING, Background, StagedFiles
from archiver.times import utc_now
from archiver.version import VERSION

_BATCH_BYTES = 4 << 20
_RECORD_OVERHEAD_BYTES = 400
_TOOL = f"archiver {VERSION}"


def start_log(root: Path, key: SigningKey) -> None:
    first = Entry(
        format=FORMAT,
        archive=str(uuid.uuid4()),
        number=0,
        type="init",
        previous=None,
        time=utc_now(),
        tool=_TOOL,
        key=key.public_key,
        snapshot=0,
        records=Added(first=1, count=0, root=MerkleRoot().hexdigest()),
        files=[],
        previous_files=0,
        last_erasure=0,
    )
    _publish_entry(root, first, key)


def _publish_entry(root: Path, entry: Entry, key: SigningKey) -> None:
    document = key.sign_document(msgspec.json.encode(entry), NAMESPACE)
    final = root / entry_path(entry.number)
    try:
        files.publish_bytes(document, root / STAGING / "entry", final)
    except OSError as error:
        if not final.exists():
            raise
        raise ArchiverError(
            f"Entry {entry.number} was written, but the disk did not confirm it ({error.strerror}), so it "
            "may not survive a power cut. Check the disk; the next run goes on from whatever is there."
        ) from error


class Writer:
    def __init__(self, log: Log, key: SigningKey, clock: Callable[[], datetime] = utc_now) -> None:
        read_signed_entry(log.document(log.head.number), entry_path(log.head.number))
        self.log = log
        self.key = key
        self.clock = clock
        self.record_files = log.record_files()
        self.on_batch: Callable[[pa.Table], None] = lambda rows: None
        """Sees every batch of new records, on the background thread, before it is committed."""
        self._clock_offset = round(clock().timestamp() - time.time()) * 1_000_000
        self._background = Background()
        self._begin_entry()

    def _begin_entry(self) -> None:
        self.next_seq = self.log.head.records.end
        self.snapshot = self.log.head.snapshot + 1
        """The snapshot that new records belong to."""
        self.staged = StagedFiles(self.log.root, self.log.head.number + 1)
        self._lookup = RecordLookup(self.log.root)
        self._tree = MerkleRoot()
        self._batch: list[Record] = []
        self._batch_bytes = 0
        self._salts: list[bytes] = []

    def add(
        self,
        kind: str,
        key: str,
        body: bytes,
        subject: str | None = None,
        context: str = "{}",
        replaces: int | None = None,
        missing: bool = False,
    ) -> Record:
        if not self._salts:
            # One system call for many salts: each call would also hand the GIL to the background thread.
            random = os.urandom(SALT_BYTES * 512)
            self._salts = [random[at : at + SALT_BYTES] for at in range(0, len(random), SALT_BYTES)]
        now = time.time_ns() // 1000 + self._clock_offset
        salt = self._salts.pop()
        record = Record(self.next_seq, self.snapshot, now, replaces, missing, kind, key, subject, context, body, salt)
        record.hash = record.compute_hash()
        self.next_seq += 1
        self._batch.append(record)
        self._batch_bytes += len(body) + _RECORD_OVERHEAD_BYTES
        if self._batch_bytes >= _BATCH_BYTES:
            self._send_batch()
        return record

    def read(self, seq: int) -> Record:
        """A record by number, committed or not."""
        if self._batch and seq >= self._batch[0].seq:
            return self._batch[seq - self._batch[0].seq]
        if seq < self.log.head.records.end:
            return self._lookup.get(self.record_files, seq)
        self._background.wait()
        if not self.staged.finished or seq >= self.staged.finished[-1].end:
            self.staged.finish_file()
        return self._lookup.get(self.staged.finished, seq)

    def flush(self) -> None:
        """Hand every record added so far to the staged files."""
        self._send_batch()
        self._background.wait()

    def commit(self, details: Capture | Rewrite | Rotation) -> Entry:
        self.flush()
        head = self.log.head
        capture = details if isinstance(details, Capture) else None
        rewrite = details if isinstance(details, Rewrite) else None
        entry = Entry(
            format=FORMAT,
            archive=head.archive,
            number=head.number + 1,
            type="snapshot" if capture else "rewrite" if rewrite else "rotate",
            previous=self.log.hash(head.number),
            time=self.clock(),
            tool=_TOOL,
            key=self.key.public_key,
            snapshot=head.snapshot + 1 if capture else head.snapshot,
            records=Added(head.records.end, self._tree.count, self._tree.hexdigest()),
            files=self.staged.publish(),
            previous_files=head.last_files,
            last_erasure=head.number + 1 if rewrite and rewrite.erased else head.last_erasure,
            capture=capture,
            rewrite=rewrite,
            rotation=details if isinstance(details, Rotation) else None,
        )
        _publish_entry(self.log.root, entry, self.key)
        self.log.head = entry
        kept = rewrite.kept if rewrite else self.record_files
        self.record_files = sorted([*kept, *entry.files], key=lambda file: file.first)
        self._begin_entry()
        return entry

    def close(self) -> None:
        self._background.close()

    def _send_batch(self) -> None:
        if self._batch:
            self._tree.extend([record.hash for record in self._batch])
            rows = to_arrow(self._batch)
            self._batch, self._batch_bytes = [], 0
            self._background.run(self._write_batch, rows)

    def _write_batch(self, rows: pa.Table) -> None:
        self.staged.write(rows)
        self.on_batch(rows)
