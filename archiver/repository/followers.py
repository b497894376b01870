"""Keeping the index and the tables level with the log, whatever state they are found in."""

from collections.abc import Sequence
from contextlib import suppress

import duckdb

from archiver import ranges
from archiver.errors import DamagedFileError
from archiver.index.database import IndexDamagedError
from archiver.index.follower import PATH as INDEX_PATH
from archiver.index.follower import Index
from archiver.ranges import Ranges
from archiver.repository.known_damage import KnownDamage
from archiver.repository.staging import Staging
from archiver.repository.table_publisher import TablePublisher
from archiver.store import files
from archiver.store.batch import Batch
from archiver.store.entries import RecordFile
from archiver.store.following import catch_up
from archiver.store.log import Log
from archiver.store.signing import SigningKey
from archiver.tables import manifest as manifests


class Followers:
    """Neither needs a person: what is damaged in one is dropped, and filled again from the records.

    A damaged record file is different. The followers keep what they took from it, and do without what they had
    not, until it is repaired.
    """

    def __init__(self, staging: Staging, log: Log, record_files: Sequence[RecordFile], damage: KnownDamage) -> None:
        """`log` and `record_files` are the repository's own, which move on with each commit."""
        self._staging = staging
        self._log = log
        self._record_files = record_files
        self._index: Index | None = None
        self._tables: TablePublisher | None = None
        self._damage = damage

    # The index

    @property
    def index(self) -> Index:
        """Opened, and brought level with the log, when it is first asked for."""
        if self._index is None:
            try:
                self._index = self._open_index()
            except IndexDamagedError:
                self.discard_index()
                self._index = self._open_index()
        return self._index

    def unread(self) -> Ranges:
        """The committed records that the index has to do without."""
        return ranges.left_out(self.index.taken(), 1, self._log.head.records.end)

    def save_index(self) -> None:
        self._damage.note(catch_up(self.index, self._log, self._record_files))
        self.index.save(self._log)

    def discard_index(self) -> None:
        self.close()
        for path in self._index_files():
            files.remove(self._log.root / path)

    def _index_files(self) -> list[str]:
        """The index, its journal, and any index that another release made."""
        return [f"cache/{name}" for name in files.names_in(self._log.root / "cache") if name.startswith("index")]

    def _open_index(self) -> Index:
        root = self._log.root
        for path in self._index_files():
            if not path.startswith(INDEX_PATH):  # It would keep what is erased from this one.
                files.remove(root / path)
        if not (root / INDEX_PATH).exists():
            self._staging.publish_over(self._staging.write(b""), INDEX_PATH)
        index = Index(root / INDEX_PATH, self._log)
        try:
            self._damage.note(catch_up(index, self._log, self._record_files))
            if index.entry != self._log.head.number:
                index.save(self._log)
        except BaseException:
            index.close()
            raise
        return index

    # The tables

    def derive_ahead(self, batch: Batch) -> None:
        """Derive new records before their commit, so that `save` has little left to do."""
        try:
            self._tables = self._tables or TablePublisher(self._staging, self._log, beside_capture=True)
            self._tables.take_in(batch)
        except Exception:
            # The evidence comes first. `save` derives these records again, and reports what fails then.
            self._tables = None

    def save_tables(self, key: SigningKey | None, afresh: bool = False) -> None:
        try:
            self._publish_tables(key, afresh)
        except DamagedFileError, duckdb.Error:
            self._damage.scrub(every_file=True)
            self._publish_tables(key, afresh)
        finally:
            with suppress(OSError):
                self._damage.save()

    def _publish_tables(self, key: SigningKey | None, afresh: bool) -> None:
        tables, self._tables = self._tables or TablePublisher(self._staging, self._log, afresh), None
        self._damage.note(catch_up(tables, self._log, self._record_files))
        self._damage.note(tables.publish(self._record_files, sorted(self._damage.faults), key))

    # Both

    def save(self, key: SigningKey | None) -> None:
        """An index that does not exist yet is left for the next snapshot to fill."""
        try:
            if self._index or self._index_files():
                self.save_index()
        except IndexDamagedError:
            self.discard_index()
        finally:
            self._close_index()  # Its memory is of more use to the tables.
            self.save_tables(key)

    def forget_snapshots(self) -> None:
        """Have that table derived again, since its rows may have come from entries that were damaged."""
        if manifest := manifests.read_signed(self._log):
            for file in manifest.snapshots:
                files.remove(self._log.root / file.path)

    def rebuild(self, key: SigningKey | None) -> None:
        """Trust nothing that is derived. But beside a damaged file, that may be the last copy of what it had."""
        self._damage.look_again()
        if self._damage.faults:
            self.save(key)
            return
        self.discard_index()
        self.save_tables(key, afresh=True)

    def close(self) -> None:
        """Whatever was taken in and not saved is forgotten."""
        self._tables = None
        self._close_index()

    def _close_index(self) -> None:
        if self._index:
            self._index.close()
            self._index = None
