"""How much of an archive one verification reads. Whatever it reads is checked in full, and the rest is named."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from archiver import ranges
from archiver.errors import CheckFailedError
from archiver.ranges import Ranges
from archiver.store.entries import written_for
from archiver.store.log import Log
from archiver.tables import manifest as manifests

STRIPE = 500_000
"""Slices take turns at this many records. Records never change their numbers, so a packing moves none out of turn."""


class Slice(NamedTuple):
    number: int
    """From 1."""
    of: int


@dataclass(frozen=True)
class Extent:
    first_entry: int = 0
    records: Ranges = field(default_factory=lambda: ranges.EVERYTHING)
    """Only whole entries' records, since nothing less can be compared with a Merkle root."""
    unopened: tuple[str, ...] = ()
    """Kinds of record of which only the hash is read."""
    slice: Slice | None = None
    has_the_rest: bool = True
    """Whether it has what belongs to no record: archive.duckdb, superseded table files and the timestamps."""

    @property
    def has_every_record(self) -> bool:
        return self.records == ranges.EVERYTHING

    def has_any(self, first: int, end: int) -> bool:
        return bool(ranges.within(self.records, first, end))

    def has_all(self, first: int, end: int) -> bool:
        return ranges.count(ranges.within(self.records, first, end)) == end - first


WHOLE = Extent()
CORRECTIONS = Extent(unopened=("call", "production_run"), has_the_rest=False)


def since_entry(log: Log, number: int) -> Extent:
    """What came after an entry: its records, the older ones that were written into new files, and their tables."""
    new = log.entry(number).records.end
    pieces = [(file.first, file.end) for file in log.record_files() if (written_for(file.path) or 0) > number]
    pieces += [(first, end) for first, end in _table_parts(log.root) if end > new]
    records = ranges.add(_whole_entries(log, pieces), new, ranges.NO_END)
    oldest = records[0][0]
    return Extent(log.entry_adding(oldest).number - 1 if oldest < new else number, records, has_the_rest=False)


def one_slice(log: Log, chosen: Slice) -> Extent:
    starts = range(1 + (chosen.number - 1) * STRIPE, log.head.records.end, chosen.of * STRIPE)
    stripes = ranges.union((start, start + STRIPE) for start in starts)
    parts = [(first, end) for first, end in _table_parts(log.root) if ranges.within(stripes, first, first + 1)]
    return Extent(records=_whole_entries(log, stripes + parts), slice=chosen, has_the_rest=chosen.number == 1)


def _table_parts(root: Path) -> Ranges:
    with suppress(CheckFailedError):  # The check of the tables tells of that.
        if document := manifests.read_document(root):
            return [(part.first, part.end) for part in manifests.parse(document).parts]
    return []


def _whole_entries(log: Log, pieces: Iterable[tuple[int, int]]) -> Ranges:
    stored = ranges.within(ranges.union(pieces), 1, log.head.records.end)
    return ranges.union(
        (log.entry_adding(first).records.first, log.entry_adding(end - 1).records.end) for first, end in stored
    )
