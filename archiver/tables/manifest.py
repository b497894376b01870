"""The signed list of the table files, which says from which records each was derived."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from archiver.errors import DamagedFileError
from archiver.store import files
from archiver.store.log import Log
from archiver.tables.definitions import tables_version
lazy from archiver.store.signing import is_signed_document, sound_entry

PATH = "tables/manifest"
NAMESPACE = "archiver-tables"
TABLE_FILE_PATTERN = r"^tables/[a-z_]+/([0-9]{9,})-([0-9a-f]{16})\.parquet\Z"


class TableFile(Struct, frozen=True):
    path: Annotated[str, Meta(pattern=TABLE_FILE_PATTERN)]
    sha256: str
    size: int


class Part(Struct, frozen=True):
    """All that was derived from the records numbered `first` up to `end`: a file for each table that got rows."""

    first: int
    end: int
    files: dict[str, TableFile]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files.values())


class Manifest(Struct, frozen=True):
    archive: str
    entry: int
    entry_hash: str
    snapshot: int
    key: str | None
    """None after a rebuild without the signing key."""
    tables_version: str
    # Another release's manifest has the fields above, and need not have these.
    parts: list[Part] = []
    blanks: dict[str, TableFile] = {}
    """A file with no rows for each table that no part has, since a view takes its columns from a file."""
    snapshots: list[TableFile] = []
    """The `snapshots` table, which comes from log entries and not from records."""
    skipped_entries: list[int] = []
    """The entries that it lacks because they were damaged."""
    database_sha256: str = ""
    view_digests: dict[str, str] = {}
    """Of the SQL that made each view in archive.duckdb, so that the next writer can tell which have changed."""

    def tables(self) -> dict[str, list[TableFile]]:
        return files_by_table(self.parts, self.blanks, self.snapshots)

    def files(self) -> list[TableFile]:
        return [file for listed in self.tables().values() for file in listed]


def files_by_table(
    parts: list[Part], blanks: dict[str, TableFile], snapshots: list[TableFile]
) -> dict[str, list[TableFile]]:
    found = {table: [file] for table, file in blanks.items()} | {"snapshots": snapshots}
    for part in parts:
        for table, file in part.files.items():
            found.setdefault(table, []).append(file)
    return found


def files_on_disk(root: Path) -> list[str]:
    folders = files.names_in(root / "tables")
    return [f"tables/{folder}/{name}" for folder in folders for name in files.names_in(root / "tables" / folder)]


def unlisted_files(root: Path, listed: Iterable[TableFile]) -> list[str]:
    return sorted(set(files_on_disk(root)) - {file.path for file in listed})


def written_for(path: str) -> int | None:
    """The entry that was newest when a table file was written; None if the path is not that of a table file."""
    match = re.match(TABLE_FILE_PATTERN, path)
    return int(match[1]) if match else None


def matches_its_name(root: Path, path: str) -> bool:
    """Table files are named after their hash, so one that no manifest lists any more can still be checked."""
    match = re.match(TABLE_FILE_PATTERN, path)
    return not match or files.sha256(root / path).startswith(match[2])


def read_document(root: Path) -> bytes | None:
    try:
        return (root / PATH).read_bytes()
    except OSError as error:
        if isinstance(files.as_damage(PATH, error), DamagedFileError):
            return None
        raise


def parse(document: bytes, name: str = PATH) -> Manifest:
    try:
        return msgspec.json.decode(document.partition(b"\n")[0], type=Manifest)
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        raise DamagedFileError(name, "was changed: it is not readable.") from None


def check_signature(manifest: Manifest, document: bytes, log: Log, name: str = PATH) -> None:
    """It must be signed with the key of the entry that it describes, if the log has that entry."""
    key = log.entry(manifest.entry).key if log.contains(manifest.entry, manifest.entry_hash) else manifest.key
    if not key or manifest.key != key or not is_signed_document(document, key, NAMESPACE):
        raise DamagedFileError(name, "was changed: it is not signed with the archive's key.")


def is_ahead(manifest: Manifest, log: Log) -> bool:
    """Whether the tables were built from an entry of this archive that its log no longer has."""
    return manifest.archive == log.head.archive and not log.contains(manifest.entry, manifest.entry_hash)


def lost_entry(log: Log) -> int | None:
    """The entry that the tables were built from, if their signed manifest shows that the log has lost it."""
    document = read_document(log.root) or b""
    with suppress(DamagedFileError):
        manifest = parse(document)
        check_signature(manifest, document, log)
        # An old entry that is merely damaged is no sign that the log went back.
        if is_ahead(manifest, log) and (manifest.entry > log.head.number or sound_entry(log.root, manifest.entry)):
            return manifest.entry
    return None


def why_unusable(manifest: Manifest, log: Log) -> str | None:
    """Tables that merely lack something are usable: the rest is derived on top of them."""
    if not log.contains(manifest.entry, manifest.entry_hash):
        return "were built from another log"
    if manifest.tables_version != tables_version():
        return "were built by another release"
    return None


def usable(document: bytes | None, log: Log, checked: bool) -> Manifest | None:
    """With `checked`, a forged manifest is an error, and one that nobody signed is passed over."""
    try:
        manifest = parse(document) if document else None
    except DamagedFileError:
        if checked:
            raise
        return None
    if not document or not manifest or why_unusable(manifest, log):
        return None
    if checked:
        if manifest.key is None:
            return None
        check_signature(manifest, document, log)
    return manifest


def read_signed(log: Log) -> Manifest | None:
    """What a writer may build on."""
    with suppress(DamagedFileError):
        return usable(read_document(log.root), log, checked=True)
    return None
