"""What a mirror holds: log/ and records/ as in the archive, and a bookmark."""

import re
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

import archiver
from archiver_s3.bucket import Bucket, Version

LOG, RECORDS, BOOKMARK = "log/", "records/", "mirror.json"
_MOST_BOOKMARK_BYTES = 4096


class Bookmark(Struct, frozen=True):
    """Where the last finished run stopped. It is unsigned: it saves requests, and vouches for nothing."""

    entry: Annotated[int, Meta(ge=0)]
    erased_copies: int = 0
    """Versions that may hold erased content, and that the store would not delete."""
    retry_at: float | None = None
    """When to try again to delete what the store kept, in Unix time."""


def read_bookmark(bucket: Bucket) -> tuple[Bookmark | None, str | None]:
    """The bookmark, if there is a readable one, and its object version."""
    content, version = bucket.read(BOOKMARK, _MOST_BOOKMARK_BYTES) or (b"", None)
    try:
        return msgspec.json.decode(content, type=Bookmark), version
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None, None


def write_bookmark(bucket: Bucket, bookmark: Bookmark, last_version: str | None) -> None:
    bucket.replace(BOOKMARK, msgspec.json.encode(bookmark) + b"\n")
    if last_version not in (None, "null"):  # S3 writes over the version that it calls "null".
        bucket.delete([Version(BOOKMARK, str(last_version))])


def entry_numbers(bucket: Bucket, start: int = 0) -> set[int]:
    """The entries in the mirror from `start` on. An unfinished run can leave holes among them."""
    names = bucket.names(LOG, after=archiver.entry_path(start - 1) if start else "")
    matches = (re.fullmatch(r"log/[0-9]{6}/([0-9]{9})\.entry", name) for name in names)
    return {int(match[1]) for match in matches if match and match[0] == archiver.entry_path(int(match[1]))}


def written_by(name: str) -> int:
    """The entry that a record file was written for, or 0 if this is no record file."""
    match = re.fullmatch(r"records/([0-9]{9,})-[0-9]+\.parquet", name)
    return int(match[1]) if match else 0
