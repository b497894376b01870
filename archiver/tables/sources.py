"""The files that views are built on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from archiver.errors import DamagedFileError
from archiver.ranges import Ranges
from archiver.store import files
from archiver.store.damage import still_damaged
from archiver.store.entries import RecordFile
from archiver.store.following import catch_up
from archiver.store.log import Log
from archiver.tables.follower import TableFollower
from archiver.tables.manifest import Manifest, TableFile, files_by_table


@dataclass(frozen=True)
class Sources:
    root: Path
    published: dict[str, list[TableFile]]
    record_files: Sequence[RecordFile]
    unread: Ranges
    """The log's list of records that a later version may have replaced without naming them."""
    damaged_record_files: Sequence[str] = ()
    """If any is known, the `records` view can only fail."""
    derived: dict[str, list[Path]] = field(default_factory=dict)
    """Rows that the published files lack, derived for one reader alone."""

    def paths(self, table: str) -> list[Path]:
        return [self.root / file.path for file in self._signed(table)] + self.derived.get(table, [])

    def check(self, table: str) -> None:
        for file in self._signed(table):
            files.check_sha256(self.root, file.path, file.sha256)

    def _signed(self, table: str) -> Sequence[TableFile] | Sequence[RecordFile]:
        return self.record_files if table == "records" else self.published.get(table, [])


def find_sources(
    log: Log, manifest: Manifest | None, new_path: Callable[[str], Path]
) -> tuple[Sources, list[DamagedFileError]]:
    """Whatever the manifest does not cover is derived into new files. Also returns the damage that left rows out."""
    record_files = log.record_files()
    follower = TableFollower(log, manifest, new_path)
    damage = catch_up(follower, log, record_files)
    new = follower.finish()

    published = files_by_table(follower.parts, follower.blanks, follower.snapshots)
    derived = {table: [path] for table, path in new.blanks.items()}
    derived["snapshots"] = [new.snapshots] if new.snapshots else []
    for new_part in new.parts:
        for table, path in new_part.paths.items():
            derived.setdefault(table, []).append(path)
    damaged_paths = [error.path for error in damage + still_damaged(log.root, record_files)]
    sources = Sources(log.root, published, record_files, log.head.unread, damaged_paths, derived)
    return sources, [*damage, *new.skipped_entries.values()]
