"""Proof that one record is in a signed log entry, which shows nothing of the records beside it."""

import struct
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import pyarrow.parquet as pq
from msgspec import Struct

from archiver import ranges
from archiver.errors import CheckFailedError
from archiver.ranges import Ranges
from archiver.store.entries import Entry, RecordFile
from archiver.store.log import Log
from archiver.store.merkle import audit_paths, root_from_path
from archiver.store.record_files import read_records
from archiver.store.records import SALT_BYTES, Record


class Inclusion(Struct):
    """That a record with this hash is in an entry. It shows nothing of what the record says. Bytes are in hex."""

    record_hash: str
    seq: int
    entry: int
    path: list[str]

    def holds_in(self, entry: Entry) -> bool:
        try:
            leaf, path = bytes.fromhex(self.record_hash), list(map(bytes.fromhex, self.path))
        except ValueError:
            return False
        root = root_from_path(leaf, self.seq - entry.records.first, entry.records.count, path)
        return root is not None and root.hex() == entry.records.root and {len(node) for node in (leaf, *path)} == {32}


class Proof(Inclusion):
    """An inclusion, and the record's fields as they are hashed."""

    snapshot: int
    observed_at: int
    replaces: int | None
    missing: bool
    kind: str
    key: str
    subject: str | None
    context: str
    body: str
    salt: str

    def record(self) -> Record:
        numbers = (self.seq, self.snapshot, self.observed_at, self.replaces or None, self.missing)
        texts = (self.kind, self.key, self.subject or None, self.context)
        return Record(*numbers, *texts, self.body.encode(), bytes.fromhex(self.salt), bytes.fromhex(self.record_hash))

    def holds_in(self, entry: Entry) -> bool:
        try:
            record = self.record()
            is_its_hash = len(record.salt) == SALT_BYTES and record.compute_hash() == record.hash
        except ValueError, struct.error:
            return False
        return is_its_hash and super().holds_in(entry)


def prove_records(log: Log, seqs: Iterable[int]) -> Iterator[Proof]:
    """In the order of their numbers."""
    live, wanted = log.record_files(), sorted(set(seqs))
    records = read_records(log.root, live, ranges.of(wanted))
    for (entry, found), r in zip(_inclusions(log, live, wanted), records, strict=True):
        fields = (r.snapshot, r.observed_at, r.replaces, r.missing, r.kind, r.key, r.subject, r.context)
        proof = Proof(found.record_hash, found.seq, found.entry, found.path, *fields, r.body.decode(), r.salt.hex())
        yield _checked(proof, entry)


def prove_inclusion(log: Log, seqs: Iterable[int]) -> Iterator[Inclusion]:
    for entry, inclusion in _inclusions(log, log.record_files(), sorted(set(seqs))):
        yield _checked(inclusion, entry)


def _checked[AnyProof: Inclusion](proof: AnyProof, entry: Entry) -> AnyProof:
    if not proof.holds_in(entry):
        raise CheckFailedError(f"Record {proof.seq} is not the one that log entry {entry.number} signed.")
    return proof


def _inclusions(log: Log, live: Sequence[RecordFile], seqs: list[int]) -> Iterator[tuple[Entry, Inclusion]]:
    entries: list[Entry] = []
    for seq in seqs:
        if not entries or seq >= entries[-1].records.end:
            entries.append(log.entry_adding(seq))
    hashes = _hashes(log.root, live, [(entry.records.first, entry.records.end) for entry in entries])
    for entry in entries:
        added = entry.records
        leaves = list(islice(hashes, added.count))
        cited = seqs[bisect_left(seqs, added.first) : bisect_left(seqs, added.end)]
        for index, path in audit_paths(leaves, [seq - added.first for seq in cited]).items():
            yield entry, Inclusion(leaves[index].hex(), added.first + index, entry.number, [n.hex() for n in path])


def _hashes(root: Path, live: Sequence[RecordFile], wanted: Ranges) -> Iterator[bytes]:
    for file in live:
        if ranges.within(wanted, file.first, file.end):
            with pq.ParquetFile(root / file.path) as source:
                first = file.first
                for group in range(source.num_row_groups):
                    end = first + source.metadata.row_group(group).num_rows
                    if pieces := ranges.within(wanted, first, end):
                        column = source.read_row_group(group, ["hash"], use_threads=False)["hash"].to_pylist()
                        for low, high in pieces:
                            yield from column[low - first : high - first]
                    first = end
