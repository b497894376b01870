"""Records: their fields, their hash, and their form in Arrow."""

import struct
from array import array
from collections.abc import Sequence
from hashlib import sha256
from itertools import accumulate
from typing import Any

import msgspec
import pyarrow as pa

SALT_BYTES = 16
_NUMBERS = struct.Struct(">x16sqqqq?")
_length = struct.Struct(">I").pack


class Draft(msgspec.Struct, gc=False):
    """What is to become a record, before a transaction has given it a number and a time."""

    kind: str
    key: str
    body: bytes
    subject: str | None = None
    context: str = "{}"
    replaces: int | None = None
    missing: bool = False


class Record(msgspec.Struct, gc=False):
    seq: int
    snapshot: int
    observed_at: int
    """Microseconds since 1970, UTC."""
    replaces: int | None
    missing: bool
    kind: str
    key: str
    subject: str | None
    context: str
    body: bytes
    salt: bytes = b""
    hash: bytes = b""
    """Both are empty until the record's batch is sealed."""

    @property
    def is_stub(self) -> bool:
        """Whether it was erased, which leaves None in every field but those of STUB_COLUMNS."""
        return self.kind is None

    def compute_hash(self) -> bytes:
        kind, key, context = self.kind.encode(), self.key.encode(), self.context.encode()
        subject = self.subject.encode() if self.subject else b""
        numbers = (self.seq, self.snapshot, self.observed_at, self.replaces or 0, self.missing)
        parts = (
            _NUMBERS.pack(self.salt, *numbers),
            _length(len(kind)), kind,
            _length(len(key)), key,
            _length(len(subject)), subject,
            _length(len(context)), context,
            _length(len(self.body)), self.body,
        )  # fmt: skip
        return sha256(b"".join(parts)).digest()


_COLUMNS: dict[str, pa.DataType] = {
    "seq": pa.int64(),
    "snapshot": pa.int64(),
    "observed_at": pa.timestamp("us", "UTC"),
    "replaces": pa.int64(),
    "missing": pa.bool_(),
    "kind": pa.string(),
    "key": pa.string(),
    "subject": pa.string(),
    "context": pa.string(),
    "body": pa.string(),
    "salt": pa.binary(),
    "hash": pa.binary(),
}
SCHEMA = pa.schema(_COLUMNS)
STUB_COLUMNS = ("seq", "snapshot", "hash")


def to_arrow(records: Sequence[Record]) -> pa.Table:
    columns = zip(*map(msgspec.structs.astuple, records), strict=True)
    return pa.Table.from_arrays([*map(_array, columns, _COLUMNS.values(), strict=True)], schema=SCHEMA)


def _array(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    if not isinstance(values[0], bytes) or None in values:
        return pa.array(values, kind)
    # One copy, where Arrow's builder would make several as it grows.
    offsets = array("i", accumulate(map(len, values), initial=0))
    joined = pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(values))])
    joined.validate(full=True)
    return joined


def from_arrow(rows: pa.Table) -> list[Record]:
    viewed_as: dict[str, pa.DataType] = {"observed_at": pa.int64(), "body": pa.binary()}
    columns: list[list[Any]] = [
        [value for chunk in rows[name].chunks for value in chunk.view(viewed_as.get(name, kind)).to_pylist()]
        for name, kind in _COLUMNS.items()
    ]
    return list(map(Record, *columns, strict=True))
