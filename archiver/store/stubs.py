"""Stubs, and the records that explain them.

An entry that makes stubs adds records that say which, and why: an `erasure` for each call, a `member_erasure`,
or one `expiry`. The first two name their stubs by hash and by number. An expiry names them by number alone.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec
import pyarrow as pa

from archiver import ranges
from archiver.errors import CheckFailedError
from archiver.ranges import Ranges
from archiver.store.batch import Batch
from archiver.store.entries import Added, RecordFile, Rewrite, entry_path
from archiver.store.record_files import read_records
from archiver.store.records import SCHEMA, STUB_COLUMNS, Draft, Record

EXPLAINING_KINDS = ("erasure", "member_erasure", "expiry")


class Named(msgspec.Struct):
    """The stubs that one record explains. Release 0.1.0 wrote no ranges."""

    record_hashes: list[str] = []
    record_ranges: Ranges = []

    @property
    def count(self) -> int:
        return len(self.record_hashes) or ranges.count(self.record_ranges)


def named_by(explanation: Record | Draft) -> Named:
    return msgspec.json.decode(explanation.body, type=Named)


def stubs_named_by(explanations: Iterable[Record | Draft]) -> Ranges:
    return ranges.union(piece for explanation in explanations for piece in named_by(explanation).record_ranges)


def with_stubs(batch: Batch, stubs: Ranges) -> Batch:
    within = ranges.within(stubs, batch.first, batch.end)
    if not within:
        return batch
    kept: list[int | None] = list(range(batch.end - batch.first))
    for start, end in within:
        kept[start - batch.first : end - batch.first] = [None] * (end - start)
    rows = batch.rows()
    emptied = rows.take(pa.array(kept, pa.int32()))  # Taking a null gives a row of nulls.
    return Batch(pa.table([(rows if name in STUB_COLUMNS else emptied)[name] for name in SCHEMA.names], SCHEMA.names))


def explanations_in(root: Path, live: Sequence[RecordFile], added: Added) -> Iterator[Record]:
    records = read_records(root, live, [(added.first, added.end)])
    return (record for record in records if record.kind in EXPLAINING_KINDS)


def narrowed(explanation: Record, stubs: dict[int, str], snapshot: int) -> Draft | None:
    """The same explanation for an archive that ends at an earlier snapshot. `stubs` has its hashes by number."""
    body, named = msgspec.json.decode(explanation.body), named_by(explanation)
    if named.record_ranges:
        seqs = [seq for start, end in named.record_ranges for seq in range(start, end) if seq in stubs]
    else:
        seqs = [seq for seq, stub_hash in stubs.items() if stub_hash in named.record_hashes]
    if not seqs:
        return None
    body["record_ranges"] = ranges.of(seqs)
    if named.record_hashes:
        body["record_hashes"] = [stubs[seq] for seq in seqs]
    for counted in {"rows", "revisions", "test_runs"} & body.keys():
        body[counted] = [item for item in body[counted] if item["snapshot"] <= snapshot]
    return Draft(explanation.kind, explanation.key, msgspec.json.encode(body))


class StubCheck:
    """Checks that each stub is explained once, by a later entry, and that each explanation has its stubs.

    The explanations are read first, so memory grows with the erased records and not with the expired ones.
    The caller must check the explanations against their hashes, as it does every record.
    """

    def __init__(self, root: Path, live: Sequence[RecordFile], erasures: Iterable[tuple[int, Added, Rewrite]]) -> None:
        """`erasures` has the number, the `records` and the `rewrite` of every entry that made stubs."""
        self._by_hash: dict[str, tuple[int, Ranges]] = {}
        self._expired: list[tuple[int, int, int]] = []
        """The start and end of each range, and its entry."""
        self._unseen: dict[int, int] = {}
        """For each entry, how many of its stubs have yet to be seen."""
        self._explanations: set[int] = set()
        for number, added, rewrite in erasures:
            try:
                self._read(number, added, rewrite, explanations_in(root, live, added))
            except msgspec.DecodeError, pa.ArrowException, KeyError, TypeError:
                raise _mismatch(number) from None
        self._expired.sort()

    def _read(self, number: int, added: Added, rewrite: Rewrite, explanations: Iterable[Record]) -> None:
        hashes, expired = [], 0
        for record in explanations:
            named = named_by(record)
            self._explanations.add(record.seq)
            if record.kind == "expiry":
                self._expired += [(start, end, number) for start, end in named.record_ranges]
                expired += ranges.count(named.record_ranges)
            else:
                places = named.record_ranges or [(1, added.first)]
                self._by_hash |= dict.fromkeys(named.record_hashes, (number, places))
                hashes += named.record_hashes
            is_earlier = all(0 < start < end <= added.first for start, end in named.record_ranges)
            if not is_earlier or (named.record_ranges and ranges.count(named.record_ranges) != named.count):
                raise _mismatch(number)
        counts = len(set(hashes)) + expired, expired
        if counts != (rewrite.stub_count, rewrite.expired) or not set(rewrite.erased) <= set(hashes):
            raise _mismatch(number)
        self._unseen[number] = rewrite.stub_count

    def explains(self, stub: Record) -> bool:
        """Give it each stub once."""
        if erased := self._by_hash.pop(stub.hash.hex(), None):
            number, places = erased
            is_named = ranges.overlaps(places, stub.seq, stub.seq + 1)
        elif at := bisect_right(self._expired, stub.seq, key=lambda expired: expired[0]):
            _, end, number = self._expired[at - 1]
            is_named = stub.seq < end
        else:
            return False
        self._unseen[number] -= is_named
        return is_named

    def check_explanation(self, record: Record, entry: int) -> None:
        """For each record of `EXPLAINING_KINDS`. In an entry that made no stubs, it can only keep a call out."""
        if record.seq not in self._explanations and named_by(record).count:
            raise _mismatch(entry)

    def finish(self) -> None:
        """Call it after the archive's last stub."""
        for number, unseen in self._unseen.items():
            if unseen:
                raise _mismatch(number)


def _mismatch(entry: int) -> CheckFailedError:
    return CheckFailedError(f"{entry_path(entry)} does not match its erasure record or its stubs.")
