"""Keeping the index and the tables level with the log, whatever state they are found in."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import duckdb
import msgspec

from archiver import ranges
from archiver.errors import DamagedFileError
from archiver.index.database import IndexDamagedError
from archiver.index.follower import Index
from archiver.ranges import Ranges
from archiver.repository.staging import Staging
from archiver.repository.table_publisher import TablePublisher
from archiver.store import damage, files
from archiver.store.batch import Batch
from archiver.store.entries import RecordFile, entry_number
from archiver.store.following import catch_up
from archiver.store.log import Log
from archiver.store.signing import SigningKey, sound_entry
from archiver.tables import manifest as manifests

_INDEX = "cache/index.sqlite"


class Followers:
    """Neither needs a person: what is damaged in one is dropped, and filled again from the records.

    A damaged record file is different. The followers keep what they took from it, and do without what they had
    not, until it is repaired.
    """

    def __init__(self, staging: Staging, log: Log, record_files: Sequence[RecordFile]) -> None:
        """`log` and `record_files` are the repository's own, which move on with each commit."""
        self._staging = staging
        self._log = log
        self._record_files = record_files
        self._index: Index | None = None
        self._tables: TablePublisher | None = None
        self.damage: dict[str, str] = {}
        """The path of each record file or log entry that is known to be damaged, and what is wrong with it."""
        self.note_damage(damage.still_damaged(log.root, record_files))
        known_entries = map(entry_number, damage.read_known_damage(log.root))
        self._check_entries(number for number in known_entries if number is not None and number <= log.head.number)

    # Damage

    def note_damage(self, errors: Iterable[DamagedFileError]) -> None:
        self.damage |= {error.path: str(error) for error in errors}

    def damaged_records(self) -> Ranges:
        if not self.damage:
            return []
        return [(file.first, file.end) for file in self._record_files if file.path in self.damage]

    def check(self, record_files: Iterable[RecordFile]) -> bool:
        """Compare record files with their signed hashes. True if any is damaged."""
        found = damage.find_damage(self._log.root, record_files)
        self.note_damage(found)
        return bool(found)

    def _check_entries(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            try:
                sound_entry(self._log.root, number)
            except DamagedFileError as error:
                self.note_damage([error])

    def scrub(self, everything: bool = False) -> None:
        """Check this snapshot's share of the files. A damaged table file is removed, so that it is derived again."""
        root, turn = self._log.root, self._log.head.snapshot
        manifest = manifests.read_signed(self._log)
        record_files, table_files = self._record_files, manifest.files() if manifest else []
        if not everything:
            record_files = damage.due_for_a_check(root, record_files, turn)
            table_files = damage.due_for_a_check(root, table_files, turn)
        self.check(file for file in record_files if file.path not in self.damage)
        for error in damage.find_damage(root, table_files):
            files.remove(root / error.path)

    def _check_everything(self) -> None:
        self.scrub(everything=True)
        self._check_entries(self._log.unlinked_entries())

    def _save_damage(self) -> None:
        if not self.damage:
            files.remove(self._log.root / damage.PATH)
        elif self.damage != damage.read_known_damage(self._log.root):
            self._staging.publish_over(self._staging.write(msgspec.json.encode(self.damage)), damage.PATH)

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
        self.note_damage(catch_up(self.index, self._log, self._record_files))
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
            if not path.startswith(_INDEX):  # It would keep what is erased from this one.
                files.remove(root / path)
        if not (root / _INDEX).exists():
            self._staging.publish_over(self._staging.write(b""), _INDEX)
        index = Index(root / _INDEX, self._log)
        try:
            self.note_damage(catch_up(index, self._log, self._record_files))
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
            self._tables = self._tables or TablePublisher(self._staging, self._log)
            self._tables.take_in(batch)
        except Exception:
            # The evidence comes first. `save` derives these records again, and reports what fails then.
            self._tables = None

    def save_tables(self, key: SigningKey | None, afresh: bool = False) -> None:
        try:
            self._publish_tables(key, afresh)
        except (DamagedFileError, duckdb.Error):
            self.scrub(everything=True)
            self._publish_tables(key, afresh)
        finally:
            with suppress(OSError):
                self._save_damage()

    def _publish_tables(self, key: SigningKey | None, afresh: bool) -> None:
        tables, self._tables = self._tables or TablePublisher(self._staging, self._log, afresh), None
        self.note_damage(catch_up(tables, self._log, self._record_files))
        self.note_damage(tables.publish(self._record_files, sorted(self.damage), key))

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

    def after_repair(self, has_other_entries: bool) -> None:
        """Look again at every file. With `has_other_entries`, rows may have been derived from damaged ones."""
        self.damage = {}
        self._check_everything()
        if has_other_entries and (manifest := manifests.read_signed(self._log)):
            for file in manifest.snapshots:
                files.remove(self._log.root / file.path)

    def rebuild(self, key: SigningKey | None) -> None:
        """Trust nothing that is derived. But beside a damaged file, that may be the last copy of what it had."""
        self._check_everything()
        if self.damage:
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
