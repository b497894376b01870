"""The one door to an archive for everything that changes it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Self

import duckdb

from archiver import ranges
from archiver.errors import ArchiverError, CheckFailedError, DamagedFileError, UsageError
from archiver.index.follower import Index
from archiver.repository import leftovers, spares
from archiver.repository.followers import Followers
from archiver.repository.keys import KeyFiles
from archiver.repository.known_damage import KnownDamage
from archiver.repository.staging import Staging
from archiver.repository.transaction import Transaction
from archiver.repository.writer_lock import take_lock
from archiver.store import files
from archiver.store.batch import Batch
from archiver.store.entries import Capture, Details, Entry, HoldChange, RecordFile, Rewrite, Rotation, Timestamp
from archiver.store.log import Log, NoArchiveError, newest_number
from archiver.store.lookup import RecordLookup
from archiver.store.parquet import plan_merges
from archiver.store.record_files import read_batches
from archiver.store.records import Draft, Record
from archiver.store.signing import SigningKey, sound_entry
from archiver.store.stubs import named_by, stubs_named_by, with_stubs
from archiver.tables import manifest as manifests
from archiver.times import utc_now

_MOST_SMALL_FILES = 48
Clock = Callable[[], datetime]


@contextmanager
def locked(root: Path) -> Iterator[Staging]:
    """Take the writer's lock. It only spares a second writer its wasted work: no commit depends on it."""
    root = root.resolve()
    if newest_number(root) is None and not files.names_in(root / "records"):
        raise NoArchiveError(root)
    with closing(Staging(root)) as staging, closing(take_lock(staging)):
        yield staging


class Repository:
    """An archive that is open for writing.

    It owns the lock, the key and the followers. Each change is one transaction, which ends in one signed entry:

    - a snapshot: `begin_snapshot`, `append`, then `commit_snapshot`;
    - `pack`, `erase` and `replace_files`, which rewrite record files;
    - `commit_hold`, `commit_timestamp` and `commit_rotation`.

    A commit is durable by itself. `update_followers` then brings the derived files level, and if it is never
    reached, the next writer does that. Opening also finishes what a killed writer left half done.
    """

    def __init__(self, staging: Staging, keys: KeyFiles | None, clock: Clock = utc_now) -> None:
        """The caller holds the lock; `Repository.open` takes it."""
        self.clock = clock
        self.owner = staging.owner
        self._staging = staging
        self._keys = keys
        self._key: SigningKey | None = None
        self._transaction: Transaction | None = None
        self.mended = spares.put_back_from_spares(staging)
        """What was found wrong and put right on opening, for the user to hear of."""
        self.log = Log(staging.root)
        # A flipped bit in one of these could otherwise be signed into the next entry, or have a live file deleted.
        for number in self._needed_entries():
            sound_entry(self.log.root, number)
        self.record_files = self.log.record_files()
        self.damage = KnownDamage(staging, self.log, self.record_files)
        self.followers = Followers(staging, self.log, self.record_files, self.damage)
        self._lookup = RecordLookup(self.log.root)

    @classmethod
    @contextmanager
    def open(
        cls, root: Path, keys: KeyFiles | None, clock: Clock = utc_now, accept_shortened_log: bool = False
    ) -> Iterator[Self]:
        """Without `keys` nothing can be committed, and the tables are left unsigned."""
        with locked(root) as staging, closing(cls(staging, keys, clock)) as repository:
            repository.recover(accept_shortened_log)
            yield repository

    def recover(self, accept_shortened_log: bool = False) -> None:
        """Finish what a killed writer left half done."""
        if not accept_shortened_log and (lost := manifests.lost_entry(self.log)) is not None:
            raise CheckFailedError(
                f"This archive had reached log entry {lost}, which is now missing or different. "
                "`archiver repair --from` a backup or a mirror puts it back. If you went back to an older copy on "
                "purpose, `archiver rebuild` goes on from there."
            )
        for path in leftovers.clear_dead_writers(self._staging, self.log):
            self.mended.append(f"{path} belongs to no log entry, so it was moved to {leftovers.SET_ASIDE}/.")
        self.finish_erasure()

    def finish_erasure(self) -> None:
        leftovers.finish_erasure(self.log, self.record_files)

    def close(self) -> None:
        with ExitStack() as stack:
            stack.callback(leftovers.remove_uncommitted, self._staging.path, self.log)
            stack.callback(self.followers.close)
            self._end_transaction()

    @property
    def key(self) -> SigningKey:
        if not self._keys:
            raise UsageError("This needs the archive's signing key. Name its config with --config.")
        self._key = self._key or self._keys.current(self.log.head)
        return self._key

    @property
    def has_key(self) -> bool:
        with suppress(UsageError, PermissionError):
            return bool(self.key)
        return False

    def read(self, seq: int) -> Record | None:
        """A record by number, committed or not. None if its file is damaged."""
        if self._transaction and seq >= self.log.head.records.end:
            return self._transaction.appended(seq)
        if ranges.overlaps(self.damage.records(), seq, seq + 1):
            return None
        try:
            return self._lookup.get(self.record_files, seq)
        except DamagedFileError as error:
            self.damage.note([error])
            return None

    # Snapshots

    def begin_snapshot(self) -> None:
        """Whatever was appended and not committed is given up."""
        self._begin(self.key, on_sealed=self.followers.derive_ahead, is_snapshot=True)

    def continue_snapshot(self) -> None:
        """Begin the next snapshot of a long capture, which needs the index saved but can do without the tables."""
        self.followers.save_index()
        with suppress(OSError, duckdb.Error, ArchiverError):  # It is tried again, and reported, at the end.
            self._keep_spares()
            self.followers.save_tables(self.key)
        self.begin_snapshot()

    @property
    def index(self) -> Index:
        return self.followers.index

    def discard_index(self) -> None:
        """Give up what is not committed, and have the index filled again from the records."""
        self._end_transaction()
        self.followers.discard_index()

    @property
    def next_seq(self) -> int:
        return self._transaction.next_seq if self._transaction else self.log.head.records.end

    def append(self, drafts: Sequence[Draft]) -> None:
        """Add records to the snapshot. The index shows them at once."""
        assert self._transaction
        if drafts:
            self.index.take_in(Batch(self._transaction.append(drafts)))

    def commit_snapshot(self, capture: Capture) -> Entry:
        return self._commit(capture, unread=self.followers.unread())

    # Rewriting record files

    def pack(self) -> None:
        """Merge small record files once they have piled up. Damaged ones, and those before them, wait for repair."""
        damaged_up_to = max((end for _, end in self.damage.records()), default=0)
        sound = [file for file in self.record_files if file.first >= damaged_up_to]
        groups = [sound[at.start : at.stop] for at in plan_merges([file.size for file in sound], _MOST_SMALL_FILES)]
        if not groups:
            return
        if self.damage.check([file for group in groups for file in group]):
            self.pack()
            return
        self.replace_files([(group, self._batches_of(group)) for group in groups])

    def erase(
        self,
        explanations: Sequence[Draft],
        on_progress: Callable[[int, int], None],
        unread: ranges.Ranges | None = None,
    ) -> Entry:
        """Put stubs in place of the records that these name, in one entry with them.

        `on_progress` is told how many records have been written again, and of how many. `unread` are damaged
        records among which an explanation's earlier version may be.
        """
        stubs = stubs_named_by(explanations)
        touched = [file for file in self.record_files if ranges.within(stubs, file.first, file.end)]
        written, total = 0, sum(file.count for file in touched)

        def rewritten(file: RecordFile) -> Iterator[Batch]:
            nonlocal written
            for batch in self._batches_of([file]):
                yield with_stubs(batch, stubs)
                written += batch.end - batch.first
                on_progress(written, total)

        replacements = [([file], rewritten(file)) for file in touched]
        return self.replace_files(replacements, explanations, ranges.count(stubs), unread)

    def replace_files(
        self,
        replacements: Sequence[tuple[Sequence[RecordFile], Iterable[Batch]]],
        explanations: Sequence[Draft] = (),
        stubs: int = 0,
        unread: ranges.Ranges | None = None,
    ) -> Entry:
        """Each replacement is some neighbouring files, and the records of the one file that takes their place."""
        transaction = self._begin(self.key)
        transaction.append(explanations)
        for _, batches in replacements:
            transaction.add_replacement(batches)
        retired = [file.path for old_files, _ in replacements for file in old_files]
        for path in retired:
            files.start_grace(self.log.root / path)
        kept = [file for file in self.record_files if file.path not in retired]
        expired = sum(named_by(draft).count for draft in explanations if draft.kind == "expiry")
        entry = self._commit(Rewrite(retired, kept, stubs, expired), unread)
        self.finish_erasure()
        leftovers.remove_past_their_grace(self.log, self.record_files)
        return entry

    def _batches_of(self, record_files: Sequence[RecordFile]) -> Iterator[Batch]:
        for file in record_files:
            yield from read_batches(self.log.root, file)

    # Entries that change no record file

    def commit_hold(self, change: HoldChange, drafts: Sequence[Draft]) -> Entry:
        self._begin(self.key).append(drafts)
        return self._commit(change)

    def commit_timestamp(self, token: bytes) -> Entry:
        """The token must be over the hash of the newest entry."""
        self._begin(self.key)
        return self._commit(Timestamp(token))

    def commit_rotation(self, rotation: Rotation, new_key: SigningKey) -> None:
        self._begin(new_key)
        self._commit(rotation)
        self._key = new_key

    # What every transaction shares

    def update_followers(self) -> None:
        """Call it when there is nothing more to commit."""
        self._end_transaction()
        self._keep_spares()
        self.followers.save(self.key if self.has_key else None)

    def rebuild_followers(self) -> None:
        self._keep_spares()
        self.followers.rebuild(self.key if self.has_key else None)

    def _keep_spares(self) -> None:
        spares.keep_spares(self._staging, self.log, self._needed_entries())

    def _begin(
        self, key: SigningKey, on_sealed: Callable[[Batch], None] | None = None, is_snapshot: bool = False
    ) -> Transaction:
        self._end_transaction()
        self._transaction = Transaction(self.log, self._staging, key, self.clock, is_snapshot, on_sealed)
        return self._transaction

    def _commit(self, details: Details, unread: ranges.Ranges | None = None) -> Entry:
        assert self._transaction
        entry = self._transaction.commit(details, unread or [])
        self._end_transaction()
        self.log.head = entry
        kept = entry.rewrite.kept if entry.rewrite else self.record_files
        self.record_files[:] = sorted([*kept, *entry.files], key=lambda file: file.first)
        return entry

    def _end_transaction(self) -> None:
        if self._transaction:
            self._transaction.close()
            self._transaction = None

    def _needed_entries(self) -> set[int]:
        head = self.log.head
        since_the_last_snapshot = range(self.log.snapshot_entry(head.snapshot).number, head.number + 1)
        return {*since_the_last_snapshot, *(entry.number for entry in self.log.file_entries())}
