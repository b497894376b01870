"""Finding damaged files, and reading the writers' note of those that wait for repair."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import msgspec

from archiver.errors import DamagedFileError
from archiver.store import files

PATH = "cache/damage.json"
_SCRUB_BYTES = 8 << 20


class SignedFile(Protocol):
    @property
    def path(self) -> str: ...
    @property
    def sha256(self) -> str: ...
    @property
    def size(self) -> int: ...


def find_damage(root: Path, signed_files: Iterable[SignedFile]) -> list[DamagedFileError]:
    damage = []
    for file in signed_files:
        try:
            files.check_sha256(root, file.path, file.sha256)
        except DamagedFileError as error:
            damage.append(error)
    return damage


def due_for_a_check[File: SignedFile](root: Path, signed_files: Sequence[File], turn: int) -> list[File]:
    """The files whose size is wrong, and a few more in rotation, so that rot is found while a copy still exists.

    With the files laid end to end, each turn takes those that start in the next stretch of `_SCRUB_BYTES`.
    That is every file of a small archive, and on average the same number of bytes however large it grows.
    """
    total = sum(file.size for file in signed_files)
    stretch = turn % (total // _SCRUB_BYTES + 1)
    due, offset = [], 0
    for file in signed_files:
        if offset // _SCRUB_BYTES == stretch or _size(root / file.path) != file.size:
            due.append(file)
        offset += file.size
    return due


def _size(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except OSError:
        return None


def read_known_damage(root: Path) -> dict[str, str]:
    """The path of each record file or log entry that a writer found damaged, and what is wrong with it."""
    with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
        return msgspec.json.decode((root / PATH).read_bytes(), type=dict[str, str])
    return {}


def still_damaged(root: Path, record_files: Iterable[SignedFile]) -> list[DamagedFileError]:
    """The note only says where to look, since someone may have put a file back by hand."""
    known = read_known_damage(root)
    return find_damage(root, [file for file in record_files if file.path in known])
