"""The calls that a selection names. A list can be long, so it is looked up once for each open archive."""

import json
from pathlib import Path
from typing import BinaryIO, NamedTuple
from weakref import WeakKeyDictionary

from archiver.bland.shapes import normal_call_id
from archiver.call_ids import ids_in_unreadable, owners_of_unreadable, read_call_ids
from archiver.errors import UsageError
from archiver.export.subqueries import keep
from archiver.queries.archive import Archive


class NamedCalls(NamedTuple):
    ids: list[str]
    absent: list[str]
    """Those of which the snapshot holds nothing."""


_looked_up: WeakKeyDictionary[Archive, dict[tuple[str, ...], NamedCalls]] = WeakKeyDictionary()


def calls_in(source: Path | BinaryIO) -> tuple[str, ...]:
    if calls := read_call_ids(source):
        return tuple(calls)
    raise UsageError("The list of call ids is empty, so there is nothing to export. Check how it was made.")


def look_up(archive: Archive, written: tuple[str, ...]) -> NamedCalls:
    known = _looked_up.setdefault(archive, {})
    if written not in known:
        ids = list(dict.fromkeys(normal_call_id(call_id.strip()) for call_id in written))
        unknown = set(ids)
        for table in ("calls", "test_rows", "stored_production_runs"):
            if unknown:
                stored = archive.sql(f"SELECT call_id FROM {table} WHERE call_id {among(archive, list(unknown))}")
                unknown -= {call_id for (call_id,) in stored.fetchall()}
        known[written] = NamedCalls(ids, sorted(unknown))
    return known[written]


def among(archive: Archive, ids: list[str]) -> str:
    """An IN test. As one piece of JSON, thousands of ids are parsed far sooner than as a list in SQL."""
    listed = keep(archive, "SELECT unnest(from_json(?, '[\"TEXT\"]'))", [json.dumps(ids)])
    return f"IN (FROM {listed})"


def records_about(archive: Archive, calls: list[str]) -> str:
    """An unreadable record has no subject. One that says it is another call's is not these calls' to see."""
    unreadable = archive.sql("SELECT record_seq, encode(body) FROM records WHERE kind = 'unreadable'").fetchall()
    wanted = set(calls)
    theirs = [str(seq) for seq, body in unreadable if wanted & (owners_of_unreadable(body) or ids_in_unreadable(body))]
    about = f"subject {among(archive, calls)}"
    return f"{about} OR record_seq IN ({', '.join(theirs)})" if theirs else about
