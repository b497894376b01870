"""Destroying one call's content, on the record."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from archiver.bland.shapes import normal_call_id
from archiver.errors import UsageError
from archiver.queries.archive import Archive, open_archive
from archiver.session import clear_leftovers, open_writer
from archiver.store.entries import call_digest
from archiver.store.records import Record
from archiver.store.rewrite import erase_records
from archiver.store.signing import SigningKey
from archiver.tables.updater import TableUpdater

_MEMORY = "128MB"


class Erasure(msgspec.Struct):
    call_id: str
    records: dict[str, int]
    """Versions of each kind that go."""
    mentions: int
    """Records of other things, such as a test run's list of calls, that name the id and stay."""
    already_erased: bool
    record_seqs: list[int]


@dataclass
class Receipt:
    calls: list[Erasure]
    entry: int | None = None
    entry_hash: str | None = None
    erased_at: datetime | None = None


def _find(archive: Archive, call_id: str) -> Erasure:
    call_id = normal_call_id(call_id.strip())
    erased = archive.sql("FROM erasures WHERE call_digest = ?", [call_digest(archive.id, call_id)]).fetchall()
    found = archive.sql(
        """
        WITH named AS (
            SELECT record_seq, kind, key, coalesce(subject = $call, false) OR kind = 'unreadable' AS goes
            FROM records
            WHERE subject = $call OR (subject IS NULL AND contains(lower(body), lower($call)))
        )
        SELECT record_seq, kind, goes FROM named
        UNION
        SELECT gap.record_seq, gap.kind, true
        FROM records AS gap, named
        WHERE gap.kind = 'gap' AND named.kind = 'unreadable' AND contains(gap.body, named.key)
        ORDER BY 1
        """,
        {"call": call_id},
    ).fetchall()
    going = {seq: kind for seq, kind, goes in found if goes} if call_id else {}
    if not going and not erased:
        raise UsageError(f"The archive holds nothing of call {call_id!r}, so nothing was erased. Check the id.")
    mentions = sum(not goes and kind != "erasure" for _, kind, goes in found)
    return Erasure(call_id, dict(Counter(going.values())), mentions, bool(erased), list(going))


def _rows(archive: Archive, query: str, call_id: str) -> list[dict[str, Any]]:
    relation = archive.sql(f"{query} WHERE call_id = ? ORDER BY ALL", [call_id])
    return [dict(zip(relation.columns, row, strict=True)) for row in relation.fetchall()]


def _what_is_counted(archive: Archive, call_id: str) -> dict[str, Any]:
    """What stands in for the call's test rows and revisions, so that totals still add up."""
    shared = "test_run_id, missing_since IS NOT NULL AS missing"
    first_seen = """(
        SELECT min(valid_from) FROM test_rows_history AS h WHERE h.test_run_id = r.test_run_id AND h.call_id = r.call_id
    )"""
    trail = "agent_id, disposition_id, revision, created_at, snapshot, record_hash"
    return {
        "rows": _rows(archive, f"SELECT {shared}, {first_seen} AS snapshot FROM test_rows AS r", call_id),
        "revisions": _rows(archive, f"SELECT {shared}, {trail} FROM audit_trail", call_id),
    }


def _find_all(archive: Archive, call_ids: Sequence[str]) -> list[Erasure]:
    return list({found.call_id: found for found in (_find(archive, call_id) for call_id in call_ids)}.values())


def preview(root: Path, call_ids: Sequence[str]) -> Receipt:
    with open_archive(root, memory=_MEMORY) as archive:
        return Receipt(_find_all(archive, call_ids))


def erase(root: Path, key: SigningKey, call_ids: Sequence[str], reason: str, by: str) -> Receipt:
    """The entry is committed first. Whichever writer comes next finishes what a crash leaves undone."""
    with open_writer(root, key) as writer:
        writer.snapshot -= 1  # An erasure follows the last snapshot, and is not one.
        doomed: dict[int, Record] = {}
        with open_archive(root, trust="signed", memory=_MEMORY) as archive:
            calls = _find_all(archive, call_ids)
            for call in calls:
                if call.call_id in f"{reason} {by}".lower():
                    raise UsageError("The reason is kept for ever, so it must not hold the call's id. Reword it.")
                if call.record_seqs and not call.already_erased:
                    records = [writer.read(seq) for seq in call.record_seqs]
                    facts = {"erased_by": by, "reason": reason, "record_hashes": [r.hash.hex() for r in records]}
                    body = msgspec.json.encode(facts | _what_is_counted(archive, call.call_id))
                    writer.add("erasure", call_digest(archive.id, call.call_id), body)
                    doomed |= {record.seq: record for record in records}
        entry = erase_records(writer, list(doomed.values())) if doomed else None
        clear_leftovers(writer.log)
        TableUpdater(writer.log, key).publish()
        return Receipt(calls, entry.number, writer.log.hash(entry.number), entry.time) if entry else Receipt(calls)
