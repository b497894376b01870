"""What a mirror has: log/ and records/ as in the archive, and a bookmark."""

import shutil
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from archiver.repository.replication.storage import Storage
from archiver.store import files
from archiver.store.entries import entry_number, entry_path

LOG, RECORDS, BOOKMARK = "log/", "records/", "mirror.json"
_MOST_BOOKMARK_BYTES = 4096
_MOST_ENTRY_BYTES = 256 << 20


class Bookmark(Struct, frozen=True):
    """Where the last finished mirroring stopped. It is unsigned: it saves requests, and vouches for nothing."""

    entry: Annotated[int, Meta(ge=0)]
    erased_copies: int = 0
    """Copies that may have erased content, and that the store would not delete."""
    retry_at: float | None = None
    """When to try again to delete what the store kept, in Unix time."""


def read_bookmark(storage: Storage) -> Bookmark | None:
    try:
        with storage.open(BOOKMARK) as stream:
            return msgspec.json.decode(stream.read(_MOST_BOOKMARK_BYTES), type=Bookmark)
    except FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        return None


def write_bookmark(storage: Storage, bookmark: Bookmark) -> None:
    storage.replace(BOOKMARK, msgspec.json.encode(bookmark) + b"\n")


def entry_numbers(storage: Storage, start: int = 0) -> set[int]:
    """The entries in the storage from `start` on. An unfinished mirroring can leave holes among them."""
    numbers = map(entry_number, storage.names(LOG, after=entry_path(start - 1) if start else ""))
    return {number for number in numbers if number is not None}


def read_entry(storage: Storage, number: int) -> bytes:
    with storage.open(entry_path(number)) as stream:
        return stream.read(_MOST_ENTRY_BYTES)


def download(storage: Storage, name: str, path: Path) -> None:
    with storage.open(name) as source, files.create(path) as target:
        shutil.copyfileobj(source, target, 1 << 20)
    files.sync(path)
