"""The signed list of the table files, and whether it can be used with a given log."""

import os
from pathlib import Path
from typing import Annotated

import msgspec

from archiver.errors import CheckFailedError
from archiver.store.log import Log
from archiver.tables.definitions import tables_version

PATH = "tables/manifest"
NAMESPACE = "archiver-tables"
TABLE_FILE_PATTERN = r"^tables/[a-z_]+/([0-9]{9,})-([0-9a-f]{16})\.parquet\Z"


class TableFile(msgspec.Struct, frozen=True):
    path: Annotated[str, msgspec.Meta(pattern=TABLE_FILE_PATTERN)]
    sha256: str
    size: int


class Manifest(msgspec.Struct, frozen=True):
    archive: str
    entry: int
    entry_hash: str
    snapshot: int
    key: str | None
    """None after a rebuild without the signing key."""
    tables_version: str
    tables: dict[str, list[TableFile]]
    database_sha256: str = ""

    def files(self) -> list[TableFile]:
        return [file for listed in self.tables.values() for file in listed]


def read_document(root: Path) -> bytes | None:
    try:
        return (root / PATH).read_bytes()
    except FileNotFoundError:
        return None


def parse(document: bytes, name: str = PATH) -> Manifest:
    try:
        return msgspec.json.decode(document.partition(b"\n")[0], type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise CheckFailedError(f"{name} was changed: it is not readable.") from None


def check_signature(manifest: Manifest, document: bytes, log: Log, name: str = PATH) -> None:
    """It must be signed with the key of the entry that it describes."""
    from archiver.store.signing import is_signed_document  # Plain queries start sooner without it.

    key = log.entry(max(0, min(manifest.entry, log.head.number))).key
    if manifest.key != key or not is_signed_document(document, key, NAMESPACE):
        raise CheckFailedError(f"{name} was changed: it is not signed with the archive's key.")


def is_ahead(manifest: Manifest, log: Log) -> bool:
    """Whether the tables were built from an entry of this archive that its log no longer holds."""
    return manifest.archive == log.head.archive and not log.holds(manifest.entry, manifest.entry_hash)


def why_unusable(manifest: Manifest, log: Log) -> str | None:
    """Tables that are merely behind the log are usable: the rest is derived on top of them."""
    if not log.holds(manifest.entry, manifest.entry_hash):
        return "were built from another log"
    if manifest.tables_version != tables_version():
        return "were built by another release"
    if manifest.entry < log.head.last_erasure:
        return "were built before an erasure"
    if not all(os.path.exists(f"{log.root}/{file.path}") for file in manifest.files()):  # noqa: PTH110
        return "lack a file"
    return None
