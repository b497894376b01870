"""Putting newly derived table files, the manifest and archive.duckdb into the archive."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import pyarrow.parquet as pq

from archiver import ranges
from archiver.errors import DamagedFileError
from archiver.ranges import Ranges
from archiver.repository.staging import Staging
from archiver.store import files
from archiver.store.entries import RecordFile
from archiver.store.log import Log
from archiver.store.parquet import plan_merges, row_groups
from archiver.store.signing import SigningKey
from archiver.tables import database
from archiver.tables import manifest as manifests
from archiver.tables.database import Origin
from archiver.tables.definitions import tables_version
from archiver.tables.follower import TableFollower
from archiver.tables.manifest import Manifest, Part, TableFile
from archiver.tables.writing import TableWriter

_MOST_SMALL_FILES = 8
_FULL_PART_BYTES = 3 << 20
"""It bounds how much has to be derived again when one record of a merged part is erased."""


class TablePublisher(TableFollower):
    """New files go in beside the old ones, and the manifest's rename swaps them in. It publishes once."""

    def __init__(self, staging: Staging, log: Log, afresh: bool = False, beside_capture: bool = False) -> None:
        self._staging = staging
        published = manifests.read_signed(log)
        self._before = None if afresh else published
        super().__init__(log, self._before, staging.new_path, beside_capture)
        if published:  # Even afresh, files that are known to be free of erased content stay until the swap.
            self.entry = published.entry

    def drop(self, records: Ranges, are_stubs: bool) -> None:
        """Files go at once, with no day of grace. The manifest stays behind the erasure until all of them have."""
        super().drop(records, are_stubs)
        kept = manifests.files_by_table(self.parts, self.blanks, self.snapshots)
        self._remove_database()
        for path in manifests.unlisted_files(self._log.root, [file for listed in kept.values() for file in listed]):
            files.remove(self._log.root / path)

    def publish(
        self, record_files: Sequence[RecordFile], damaged: Sequence[str], key: SigningKey | None
    ) -> list[DamagedFileError]:
        """`damaged` are the files that are known to be. Returns the damage that was met in the log."""
        head, new = self._log.head, self.finish()
        on_disk_before = manifests.files_on_disk(self._log.root)
        parts = self.parts + [Part(part.first, part.end, self._adopt_all(part.paths)) for part in new.parts]
        snapshots = self.snapshots + ([self._adopt("snapshots", new.snapshots)] if new.snapshots else [])
        manifest = Manifest(
            archive=head.archive,
            entry=head.number,
            entry_hash=self._log.hash(head.number),
            snapshot=head.snapshot,
            key=key.public_key if key else None,
            tables_version=tables_version(),
            parts=self._merged_parts(sorted(parts, key=lambda part: part.first)),
            blanks=self.blanks | self._adopt_all(new.blanks),
            snapshots=self._merged_snapshots(snapshots),
            skipped_entries=sorted(new.skipped_entries),
        )
        lacks_rows = bool(ranges.left_out(self.taken(), 1, head.records.end) or new.skipped_entries)
        if lacks_rows:  # Nothing could tell another client that its answers are short.
            self._remove_database()
            self._staging.publish_over(self._staging.write(_signed(manifest, key)), manifests.PATH)
        else:
            damaged_record_files = [file.path for file in record_files if file.path in damaged]
            self._publish_with_database(Origin.of(manifest, self._log.root, damaged_record_files), record_files, key)
            # Only now, since older files may be all that is left of a damaged one's rows.
            self._clear_unlisted(manifest, on_disk_before)
        return list(new.skipped_entries.values())

    def _publish_with_database(
        self, origin: Origin, record_files: Sequence[RecordFile], key: SigningKey | None
    ) -> None:
        staged = self._staging.new_path(database.PATH)
        sources = origin.sources(record_files, self._log.head.unread)
        digests = database.write_database(staged, sources, _signed(origin, key), self._before)
        manifest = msgspec.structs.replace(origin.manifest, database_sha256=files.sha256(staged), view_digests=digests)
        if self._before is None or self._before.entry == manifest.entry:
            # After a crash between the two renames, an old file of the same entry would look altered.
            self._remove_database()
        self._staging.publish_over(self._staging.write(_signed(manifest, key)), manifests.PATH)
        # A client that opened the old file for writing may have left a journal, which does not fit the new.
        files.remove(self._log.root / database.JOURNAL)
        self._staging.publish_over(staged, database.PATH)

    def _remove_database(self) -> None:
        for path in (database.PATH, database.JOURNAL):
            files.remove(self._log.root / path)

    def _adopt_all(self, staged: dict[str, Path]) -> dict[str, TableFile]:
        return {table: self._adopt(table, path) for table, path in staged.items()}

    def _adopt(self, table: str, staged: Path) -> TableFile:
        digest, size = files.sha256(staged), staged.stat().st_size
        path = f"tables/{table}/{self._log.head.number:09}-{digest[:16]}.parquet"
        self._staging.publish_over(staged, path)
        return TableFile(path, digest, size)

    def _merged_parts(self, parts: list[Part]) -> list[Part]:
        for at in reversed(plan_merges([part.size for part in parts], _MOST_SMALL_FILES, _FULL_PART_BYTES)):
            group = parts[at.start : at.stop]
            if sum(part.end - part.first for part in group) == group[-1].end - group[0].first:  # It has no hole.
                tables = manifests.files_by_table(group, {}, [])
                merged = {table: self._merged(table, listed) for table, listed in tables.items() if listed}
                parts[at.start : at.stop] = [Part(group[0].first, group[-1].end, merged)]
        return parts

    def _merged_snapshots(self, listed: list[TableFile]) -> list[TableFile]:
        for at in reversed(plan_merges([file.size for file in listed], _MOST_SMALL_FILES)):
            listed[at.start : at.stop] = [self._merged("snapshots", listed[at.start : at.stop])]
        return listed

    def _merged(self, table: str, listed: list[TableFile]) -> TableFile:
        if len(listed) == 1:
            return listed[0]
        root = self._log.root
        for file in listed:
            files.check_sha256(root, file.path, file.sha256)
        writer = TableWriter(table, self._staging.new_path(table), pq.read_schema(root / listed[0].path))
        for file in listed:
            for rows in row_groups(root / file.path):
                writer.write(rows)
        writer.close()
        return self._adopt(table, writer.path)

    def _clear_unlisted(self, manifest: Manifest, on_disk_before: list[str]) -> None:
        """A file that some reader may have open gets a day of grace. One that no manifest ever listed does not."""
        root, before = self._log.root, self._before
        unlisted = manifests.unlisted_files(root, manifest.files())
        was_listed = {file.path for file in before.files()} if before else set(on_disk_before)
        for path in unlisted:
            number = manifests.written_for(path)
            if path in was_listed and (before or manifests.matches_its_name(root, path)):
                files.start_grace(root / path)
            elif not before or (number or 0) > before.entry or files.is_past_its_grace(root / path):
                files.remove(root / path)


def _signed(statement: Manifest | Origin, key: SigningKey | None) -> bytes:
    line = msgspec.json.encode(statement)
    return key.sign_document(line, manifests.NAMESPACE) if key else line + b"\n"
