"""Checking the records against the Merkle roots that their entries signed."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from archiver import ranges
from archiver.errors import CheckFailedError
from archiver.store.entries import Added, RecordFile, entry_path
from archiver.store.merkle import MerkleRoot
from archiver.store.parquet import is_not_parquet
from archiver.store.records import SALT_BYTES, SCHEMA, STUB_COLUMNS, Record, from_arrow
from archiver.store.stubs import EXPLAINING_KINDS, StubCheck, explanations_in, named_by
from archiver.verification.chain import Chain, Commit
from archiver.verification.extent import Extent
from archiver.verification.versions import check_versions

_CONTENT = [name for name in Record.__struct_fields__ if name not in STUB_COLUMNS]
_OUTLINE = ["seq", "snapshot", "replaces", "kind", "hash"]


class Group(NamedTuple):
    """Consecutive records from one row group of a record file."""

    path: str
    first: int
    hashes: list[bytes]
    opened: pa.Table
    """The records whose content is checked."""
    to_derive: pa.Table
    """Those, and of the others only what they replace, which every table's history rests on."""

    @property
    def end(self) -> int:
        return self.first + len(self.hashes)


def check_records(root: Path, chain: Chain, scratch: Path, on_group: Callable[[Group], None], extent: Extent) -> None:
    """Raises at the first fault. The files must have passed their own hashes."""
    live = sorted(chain.live.values(), key=lambda file: file.first)
    erasures = [(commit.number, commit.records, commit.erasure) for commit in chain.commits if commit.erasure]
    stubs = StubCheck(root, live, erasures)
    destroyed = None if extent.has_every_record else _Destroyed(root, live, [added for _, added, _ in erasures])
    roots = _Roots([commit for commit in chain.commits if extent.has_any(commit.records.first, commit.records.end)])
    for group in _groups(root, live, extent):
        on_group(group)
        for record in _decoded(group):
            _check_record(record, group.path, roots.commit_of(record.seq, group.path), stubs)
            if destroyed and not record.is_stub and destroyed.has(record):
                raise CheckFailedError(f"{group.path} still holds record {record.seq}, which the log says is gone.")
        roots.add(group)
    roots.finish()
    if extent.has_every_record:
        stubs.finish()
    check_versions(root, live, chain.head.unread if chain.head else [], scratch, extent)


class _Destroyed:
    """The records that should be stubs. A check that reads every record need only count those."""

    def __init__(self, root: Path, live: list[RecordFile], erasures: list[Added]) -> None:
        named = [named_by(record) for added in erasures for record in explanations_in(root, live, added)]
        self._ranges = ranges.union(piece for one in named for piece in one.record_ranges)
        self._hashes = {bytes.fromhex(text) for one in named if not one.record_ranges for text in one.record_hashes}

    def has(self, record: Record) -> bool:
        return record.hash in self._hashes or bool(
            self._ranges and ranges.within(self._ranges, record.seq, record.seq + 1)
        )


class _Roots:
    """Takes the records' hashes in order, and compares each entry's root as soon as it has that entry's last."""

    def __init__(self, commits: list[Commit]) -> None:
        self._commits = [commit for commit in commits if commit.records.count]
        self._ends = [commit.records.end for commit in self._commits]
        self._tree = MerkleRoot()
        self._compared = 0

    def commit_of(self, seq: int, path: str) -> Commit:
        at = bisect_right(self._ends, seq)
        if at == len(self._commits):
            raise CheckFailedError(f"{path} holds record {seq}, which no entry signed.")
        return self._commits[at]

    def add(self, group: Group) -> None:
        first = group.first
        while first < group.end:
            commit = self.commit_of(first, group.path)
            end = min(commit.records.end, group.end)
            self._tree.extend(group.hashes[first - group.first : end - group.first])
            first = end
            if end == commit.records.end:
                if (self._tree.count, self._tree.hexdigest()) != (commit.records.count, commit.records.root):
                    entry = entry_path(commit.number)
                    raise CheckFailedError(f"{group.path} does not hold the records that {entry} signed.")
                self._tree, self._compared = MerkleRoot(), self._compared + 1

    def finish(self) -> None:
        if self._compared < len(self._commits):
            entry = entry_path(self._commits[self._compared].number)
            raise CheckFailedError(f"The record files lack some of the records that {entry} signed.")


def _check_record(record: Record, path: str, commit: Commit, stubs: StubCheck) -> None:
    if record.snapshot != commit.snapshot:
        raise CheckFailedError(f"{path}: record {record.seq} names another snapshot than the one that added it.")
    if record.is_stub and all(getattr(record, name) is None for name in _CONTENT):
        if not stubs.explains(record):
            raise CheckFailedError(f"{path} lacks the content of record {record.seq}, which no entry erased.")
    elif not _matches_its_hash(record):
        raise CheckFailedError(f"{path}: record {record.seq} was changed. It does not match its hash.")
    elif record.kind in EXPLAINING_KINDS:
        stubs.check_explanation(record, commit.number)


def _matches_its_hash(record: Record) -> bool:
    required = (record.observed_at, record.missing, record.kind, record.key, record.context, record.body)
    # The hash cannot tell these from null, and a query can.
    ambiguous = record.replaces == 0 or record.subject == ""
    whole = None not in required and len(record.salt or b"") == SALT_BYTES and not ambiguous
    return whole and record.compute_hash() == record.hash


def _decoded(group: Group) -> list[Record]:
    try:
        return from_arrow(group.opened)
    except UnicodeDecodeError as error:
        raise CheckFailedError(f"{group.path} is not a readable record file ({error}).") from None


def _groups(root: Path, live: list[RecordFile], extent: Extent) -> Iterator[Group]:
    for expected, file in zip([1, *(file.end for file in live)], live, strict=False):
        if file.first != expected:
            raise CheckFailedError(f"{file.path} does not go on from the record file before it.")
        if extent.has_every_record or extent.has_any(file.first, file.end):
            try:
                yield from _groups_in(root, file, extent)
            except Exception as error:
                if not is_not_parquet(error):
                    raise
                raise CheckFailedError(f"{file.path} is not a readable record file ({error}).") from None


def _groups_in(root: Path, file: RecordFile, extent: Extent) -> Iterator[Group]:
    with pq.ParquetFile(root / file.path) as source:
        if source.schema_arrow != SCHEMA:
            raise CheckFailedError(f"{file.path} does not have the columns of a record file.")
        first = file.first
        for number in range(source.num_row_groups):
            end = first + source.metadata.row_group(number).num_rows
            for piece in ranges.within(extent.records, first, end) if first < end else []:
                yield _read_group(partial(_read_rows, source, number, first, piece), file.path, piece, extent.unopened)
            first = end
    if first != file.end:
        raise CheckFailedError(f"{file.path} does not hold the span of records that the log gives for it.")


def _read_rows(source: pq.ParquetFile, number: int, first: int, piece: tuple[int, int], columns: list[str]) -> pa.Table:
    return source.read_row_group(number, columns, use_threads=False)[piece[0] - first : piece[1] - first]


def _read_group(
    read: Callable[[list[str]], pa.Table], path: str, piece: tuple[int, int], unopened: Collection[str]
) -> Group:
    first, rows = piece[0], read(_OUTLINE if unopened else SCHEMA.names)
    if rows["seq"].to_pylist() != list(range(*piece)) or rows["hash"].null_count:
        raise CheckFailedError(f"{path} does not hold the records that belong in it, from record {first} on.")
    hashes = rows["hash"].to_pylist()
    if not unopened:
        return Group(path, first, hashes, rows, rows)
    is_passed_over = pc.is_in(rows["kind"], pa.array(list(unopened)))
    opened = SCHEMA.empty_table()
    if not pc.all(is_passed_over).as_py():
        opened = read(SCHEMA.names).filter(pc.invert(is_passed_over))
    replacing = rows.filter(pc.and_(is_passed_over, pc.is_valid(rows["replaces"]))).drop_columns("kind")
    to_derive = pa.concat_tables([opened, replacing], promote_options="default").sort_by("seq")
    return Group(path, first, hashes, opened, to_derive)
