"""Where records are, so that erasing, holding or expiring a call reads only the files that have it.

A record is found by its subject, or by a *label*: its kind, the name of its object, or an id that its text
mentions. Labels are kept as short digests, so a lookup may give too much, and never too little.
"""

import json
from collections.abc import Collection, Iterator

from archiver.call_ids import mentioned_ids
from archiver.index.calls import NAMED_CALLS, position
from archiver.index.database import Database
from archiver.index.digests import id_digest
from archiver.store.records import Record
from archiver.store.stubs import EXPLAINING_KINDS

SCHEMA = """
    -- The records about each call, but for the first version of a call or a production run. That one is in
    -- `calls` or `runs`, or else another version names it as `replaces`.
    CREATE TABLE about (call TEXT, seq INTEGER, replaces INTEGER, PRIMARY KEY (call, seq)) WITHOUT ROWID;
    CREATE TABLE labels (label INTEGER, seq INTEGER, PRIMARY KEY (label, seq)) WITHOUT ROWID
"""
_MOST_NUMEROUS_KINDS = ("call", "production_run")


def kind_label(kind: str) -> str:
    """Calls and production runs have none, nor has a test row with no correction."""
    return f"kind {kind}"


def object_label(kind: str, own_id: str) -> str:
    """For a record that is about no call. `own_id` is the last part of its key."""
    return f"object {kind} {own_id}"


def mentions_in(record: Record) -> set[str]:
    """The ids in what people can have written: corrections, and whatever is not about one call."""
    if record.subject:
        is_searched = record.kind == "annotation" or _has_a_correction(record)
    else:
        is_searched = record.kind not in EXPLAINING_KINDS
    return mentioned_ids(record.body.decode(errors="replace")) - {record.subject} if is_searched else set()


class Places:
    def __init__(self, database: Database) -> None:
        self._database = database

    def take_in(self, records: list[Record]) -> None:
        about: list[tuple[str | None, int, int | None]] = []
        labels = []
        for record in records:
            if record.kind in _MOST_NUMEROUS_KINDS:
                if record.replaces:
                    about.append((record.subject, record.seq, record.replaces))
            elif not record.is_stub:
                if record.subject:
                    about.append((record.subject, record.seq, None))
                labels += [(id_digest(label), record.seq) for label in _labels(record)]
        self._database.insert("about", about, "DO NOTHING")
        self._database.insert("labels", labels, "DO NOTHING")

    def of_calls(self, call_ids: Collection[str]) -> Iterator[tuple[str, int]]:
        """The number of each record about these calls, beside the call's id."""
        for columns, source in (
            ("calls.id, number, calls.seq, runs.seq", f"{NAMED_CALLS} LEFT JOIN runs ON call = number"),
            ("call, seq, replaces", "json_each(?) AS named CROSS JOIN about ON call = named.value"),
        ):
            for call_id, *seqs in self._database.rows_at_once(columns, source, json.dumps(list(call_ids))):
                yield from ((call_id, seq) for seq in set(seqs) if seq)

    def with_labels(self, labels: Collection[str]) -> list[int]:
        source = "json_each(?) AS named CROSS JOIN labels ON label = named.value"
        return [seq for (seq,) in self._database.rows_at_once("seq", source, json.dumps(list(map(id_digest, labels))))]

    def last_stored(self, kind: str) -> int | None:
        """For a kind that has a label."""
        select = "SELECT max(seq) FROM labels WHERE label = ?"
        seq: int | None = self._database.rows(select, id_digest(kind_label(kind)))[0][0]
        return seq

    def newest_call(self, not_after: float) -> int | None:
        """The number of the record of the call that was created last."""
        select = "SELECT seq FROM calls WHERE position < ? AND (listed OR is_text) ORDER BY position DESC LIMIT 1"
        return next((seq for (seq,) in self._database.rows(select, position(not_after + 1))), None)

    def calls_not_created_since(self, moment: float, at_once: int) -> Iterator[list[str]]:
        """The ids of the calls that were created earlier, oldest first, and then of those with no known time."""
        start, end = -1, position(moment + 1)
        select = "SELECT id, position FROM calls WHERE position > ? AND position < ? ORDER BY position LIMIT ?"
        while rows := self._database.rows(select, start, end, at_once):
            yield [call_id for call_id, _ in rows]
            start = rows[-1][1]
        undated = self._database.rows(
            "SELECT id FROM calls WHERE position >= ? AND NOT listed AND NOT is_text "
            "UNION SELECT call FROM about WHERE call NOT IN (SELECT id FROM calls)",
            end,
        )
        for at in range(0, len(undated), at_once):
            yield [call_id for (call_id,) in undated[at : at + at_once]]


def _has_a_correction(record: Record) -> bool:
    return record.kind == "test_row" and b'"explanation"' in record.body


def _labels(record: Record) -> Iterator[str]:
    if record.kind != "test_row" or _has_a_correction(record):
        yield kind_label(record.kind)
    if not record.subject:
        yield object_label(record.kind, record.key.rpartition("/")[2])
    yield from mentions_in(record)
