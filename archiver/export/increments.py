"""What changed after a snapshot: the rows to send, and the records whose rows are to be deleted.

An erasure changes earlier snapshots too, so comparing two snapshots never shows one. What it destroyed is
named by record number, which the reader of a feed has seen beside the call, and which names no call by itself.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from archiver.export.subqueries import POSITION, columns_of, keep, listed, needs_pieces, where
from archiver.queries.archive import Archive

_HOLDS = ("holds", "hold_calls")
_BETWEEN_SNAPSHOTS = ("erasures", "member_erasures", "expiries", "destroyed_records")
_EVERY_CAUSE = ("erasure", "member_erasure", "expiry")


def has_erased_since(archive: Archive, after: int) -> bool:
    return archive.log.head.last_erasure > archive.log.snapshot_entry(after).number


def _has_other_entries_since(archive: Archive, after: int) -> bool:
    head = archive.log.head
    return head.number - archive.log.snapshot_entry(after).number > head.snapshot - after


def _end_of(archive: Archive, snapshot: int) -> int:
    """The number of the first record that was stored after it."""
    return archive.log.snapshot_entry(snapshot).records.end


def changes_by_record(archive: Archive, table: str | None) -> bool:
    """Whether a row comes from one record alone. Test results also depend on their run."""
    return bool(table and archive.table_info(table).history and not table.startswith("test_results"))


def changed_by_record(archive: Archive, table: str, after: int) -> str:
    """The rows of such a table that differ from what the earlier snapshot showed: new, filled in late, or changed."""
    tests = [f"snapshot > {after}"]
    if table.endswith("_history"):
        tests.append(f"valid_to > {after}")
    if retimed := _retimed_records(archive, table, after):
        tests.append(f"record_seq IN (FROM {retimed})")
    rows, is_changed = table, " OR ".join(tests)
    if _is_dated(archive, table):
        calls = keep(archive, f"SELECT DISTINCT call_id FROM {_stored(table)} WHERE {is_changed}")
        rows = archive.dated_for(table, f"FROM {calls}")
    return where(rows, [is_changed])


def _stored(table: str) -> str:
    return f"stored_{table.removesuffix('_history')}"


def _is_dated(archive: Archive, table: str) -> bool:
    return archive.table_info(table).time == "call_created_at"


def changed(archive: Archive, rows: str, table: str | None, after: int) -> str:
    """The same for any other table, or a query."""
    if table == "snapshots":
        return where(rows, [f"snapshot > {after}"])
    if table in _BETWEEN_SNAPSHOTS:
        return where(rows, [f"after_snapshot >= {after}"])
    if table == "records":  # By number, since one that is written between snapshots bears the earlier's.
        return where(rows, [f"record_seq >= {_end_of(archive, after)}"])
    if table in _HOLDS and _has_other_entries_since(archive, after):
        return rows  # They are the same at every snapshot, so there is nothing to compare.
    if has_erased_since(archive, after) and _is_past_comparing(archive, rows, table, after):
        return rows
    digest = f"md5_number(row({listed(archive, rows)})::TEXT)"
    with _turned_back(archive, after):
        earlier = archive.set_down(rows, []) if needs_pieces(archive, table, rows) else rows
        sent = keep(archive, f"SELECT {digest} AS sent_digest, count(*) AS times_sent FROM {earlier} GROUP BY 1")
    if table is None:
        # A query's rows can be alike. If there are more of one than before, the last are the new ones.
        order = f'ORDER BY "{POSITION}"' if POSITION in archive.sql(f"FROM {rows}").columns else ""
        return f"""(
            SELECT candidate.* FROM {rows} AS candidate LEFT JOIN {sent} ON sent_digest = {digest}
            QUALIFY row_number() OVER (PARTITION BY {digest} {order}) > coalesce(times_sent, 0)
        )"""
    is_new = f"{digest} NOT IN (SELECT sent_digest FROM {sent})"
    if table == "audit_trail":
        is_new += f" OR (erased AND observed_at IN (SELECT erased_at FROM erasures WHERE after_snapshot >= {after}))"
    return where(rows, [is_new])


@contextmanager
def _turned_back(archive: Archive, snapshot: int) -> Iterator[None]:
    archive.execute(f"SET VARIABLE snapshot = {snapshot}")
    try:
        yield
    finally:
        archive.execute("RESET VARIABLE snapshot")


def _is_past_comparing(archive: Archive, rows: str, table: str | None, after: int) -> bool:
    """Whether an erasure may have changed rows that stay, such as totals or a reviewer's name, in every snapshot."""
    if table and "call_id" not in columns_of(archive, rows):
        return True
    return bool(archive.sql(f"FROM member_erasures WHERE after_snapshot >= {after} LIMIT 1").fetchall())


def outdated_records(archive: Archive, table: str, after: int) -> str:
    """For a table that changes by record: those whose rows the earlier snapshot showed, and this one does not."""
    if table == "records":  # A copy may have those that were written between snapshots, which are sent again.
        queries = [
            f"SELECT record_seq FROM records WHERE record_seq >= {_end_of(archive, after)} AND snapshot <= {after}"
        ]
    else:
        queries = [f"SELECT record_seq FROM {_stored(table)} WHERE snapshot <= {after} AND valid_to > {after}"]
    if retimed := _retimed_records(archive, table, after):
        queries.append(f"FROM {retimed}")
    if has_erased_since(archive, after):
        queries.append(_destroyed(archive, after))
    return keep(archive, f"SELECT DISTINCT record_seq FROM ({' UNION ALL '.join(queries)})")


def _retimed_records(archive: Archive, table: str, after: int) -> str | None:
    """Older runs whose `call_created_at` has changed, since Bland listed the call only later. None if none has."""
    # Whether any call's record was replaced costs far less to tell than it does to match ids.
    replaced = f"SELECT 1 FROM stored_calls WHERE snapshot <= {after} AND valid_to > {after} LIMIT 1"
    if not _is_dated(archive, table) or not archive.sql(replaced).fetchall():
        return None
    listed_since = f"SELECT call_id FROM calls WHERE snapshot > {after}"
    runs = f"SELECT record_seq FROM stored_production_runs WHERE snapshot <= {after} AND call_id IN ({listed_since})"
    return keep(archive, runs)


def _destroyed(archive: Archive, after: int, causes: tuple[str, ...] = _EVERY_CAUSE) -> str:
    """A query for each record that may have been sent with the earlier snapshot, and has been destroyed since."""
    log = archive.log
    end = log.head.records.end if after == log.head.snapshot else log.snapshot_entry(after + 1).records.first
    since = f"after_snapshot >= {after} AND record_seq < {end} AND list_contains({list(causes)}, cause)"
    return f"SELECT record_seq FROM destroyed_records WHERE {since}"


def with_deletions(archive: Archive, rows: str, table: str | None, after: int) -> str:
    """Adds a row for each destroyed record. A stub does not say what it was, so some name no row that was sent."""
    columns = columns_of(archive, rows)
    if not has_erased_since(archive, after) or "record_seq" not in columns:
        return rows
    if table == "records":
        destroyed = keep(archive, _destroyed(archive, after))
        stubs = f"FROM records WHERE record_seq IN (FROM {destroyed}) ORDER BY record_seq"
        return f"(({stubs}) UNION ALL FROM {rows} WHERE record_seq NOT IN (FROM {destroyed}))"
    causes: tuple[str, ...]
    if table is None:
        causes = _EVERY_CAUSE
    elif table == "audit_trail":  # An erased revision stays in the trail, as a row that says so.
        causes = ("expiry",)
    elif table.startswith("members"):
        causes = ("member_erasure",)
    elif "call_id" in columns:
        causes = ("erasure", "expiry")
    else:
        return rows
    return f"(FROM {rows} UNION ALL BY NAME {_destroyed(archive, after, causes)})"


def cannot_name_deletions(archive: Archive, rows: str, table: str | None, after: int) -> bool:
    columns = columns_of(archive, rows)
    return has_erased_since(archive, after) and "record_seq" not in columns and (not table or "call_id" in columns)
