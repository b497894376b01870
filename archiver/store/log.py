"""Reading the log. Nothing here costs more as the log grows, short of asking for every entry."""

import copy
import hashlib
import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from archiver.errors import HOW_TO_REPAIR, ArchiverError, DamagedFileError, UsageError
from archiver.store import files
from archiver.store.entries import Entry, RecordFile, entry_path, parse_entry

_SHARD = re.compile(r"[0-9]{6}")
_ENTRY = re.compile(r"[0-9]{9}\.entry")


class NoArchiveError(ArchiverError):
    """The directory holds no log."""

    def __init__(self, root: Path) -> None:
        if files.names_in(root / "records"):
            super().__init__(f"There is no archive at {root}: it has records, but its log is gone. {HOW_TO_REPAIR}")
        else:
            super().__init__(f"There is no archive at {root}. Check the path, or make a new one with `archiver init`.")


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


def refuse_inside_an_archive(path: Path) -> None:
    """For a place that a command is about to write to."""
    for folder in path.resolve().parents:
        with suppress(PermissionError):
            if newest_number(folder) is not None:
                raise UsageError(f"{path} is inside the archive or mirror in {folder}. Put it somewhere else.")


def read_document(root: Path, number: int) -> bytes:
    try:
        return (root / entry_path(number)).read_bytes()
    except OSError as error:
        raise files.as_damage(entry_path(number), error) from None


def parse_entry_at(document: bytes, number: int) -> Entry:
    entry = parse_entry(document, entry_path(number))
    if entry.number != number:
        raise DamagedFileError(entry_path(number), f"is out of place: it holds entry {entry.number}.")
    return entry


class Log:
    """The log up to the entry that was newest when it was opened."""

    def __init__(self, root: Path) -> None:
        self.root = root = root.resolve()
        number = newest_number(root)
        if number is None:
            raise NoArchiveError(root)
        self.head = self.entry(number)

    def up_to(self, number: int) -> Log:
        """The log as it was when that entry was the newest."""
        earlier = copy.copy(self)
        earlier.head = self.entry(number)
        return earlier

    def document(self, number: int) -> bytes:
        return read_document(self.root, number)

    def hash(self, number: int) -> str:
        return hashlib.sha256(self.document(number)).hexdigest()

    def contains(self, number: int, entry_hash: str) -> bool:
        try:
            return 0 <= number <= self.head.number and self.hash(number) == entry_hash
        except DamagedFileError:
            return False

    def entry(self, number: int) -> Entry:
        return parse_entry_at(self.document(number), number)

    def entries(self, start: int = 0) -> Iterator[Entry]:
        return map(self.entry, range(start, self.head.number + 1))

    def snapshot_entry(self, snapshot: int) -> Entry:
        """The entry that committed a snapshot; for snapshot 0, the first entry."""
        if snapshot == self.head.snapshot:
            entry = self.head
            while entry.number and not entry.capture:
                entry = self.entry(entry.number - 1)
            return entry
        # Other entries can only push a snapshot later, and by no more than their number.
        candidates = range(snapshot, snapshot + self.head.number - self.head.snapshot + 1)
        return self.entry(candidates[bisect_left(candidates, snapshot, key=lambda n: self.entry(n).snapshot)])

    def entry_adding(self, seq: int) -> Entry:
        numbers = range(self.head.number + 1)
        return self.entry(bisect_left(numbers, seq + 1, key=lambda n: self.entry(n).records.end))

    def unlinked_entries(self) -> Iterator[int]:
        """Those that do not have the hash that the next entry names. It is far quicker than checking signatures."""
        for number in range(self.head.number):
            try:
                is_linked = self.entry(number + 1).previous == self.hash(number)
            except DamagedFileError:
                is_linked = False
            if not is_linked:
                yield number

    def erasures(self, after: int) -> Iterator[Entry]:
        """The entries that erased anything since entry `after`, newest first."""
        number = self.head.last_erasure
        while number > after:
            yield self.entry(number)
            number = min(self.entry(number - 1).last_erasure, number - 1)

    def file_entries(self) -> Iterator[Entry]:
        """The entries that between them list the live record files, newest first."""
        number = self.head.last_files
        while number:
            entry = self.entry(number)
            yield entry
            if entry.previous_files >= number:
                raise DamagedFileError(entry_path(number), "was changed: it points forward in the log.")
            number = 0 if entry.rewrite else entry.previous_files

    def record_files(self) -> list[RecordFile]:
        """The live files, which between them have every record once, in order."""
        found: list[RecordFile] = []
        for entry in self.file_entries():
            found += entry.files
            found += entry.rewrite.kept if entry.rewrite else []
        return sorted(found, key=lambda file: file.first)
