"""The files that a reader's views are built on."""

from dataclasses import dataclass
from pathlib import Path

from archiver.errors import CheckFailedError
from archiver.store import files
from archiver.store.entries import RecordFile
from archiver.store.log import Log
from archiver.tables import manifest as manifests
from archiver.tables.manifest import Manifest, TableFile


@dataclass(frozen=True)
class Sources:
    root: Path
    listed: dict[str, list[TableFile]]
    record_files: list[RecordFile]
    derived: dict[str, Path]
    """Rows that the listed files lack, derived for this reader alone."""

    def paths(self, table: str) -> list[Path]:
        found = [self.root / file.path for file in self._signed(table)]
        return [*found, self.derived[table]] if table in self.derived else found

    def check(self, table: str) -> None:
        for file in self._signed(table):
            files.check_sha256(self.root, file.path, file.sha256)

    def _signed(self, table: str) -> list[TableFile] | list[RecordFile]:
        return self.record_files if table == "records" else self.listed.get(table, [])


def usable_manifest(document: bytes | None, log: Log, checked: bool) -> Manifest | None:
    """With `checked`, a forged manifest is an error, and one that nobody signed is passed over."""
    try:
        manifest = manifests.parse(document) if document else None
    except CheckFailedError:
        if checked:
            raise
        return None
    if not document or not manifest or manifests.why_unusable(manifest, log):
        return None
    if checked:
        if manifest.key is None:
            return None
        manifests.check_signature(manifest, document, log)
    return manifest


def find_sources(log: Log, manifest: Manifest | None, scratch: Path) -> Sources:
    """Whatever the manifest does not cover is derived from the records into `scratch`."""
    record_files = log.record_files()
    derived: dict[str, Path] = {}
    if not manifest or manifest.entry < log.head.number:
        from archiver.tables.derive import Deriver  # Up-to-date tables are read without pyarrow.

        deriver = Deriver(scratch, every_table=not manifest)
        deriver.add_stored(log, record_files, log.entry(manifest.entry if manifest else 0).records.end)
        deriver.add_entries(log, manifest.entry + 1 if manifest else 0)
        derived = deriver.finish()
    return Sources(log.root, manifest.tables if manifest else {}, record_files, derived)
