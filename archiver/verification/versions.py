"""Checking that each record names the version before it.

Queries find the latest version through `replaces`, so a false one could hide a record.
"""

from pathlib import Path

from archiver.errors import CheckFailedError
from archiver.ranges import Ranges
from archiver.store.entries import RecordFile
from archiver.tables import engine
from archiver.verification.extent import Extent


def check_versions(root: Path, live: list[RecordFile], unread: Ranges, scratch: Path, extent: Extent) -> None:
    """A version that the log says was unread need not be named: the record may name an older one, or none.

    A record may also name a stub, if it lay in a damaged file when its call was erased.
    """
    # A slice takes every version of its share of the objects. After a checkpoint, only the new records are compared.
    start = 1 if extent.slice else max(1, extent.records[-1][0])
    paths = [root / file.path for file in live if file.end > start]
    if not paths:
        return
    stored, identity = engine.read_parquet(paths), "md5_number(kind || ' ' || key)"
    chosen = [
        "salt IS NOT NULL",
        f"seq >= {start}",
        *(f"kind <> {engine.sql_literal(kind)}" for kind in extent.unopened),
    ]
    if extent.slice:
        chosen.append(f"{identity} % {extent.slice.of}::UHUGEINT = {extent.slice.number - 1}")
    was_unread = " OR ".join(f"previous BETWEEN {first} AND {end - 1}" for first, end in unread) or "false"
    older = "list(seq) OVER (versions ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)" if unread else "[0]"
    with engine.connect(scratch / "spill", memory="96MB") as connection:
        wrong = connection.sql(f"""
            SELECT seq FROM (
                SELECT seq, replaces, lag(seq) OVER versions AS previous, {older} AS older,
                    coalesce(replaces BETWEEN 1 AND {start - 1}, false) AS names_one_not_read
                FROM {stored} WHERE {" AND ".join(chosen)}
                WINDOW versions AS (PARTITION BY {identity} ORDER BY seq)
            )
            WHERE replaces IS DISTINCT FROM previous
                AND NOT (previous IS NULL AND names_one_not_read)
                AND NOT coalesce(
                    ({was_unread}) AND (replaces IS NULL OR names_one_not_read OR list_contains(older, replaces)), false
                )
                AND coalesce(replaces, 0) NOT IN (SELECT seq FROM {stored} WHERE salt IS NULL)
            LIMIT 1
        """).fetchall()
    for (seq,) in wrong:
        path = next(file.path for file in live if seq < file.end)
        raise CheckFailedError(f"{path}: record {seq} does not name the version before it.")
