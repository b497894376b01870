"""Reading the log. Nothing here costs more as the log grows, short of asking for every entry."""

import copy
import hashlib
import re
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path

from archiver.errors import ArchiverError, CheckFailedError
from archiver.store import files
from archiver.store.entries import Entry, RecordFile, entry_path, parse_entry

_SHARD = re.compile(r"[0-9]{6}")
_ENTRY = re.compile(r"[0-9]{9}\.entry")


class NoArchiveError(ArchiverError):
    """The directory holds no log."""


def listing(root: Path) -> tuple[list[int], list[str]]:
    """The numbers of the entries on disk, and the paths of whatever else lies among them."""
    numbers, strays = [], []
    for shard in files.names_in(root / "log"):
        if not (root / "log" / shard).is_dir():
            strays.append(f"log/{shard}")
        for name in files.names_in(root / "log" / shard):
            if _ENTRY.fullmatch(name) and name[:6] == shard:
                numbers.append(int(name[:9]))
            else:
                strays.append(f"log/{shard}/{name}")
    return numbers, strays


def newest_number(root: Path) -> int | None:
    for shard in filter(_SHARD.fullmatch, reversed(files.names_in(root / "log"))):
        for name in filter(_ENTRY.fullmatch, reversed(files.names_in(root / "log" / shard))):
            if name[:6] == shard:
                return int(name[:9])
    return None


class Log:
    """The log up to the entry that was newest when it was opened."""

    def __init__(self, root: Path) -> None:
        self.root = root = root.resolve()
        number = newest_number(root)
        if number is None:
            raise NoArchiveError(f"There is no archive at {root}. Run `archiver init`, or name one with --archive.")
        self.head = self.entry(number)

    def up_to(self, number: int) -> "Log":
        """The log as it was when that entry was the newest."""
        earlier = copy.copy(self)
        earlier.head = self.entry(number)
        return earlier

    def document(self, number: int) -> bytes:
        try:
            return (self.root / entry_path(number)).read_bytes()
        except FileNotFoundError:
            raise CheckFailedError(f"{entry_path(number)} is missing.") from None

    def hash(self, number: int) -> str:
        return hashlib.sha256(self.document(number)).hexdigest()

    def holds(self, number: int, entry_hash: str) -> bool:
        return 0 <= number <= self.head.number and self.hash(number) == entry_hash

    def entry(self, number: int) -> Entry:
        entry = parse_entry(self.document(number), entry_path(number))
        if entry.number != number:
            raise CheckFailedError(f"{entry_path(number)} is out of place: it holds entry {entry.number}.")
        return entry

    def entries(self, start: int = 0) -> Iterator[Entry]:
        return map(self.entry, range(start, self.head.number + 1))

    def snapshot_entry(self, snapshot: int) -> Entry:
        """The entry that committed a snapshot; for snapshot 0, the first entry."""
        # Other entries can only push a snapshot later, and by no more than their number.
        candidates = range(snapshot, snapshot + self.head.number - self.head.snapshot + 1)
        return self.entry(candidates[bisect_left(candidates, snapshot, key=lambda n: self.entry(n).snapshot)])

    def entry_adding(self, seq: int) -> Entry:
        numbers = range(self.head.number + 1)
        return self.entry(bisect_left(numbers, seq + 1, key=lambda n: self.entry(n).records.end))

    def record_files(self) -> list[RecordFile]:
        """The files that hold every record once, in order."""
        found: list[RecordFile] = []
        number = self.head.last_files
        while number:
            entry = self.entry(number)
            found += entry.files
            if entry.rewrite:
                found += entry.rewrite.kept
                break
            if entry.previous_files >= number:
                raise CheckFailedError(f"{entry_path(number)} was changed: it points forward in the log.")
            number = entry.previous_files
        return sorted(found, key=lambda file: file.first)
