"""Batches: the unit in which records are hashed, written and derived.

What is done to a batch depends on nothing but that batch, so any thread or process can do it.
"""

import os
from collections.abc import Sequence

import pyarrow as pa

from archiver.store.records import SALT_BYTES, Draft, Record, from_arrow, to_arrow


class Batch:
    """Records with consecutive numbers. It is made from objects or from Arrow rows, and gives either form."""

    def __init__(self, contents: list[Record] | pa.Table) -> None:
        self._contents = contents
        self.first: int = contents[0].seq if isinstance(contents, list) else contents["seq"][0].as_py()
        self.end = self.first + len(contents)

    def records(self) -> list[Record]:
        return self._contents if isinstance(self._contents, list) else from_arrow(self._contents)

    def rows(self) -> pa.Table:
        return to_arrow(self._contents) if isinstance(self._contents, list) else self._contents


def numbered(drafts: Sequence[Draft], first: int, snapshot: int, observed_at: int) -> list[Record]:
    return [
        Record(seq, snapshot, observed_at, d.replaces, d.missing, d.kind, d.key, d.subject, d.context, d.body)
        for seq, d in enumerate(drafts, first)
    ]


def seal(records: list[Record]) -> Batch:
    """Give each record its salt and its hash."""
    salts = os.urandom(SALT_BYTES * len(records))
    for record, at in zip(records, range(0, len(salts), SALT_BYTES), strict=True):
        record.salt = salts[at : at + SALT_BYTES]
        record.hash = record.compute_hash()
    return Batch(to_arrow(records))
