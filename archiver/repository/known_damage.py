"""What a writer knows of damage to the log and the records, and how it looks for more."""

from collections.abc import Iterable, Sequence

import msgspec

from archiver.errors import DamagedFileError
from archiver.ranges import Ranges
from archiver.repository.staging import Staging
from archiver.store import damage, files
from archiver.store.entries import RecordFile, entry_number
from archiver.store.log import Log
from archiver.store.signing import sound_entry
from archiver.tables import manifest as manifests
from archiver.tables.manifest import Manifest, TableFile

_MOST_SUPERSEDED_FILES_CHECKED = 100


class KnownDamage:
    """It starts from the last writer's note, less the files that are sound again."""

    def __init__(self, staging: Staging, log: Log, record_files: Sequence[RecordFile]) -> None:
        """`log` and `record_files` are the repository's own, which move on with each commit."""
        self._staging = staging
        self._log = log
        self._record_files = record_files
        self.faults: dict[str, str] = {}
        """What is wrong with each damaged record file or log entry, by its path."""
        self.note(damage.still_damaged(log.root, record_files))
        noted_entries = map(entry_number, damage.read_known_damage(log.root))
        self._check_entries(number for number in noted_entries if number is not None and number <= log.head.number)

    def note(self, errors: Iterable[DamagedFileError]) -> None:
        self.faults |= {error.path: str(error) for error in errors}

    def records(self) -> Ranges:
        """The numbers of the records in the damaged files."""
        if not self.faults:
            return []
        return [(file.first, file.end) for file in self._record_files if file.path in self.faults]

    def check(self, record_files: Iterable[RecordFile]) -> bool:
        """Compare record files with their signed hashes. True if any is damaged."""
        found = damage.find_damage(self._log.root, record_files)
        self.note(found)
        return bool(found)

    def scrub(self, every_file: bool = False) -> None:
        """Check this snapshot's share of the files. A damaged table file is removed, so that it is derived again."""
        root, turn = self._log.root, self._log.head.snapshot
        manifest = manifests.read_signed(self._log)
        record_files, table_files = self._record_files, manifest.files() if manifest else []
        if not every_file:
            record_files = damage.due_for_a_check(root, record_files, turn)
            table_files = damage.due_for_a_check(root, table_files, turn)
        self.check(file for file in record_files if file.path not in self.faults)
        for error in damage.find_damage(root, table_files):
            files.remove(root / error.path)
        if manifest:
            self._scrub_superseded(manifest, turn)

    def look_again(self) -> None:
        """Forget what was known, and check every file and entry."""
        self.faults = {}
        self.scrub(every_file=True)
        self._check_entries(self._log.unlinked_entries())

    def save(self) -> None:
        if not self.faults:
            files.remove(self._log.root / damage.PATH)
        elif self.faults != damage.read_known_damage(self._log.root):
            self._staging.publish_over(self._staging.write(msgspec.json.encode(self.faults)), damage.PATH)

    def _scrub_superseded(self, manifest: Manifest, turn: int) -> None:
        """Table files that are kept a day for old readers: thousands of small ones, or a few large after a rebuild."""
        root = self._log.root
        paths = manifests.unlisted_files(root, manifest.files())
        shares = len(paths) // _MOST_SUPERSEDED_FILES_CHECKED + 1
        # Only their names still give their hashes.
        share = [TableFile(path, "", (root / path).stat().st_size) for path in paths[turn % shares :: shares]]
        for file in damage.due_for_a_check(root, share, turn // shares):
            if not manifests.matches_its_name(root, file.path):
                files.remove(root / file.path)

    def _check_entries(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            try:
                sound_entry(self._log.root, number)
            except DamagedFileError as error:
                self.note([error])
