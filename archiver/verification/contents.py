"""Checking the records against the Merkle roots that their entries signed."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa

from archiver.errors import CheckFailedError
from archiver.ranges import Ranges
from archiver.store.batch import Batch
from archiver.store.entries import RecordFile, entry_path
from archiver.store.merkle import MerkleRoot
from archiver.store.parquet import row_groups
from archiver.store.records import SALT_BYTES, SCHEMA, STUB_COLUMNS, Record, from_arrow
from archiver.store.stubs import EXPLAINING_KINDS, StubCheck
from archiver.tables import engine
from archiver.verification.chain import Chain

_CONTENT = [name for name in Record.__struct_fields__ if name not in STUB_COLUMNS]


def check_records(root: Path, chain: Chain, scratch: Path, on_batch: Callable[[Batch], None]) -> None:
    """Raises at the first fault. The files must have passed their own hashes."""
    live = sorted(chain.live.values(), key=lambda file: file.first)
    records = _records(root, live, on_batch)
    stubs = StubCheck(root, live, [(c.number, c.records, c.erasure) for c in chain.commits if c.erasure])
    for commit in chain.commits:
        tree, path = MerkleRoot(), entry_path(commit.number)
        for seq, (path, record) in enumerate(islice(records, commit.records.count), commit.records.first):
            if (record.seq, record.snapshot) != (seq, commit.snapshot) or not record.hash:
                raise CheckFailedError(f"{path} holds record {record.seq} where record {seq} belongs.")
            if record.is_stub and all(getattr(record, name) is None for name in _CONTENT):
                if not stubs.explains(record):
                    raise CheckFailedError(f"{path} lacks the content of record {seq}, which no entry erased.")
            elif not _matches_its_hash(record):
                raise CheckFailedError(f"{path}: record {seq} was changed. It does not match its hash.")
            elif record.kind in EXPLAINING_KINDS:
                stubs.check_explanation(record, commit.number)
            tree.extend((record.hash,))
        if (tree.count, tree.hexdigest()) != (commit.records.count, commit.records.root):
            raise CheckFailedError(f"{path} does not hold the records that {entry_path(commit.number)} signed.")
    stubs.finish()
    if extra := next(records, None):
        raise CheckFailedError(f"{extra[0]} holds record {extra[1].seq}, which no entry signed.")
    if live:
        _check_versions(root, live, chain.head.unread if chain.head else [], scratch)


def _matches_its_hash(record: Record) -> bool:
    required = (record.observed_at, record.missing, record.kind, record.key, record.context, record.body)
    # The hash cannot tell these from null, and a query can.
    ambiguous = record.replaces == 0 or record.subject == ""
    whole = None not in required and len(record.salt or b"") == SALT_BYTES and not ambiguous
    return whole and record.compute_hash() == record.hash


def _records(root: Path, live: list[RecordFile], on_batch: Callable[[Batch], None]) -> Iterator[tuple[str, Record]]:
    seq = 1
    for file in live:
        first = seq
        try:
            for rows in row_groups(root / file.path):
                if rows.schema != SCHEMA:
                    raise CheckFailedError(f"{file.path} does not have the columns of a record file.")
                if len(rows):
                    on_batch(Batch(rows))
                seq += len(rows)
                for record in from_arrow(rows):
                    yield file.path, record
        except (pa.ArrowException, UnicodeDecodeError) as error:
            raise CheckFailedError(f"{file.path} is not a readable record file ({error}).") from None
        if (first, seq) != (file.first, file.end):
            raise CheckFailedError(f"{file.path} does not hold the span of records that the log gives for it.")


def _check_versions(root: Path, live: list[RecordFile], unread: Ranges, scratch: Path) -> None:
    """Queries find the latest version through `replaces`, so a false one could hide a record.

    A version that the log says was unread need not be named: the record may name an older one, or none.
    A record may also name a stub, if it lay in a damaged file when its call was erased.
    """
    stored = engine.read_parquet([root / file.path for file in live])
    was_unread = " OR ".join(f"previous BETWEEN {start} AND {end - 1}" for start, end in unread) or "false"
    older = "list(seq) OVER (versions ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)" if unread else "[0]"
    with engine.connect(scratch / "spill", memory="96MB") as connection:
        wrong = connection.sql(f"""
            SELECT seq FROM (
                SELECT seq, replaces, lag(seq) OVER versions AS previous, {older} AS older
                FROM {stored} WHERE salt IS NOT NULL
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
