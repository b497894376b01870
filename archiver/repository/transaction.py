"""Adding to the log. Nothing else writes an entry or a new record file.

A commit publishes the record files and then the entry, each by a hard link, which fails if the name is
taken. The entry's link is the commit. Record files have a random part in their names, so of two writers
that race for one entry number, one wins whole and the other changes nothing.
"""

import secrets
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from archiver import ranges
from archiver.background import Background
from archiver.errors import ArchiverError, LockedError
from archiver.ranges import Ranges
from archiver.repository.staging import Staging
from archiver.store import files
from archiver.store.batch import Batch, numbered, seal
from archiver.store.entries import (
    ENTRY_TYPES,
    FEATURE_OF_KIND,
    FORMAT,
    NAMESPACE,
    Added,
    Details,
    Entry,
    RecordFile,
    Rewrite,
    Timestamp,
    entry_path,
)
from archiver.store.log import Log
from archiver.store.lookup import RecordLookup
from archiver.store.merkle import MerkleRoot
from archiver.store.record_files import RecordFileWriter
from archiver.store.records import Draft, Record
from archiver.store.signing import SigningKey
from archiver.version import VERSION

_BATCH_BYTES = 4 << 20
_RECORD_OVERHEAD_BYTES = 400
_TOOL = f"archiver {VERSION}"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Transaction:
    """One entry in the making. Get one from a `Repository`, which also commits it."""

    def __init__(
        self,
        log: Log,
        staging: Staging,
        key: SigningKey,
        clock: Callable[[], datetime],
        is_snapshot: bool,
        on_sealed: Callable[[Batch], None] | None = None,
    ) -> None:
        """`on_sealed` sees each batch of new records before it is committed, on another thread."""
        self._head = log.head
        self._head_hash = log.hash(log.head.number)
        self._staging = staging
        self._key = key
        self._clock = clock
        self._on_sealed = on_sealed
        self.snapshot = log.head.snapshot + 1 if is_snapshot else log.head.snapshot
        self.next_seq = log.head.records.end
        self._tree = MerkleRoot()
        self._kinds: set[str] = set()
        self._unsealed: list[Record] = []
        self._unsealed_bytes = 0
        self._background = Background()
        self._open_file: RecordFileWriter | None = None
        self._files: list[RecordFile] = []
        """Their paths are names in the staging folder."""
        self._lookup = RecordLookup(staging.path)

    def append(self, drafts: Sequence[Draft]) -> list[Record]:
        now = (self._clock() - _EPOCH) // timedelta(microseconds=1)
        records = numbered(drafts, self.next_seq, self.snapshot, now)
        self.next_seq += len(records)
        self._kinds.update(draft.kind for draft in drafts)
        for record in records:  # One response can be many batches' worth.
            self._unsealed.append(record)
            self._unsealed_bytes += len(record.body) + _RECORD_OVERHEAD_BYTES
            if self._unsealed_bytes >= _BATCH_BYTES:
                self._seal()
        return records

    def appended(self, seq: int) -> Record:
        """A record that this transaction has added."""
        if self._unsealed and seq >= self._unsealed[0].seq:
            return self._unsealed[seq - self._unsealed[0].seq]
        self._background.wait()
        if self._open_file and seq >= self._open_file.first:
            self._finish_file()
        return self._lookup.get(self._files, seq)

    def add_replacement(self, batches: Iterable[Batch]) -> None:
        """Write committed records into a new file, which is to take the place of their old ones."""
        self._flush()
        for batch in batches:
            self._write(batch)
        self._finish_file()

    def commit(self, details: Details, unread: Ranges) -> Entry:
        """`unread` are the records that could not be consulted in deciding what this entry's records replace."""
        self._flush()
        head, entry_type = self._head, ENTRY_TYPES[type(details)]
        features = [*head.features, entry_type.feature, *map(FEATURE_OF_KIND.get, self._kinds)]
        of_its_type: dict[str, Any] = {"type": entry_type.name, entry_type.field: details}
        entry = Entry(
            format=FORMAT,
            archive=head.archive,
            number=head.number + 1,
            previous=self._head_hash,
            time=self._clock(),
            tool=_TOOL,
            key=self._key.public_key,
            snapshot=self.snapshot,
            records=Added(head.records.end, self._tree.count, self._tree.hexdigest()),
            files=[msgspec.structs.replace(file, path=f"records/{file.path}") for file in self._files],
            previous_files=head.last_files,
            last_erasure=head.number + 1 if isinstance(details, Rewrite) and details.stubs else head.last_erasure,
            last_timestamp=head.number + 1 if isinstance(details, Timestamp) else head.last_timestamp,
            features=sorted({feature for feature in features if feature}),
            unread=ranges.union([*head.unread, *unread]),
            **of_its_type,
        )
        for staged, listed in zip(self._files, entry.files, strict=True):
            self._staging.publish_new(self._staging.path / staged.path, listed.path)
        _publish_entry(self._staging, entry, self._key)
        # Only now: until the commit, a file's name in the staging folder shows whose it is.
        for staged in self._files:
            files.remove(self._staging.path / staged.path)
        return entry

    def close(self) -> None:
        self._background.close()

    def _seal(self) -> None:
        if self._unsealed:
            batch = seal(self._unsealed)
            self._tree.extend([record.hash for record in self._unsealed])
            self._unsealed, self._unsealed_bytes = [], 0
            self._background.run(self._write_new, batch)

    def _write_new(self, batch: Batch) -> None:
        if self._open_file and self._open_file.is_full:
            self._finish_file()
        self._write(batch)
        if self._on_sealed:
            self._on_sealed(batch)

    def _write(self, batch: Batch) -> None:
        if not self._open_file:
            name = f"{self._head.number + 1:09}-{secrets.randbelow(10**15):015}.parquet"
            self._open_file = RecordFileWriter(self._staging.path / name, batch.first)
        self._open_file.write(batch)

    def _finish_file(self) -> None:
        if self._open_file:
            self._files.append(self._open_file.finish(self._open_file.path.name))
            self._open_file = None

    def _flush(self) -> None:
        self._seal()
        self._background.wait()
        self._finish_file()


def start_log(staging: Staging, archive_id: str, key: SigningKey, now: datetime) -> None:
    first = Entry(
        format=FORMAT,
        archive=archive_id,
        number=0,
        type="init",
        previous=None,
        time=now,
        tool=_TOOL,
        key=key.public_key,
        snapshot=0,
        records=Added(first=1, count=0, root=MerkleRoot().hexdigest()),
        files=[],
        previous_files=0,
        last_erasure=0,
    )
    _publish_entry(staging, first, key)


def _publish_entry(staging: Staging, entry: Entry, key: SigningKey) -> None:
    name = entry_path(entry.number)
    staged = staging.write(key.sign_document(msgspec.json.encode(entry), NAMESPACE))
    try:
        staging.publish_new(staged, name)
    except FileExistsError:
        raise LockedError(
            f"Another archiver committed entry {entry.number} while this one was at work, so this one stopped "
            "and nothing is lost. Run it again. The file `lock` is never stale, so do not delete it."
        ) from None
    except OSError as error:
        if staged.stat().st_nlink == 1:
            raise
        raise ArchiverError(
            f"Entry {entry.number} was written, but the disk did not confirm it ({error.strerror}), so it "
            "may not survive a power cut. Check the disk; the next run goes on from whatever is there."
        ) from error
    files.remove(staged)
