"""Followers: whatever is derived from the records and kept beside them, such as the index and the tables.

A follower knows which records it has taken in. It knows them by number and not by file name, since
packing moves records into new files but never renumbers them. That makes every case the same one:
an empty follower, one that is behind, one that lost a piece, and one that dropped a file in which
something was erased all merely lack some records, and `catch_up` gives them those.
"""

from collections.abc import Sequence
from contextlib import closing
from typing import Protocol

import msgspec

from archiver import ranges
from archiver.background import Background
from archiver.errors import DamagedFileError
from archiver.ranges import Ranges
from archiver.store.entries import Entry, RecordFile
from archiver.store.log import Log
lazy from archiver.store.batch import Batch
lazy from archiver.store.record_files import read_batches
lazy from archiver.store.stubs import explanations_in, stubs_named_by


class Follower(Protocol):
    entry: int
    """The entry that was newest when it was last saved. It knows of no erasure after that."""

    def taken(self) -> Ranges:
        """The numbers of the records that it has taken in."""

    def take_in(self, batch: Batch) -> None:
        """Batches come from a running capture or from a record file, in any order."""

    def drop(self, records: Ranges, are_stubs: bool) -> None:
        """Forget at least these records, and leave nothing of them on disk. Stubs need not be taken in again."""


def catch_up(follower: Follower, log: Log, record_files: Sequence[RecordFile]) -> list[DamagedFileError]:
    """Bring a follower level with the log. Returns the files that it needed and that are damaged."""
    drop_what_was_erased(follower, log)
    taken = follower.taken()
    lacking = [(file, part) for file in record_files for part in ranges.left_out(taken, file.first, file.end)]
    if not lacking:
        return []
    damage = []
    with closing(Background()) as background:
        for file, (start, end) in lacking:
            try:
                for batch in read_batches(log.root, file, start, end):
                    background.run(follower.take_in, batch)
            except DamagedFileError as error:
                damage.append(error)
        background.wait()
    return damage


def drop_what_was_erased(follower: Follower, log: Log) -> None:
    if follower.entry < log.head.last_erasure:
        try:
            erasures = list(log.erasures(after=follower.entry))
        except DamagedFileError:
            follower.drop(ranges.EVERYTHING, are_stubs=False)
            return
        if stubs := _stubs_made_by(erasures, log):
            follower.drop(stubs, are_stubs=True)
        else:
            rewritten = ranges.union((file.first, file.end) for entry in erasures for file in entry.files)
            follower.drop(rewritten, are_stubs=False)


def _stubs_made_by(erasures: list[Entry], log: Log) -> Ranges | None:
    """None unless the entries' own records give the number of every stub."""
    try:
        live = log.record_files()
        explanations = (record for entry in erasures for record in explanations_in(log.root, live, entry.records))
        stubs = stubs_named_by(explanations)
    except DamagedFileError, msgspec.DecodeError:
        return None
    expected = sum(entry.rewrite.stub_count for entry in erasures if entry.rewrite)
    return stubs if ranges.count(stubs) == expected else None
