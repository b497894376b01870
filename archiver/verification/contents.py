"""Checking the records against the Merkle roots that their entries signed."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from archiver.errors import CheckFailedError
from archiver.ranges import Ranges
from archiver.store.entries import RecordFile, entry_path
from archiver.store.merkle import MerkleRoot
from archiver.store.records import SALT_BYTES, SCHEMA, STUB_COLUMNS, Record, from_arrow
from archiver.store.stubs import EXPLAINING_KINDS, StubCheck
from archiver.tables import engine
from archiver.verification.chain import Chain, Commit

_CONTENT = [name for name in Record.__struct_fields__ if name not in STUB_COLUMNS]
_OUTLINE = ["seq", "snapshot", "replaces", "kind", "hash"]


class Group(NamedTuple):
    """One row group of a record file."""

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


def check_records(
    root: Path, chain: Chain, scratch: Path, on_group: Callable[[Group], None], unopened: Collection[str] = ()
) -> None:
    """Raises at the first fault. The files must have passed their own hashes.

    Of the `unopened` kinds of record, only the hash is read.
    """
    live = sorted(chain.live.values(), key=lambda file: file.first)
    stubs = StubCheck(root, live, [(c.number, c.records, c.erasure) for c in chain.commits if c.erasure])
    roots = _Roots(chain.commits)
    for group in _groups(root, live, unopened):
        on_group(group)
        for record in _decoded(group):
            _check_record(record, group.path, roots.commit_of(record.seq, group.path), stubs)
        roots.add(group)
    roots.finish()
    stubs.finish()
    if live:
        _check_versions(root, live, chain.head.unread if chain.head else [], scratch, unopened)


class _Roots:
    """Takes every record's hash in order, and compares each entry's root as soon as it has that entry's last."""

    def __init__(self, commits: list[Commit]) -> None:
        self._commits = [commit for commit in commits if commit.records.count]
        self._ends = [commit.records.end for commit in self._commits]
        self._tree = MerkleRoot()
        self._next = 1

    def commit_of(self, seq: int, path: str) -> Commit:
        at = bisect_right(self._ends, seq)
        if at == len(self._commits):
            raise CheckFailedError(f"{path} holds record {seq}, which no entry signed.")
        return self._commits[at]

    def add(self, group: Group) -> None:
        while self._next < group.end:
            commit = self.commit_of(self._next, group.path)
            end = min(commit.records.end, group.end)
            self._tree.extend(group.hashes[self._next - group.first : end - group.first])
            self._next = end
            if end == commit.records.end:
                if self._tree.hexdigest() != commit.records.root:
                    entry = entry_path(commit.number)
                    raise CheckFailedError(f"{group.path} does not hold the records that {entry} signed.")
                self._tree = MerkleRoot()

    def finish(self) -> None:
        if self._ends and self._next < self._ends[-1]:
            entry = entry_path(self.commit_of(self._next, "").number)
            raise CheckFailedError(f"No file holds record {self._next}, which {entry} signed.")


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


def _groups(root: Path, live: list[RecordFile], unopened: Collection[str]) -> Iterator[Group]:
    seq = 1
    for file in live:
        first = seq
        try:
            with pq.ParquetFile(root / file.path) as source:
                if source.schema_arrow != SCHEMA:
                    raise CheckFailedError(f"{file.path} does not have the columns of a record file.")
                for number in range(source.num_row_groups):
                    yield (group := _read_group(source, number, file.path, seq, unopened))
                    seq = group.end
        except pa.ArrowInvalid as error:
            raise CheckFailedError(f"{file.path} is not a readable record file ({error}).") from None
        if (first, seq) != (file.first, file.end):
            raise CheckFailedError(f"{file.path} does not hold the span of records that the log gives for it.")


def _read_group(source: pq.ParquetFile, number: int, path: str, first: int, unopened: Collection[str]) -> Group:
    rows = source.read_row_group(number, _OUTLINE if unopened else None, use_threads=False)
    if rows["seq"].to_pylist() != list(range(first, first + len(rows))) or rows["hash"].null_count:
        raise CheckFailedError(f"{path} does not hold the records that belong in it, from record {first} on.")
    hashes = rows["hash"].to_pylist()
    if not unopened:
        return Group(path, first, hashes, rows, rows)
    is_passed_over = pc.is_in(rows["kind"], pa.array(list(unopened)))
    opened = SCHEMA.empty_table()
    if not pc.all(is_passed_over).as_py():
        opened = source.read_row_group(number, use_threads=False).filter(pc.invert(is_passed_over))
    replacing = rows.filter(pc.and_(is_passed_over, pc.is_valid(rows["replaces"]))).drop_columns("kind")
    to_derive = pa.concat_tables([opened, replacing], promote_options="default").sort_by("seq")
    return Group(path, first, hashes, opened, to_derive)


def _check_versions(
    root: Path, live: list[RecordFile], unread: Ranges, scratch: Path, unopened: Collection[str]
) -> None:
    """Queries find the latest version through `replaces`, so a false one could hide a record.

    A version that the log says was unread need not be named: the record may name an older one, or none.
    A record may also name a stub, if it lay in a damaged file when its call was erased.
    """
    stored = engine.read_parquet([root / file.path for file in live])
    was_unread = " OR ".join(f"previous BETWEEN {start} AND {end - 1}" for start, end in unread) or "false"
    older = "list(seq) OVER (versions ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)" if unread else "[0]"
    opened = "".join(f" AND kind <> {engine.sql_literal(kind)}" for kind in unopened)
    with engine.connect(scratch / "spill", memory="96MB") as connection:
        wrong = connection.sql(f"""
            SELECT seq FROM (
                SELECT seq, replaces, lag(seq) OVER versions AS previous, {older} AS older
                FROM {stored} WHERE salt IS NOT NULL {opened}
                WINDOW versions AS (PARTITION BY md5_number(kind || ' ' || key) ORDER BY seq)
            )
            WHERE replaces IS DISTINCT FROM previous
                AND NOT coalesce(({was_unread}) AND (replaces IS NULL OR list_contains(older, replaces)), false)
                AND coalesce(replaces, 0) NOT IN (SELECT seq FROM {stored} WHERE salt IS NULL)
            LIMIT 1
        """).fetchall()
    for (seq,) in wrong:
        path = next(file.path for file in live if seq < file.end)
        raise CheckFailedError(f"{path}: record {seq} does not name the version before it.")
