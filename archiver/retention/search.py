"""Reading the records that a request concerns. The index only says where to look; every fact comes from a record."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from archiver import ranges
from archiver.errors import ArchiverError, DamagedFileError
from archiver.index.follower import PATH as INDEX_PATH
from archiver.index.follower import Index
from archiver.index.places import kind_label, object_label
from archiver.ranges import Ranges
from archiver.store.entries import RecordFile
from archiver.store.log import Log
from archiver.store.record_files import read_records
from archiver.store.records import Record

type Progress = Callable[[str, int, int], None]
"""It is told what is being done, how much of that is done, and of how much."""


def no_progress(doing: str, done: int, total: int) -> None:
    pass


class Search:
    """Without an index, or with one that lacks a file, every record is read. Damaged files are passed over."""

    def __init__(self, log: Log, index: Index | None, progress: Progress = no_progress) -> None:
        self.log = log
        self.files = log.record_files()
        self.damage: dict[RecordFile, DamagedFileError] = {}
        """The files that were needed and could not be read."""
        self._index = index if index and index.has_no_hole() else None
        self._progress = progress

    def unknown_damage(self) -> list[DamagedFileError]:
        """The damaged files of which not even the index can say what they had."""
        taken = self._index.taken() if self._index else []
        return [error for file, error in self.damage.items() if ranges.left_out(taken, file.first, file.end)]

    def damaged_records(self) -> Ranges:
        return ranges.union((file.first, file.end) for file in self.damage)

    def candidates(self, call_ids: Collection[str] = (), labels: Collection[str] = ()) -> Iterator[Record]:
        """In order, every record about these calls or with one of these labels, and perhaps others."""
        wanted = self._places(call_ids, labels)
        needed = [file for file in self.files if ranges.within(wanted, file.first, file.end)]
        for done, file in enumerate(needed):
            self._progress("Reading record files", done, len(needed))
            try:
                yield from (record for record in read_records(self.log.root, [file], wanted) if not record.is_stub)
            except DamagedFileError as error:
                self.damage[file] = error

    def of_kinds(self, *kinds: str) -> Iterator[Record]:
        return (record for record in self.candidates(labels=list(map(kind_label, kinds))) if record.kind in kinds)

    def newest_versions(self, kind: str, own_ids: Collection[str]) -> dict[str, Record]:
        """For objects that are about no call, by the last part of their key."""
        found = self.candidates(labels=[object_label(kind, own_id) for own_id in own_ids]) if own_ids else ()
        newest = {record.key.rpartition("/")[2]: record for record in found if record.kind == kind}
        return {own_id: newest[own_id] for own_id in own_ids if own_id in newest}

    def calls_in_damaged_files(self, call_ids: Collection[str]) -> set[str]:
        """Those that the index saw there before the damage."""
        if not (self._index and (damaged := self.damaged_records())):
            return set()
        return {
            call_id for call_id, seq in self._index.places.of_calls(call_ids) if ranges.within(damaged, seq, seq + 1)
        }

    def _places(self, call_ids: Collection[str], labels: Collection[str]) -> Ranges:
        if not self._index:
            return ranges.EVERYTHING
        try:
            seqs = [seq for _, seq in self._index.places.of_calls(call_ids)] + self._index.places.with_labels(labels)
        except ArchiverError:  # It is damaged, or a writer is at work on it.
            self._index = None
            return ranges.EVERYTHING
        head = self.log.head
        # No later version names one that was unread when it was stored.
        return ranges.union(
            [*ranges.of(seqs), *ranges.left_out(self._index.taken(), 1, head.records.end), *head.unread]
        )


@contextmanager
def search_without_the_lock(root: Path, progress: Progress = no_progress) -> Iterator[Search]:
    """For a preview, which writes nothing and need not wait for a snapshot."""
    log, index = Log(root), None
    with suppress(ArchiverError, OSError):
        index = Index(log.root / INDEX_PATH, log, read_only=True)
    try:
        yield Search(log, index, progress)
    finally:
        if index:
            index.close()
