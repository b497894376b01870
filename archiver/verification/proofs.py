"""Proof that one record is in a signed log entry, which shows nothing of the records beside it."""

import struct
from collections.abc import Iterable, Iterator
from itertools import groupby

from msgspec import Struct

from archiver.errors import CheckFailedError
from archiver.store.entries import Entry
from archiver.store.log import Log
from archiver.store.lookup import RecordLookup
from archiver.store.merkle import audit_paths, root_from_path
from archiver.store.parquet import row_groups
from archiver.store.records import SALT_BYTES, Record


class Proof(Struct):
    """A record's fields as they are hashed, and its Merkle path in an entry. Bytes are in hex."""

    record_hash: str
    seq: int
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
    entry: int
    path: list[str]

    def holds_in(self, entry: Entry) -> bool:
        try:
            salt, path = bytes.fromhex(self.salt), list(map(bytes.fromhex, self.path))
            numbers = (self.seq, self.snapshot, self.observed_at, self.replaces, self.missing)
            leaf = Record(
                *numbers, self.kind, self.key, self.subject, self.context, self.body.encode(), salt
            ).compute_hash()
        except (ValueError, struct.error):
            return False
        root = root_from_path(leaf, self.seq - entry.records.first, entry.records.count, path)
        return (
            len(salt) == SALT_BYTES
            and leaf.hex() == self.record_hash
            and root is not None
            and root.hex() == entry.records.root
        )


def prove_records(log: Log, seqs: Iterable[int]) -> Iterator[Proof]:
    live, lookup = log.record_files(), RecordLookup(log.root)
    entry = log.entry(0)

    def entry_number(seq: int) -> int:
        nonlocal entry
        entry = entry if seq < entry.records.end else log.entry_adding(seq)
        return entry.number

    for number, cited in groupby(sorted(set(seqs)), key=entry_number):
        signed = log.entry(number)
        added = signed.records
        leaves: list[bytes] = []
        for file in live:
            if file.first < added.end and added.first < file.end:
                first = file.first
                for rows in row_groups(log.root / file.path, ["hash"]):
                    wanted = rows["hash"][max(0, added.first - first) : max(0, added.end - first)]
                    leaves += [leaf for leaf in wanted.to_pylist() if leaf]
                    first += len(rows)
        for index, path in audit_paths(leaves, [seq - added.first for seq in cited]).items():
            r = lookup.get(live, added.first + index)
            fields = (r.seq, r.snapshot, r.observed_at, r.replaces, r.missing, r.kind, r.key, r.subject, r.context)
            proof = Proof(r.hash.hex(), *fields, r.body.decode(), r.salt.hex(), number, [node.hex() for node in path])
            if not proof.holds_in(signed):
                raise CheckFailedError(f"Record {r.seq} is not the one that log entry {number} signed.")
            yield proof
