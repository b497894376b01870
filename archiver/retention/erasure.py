"""Destroying calls' content, on the record."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from archiver import ranges
from archiver.bland import shapes
from archiver.config import Config
from archiver.errors import HOW_TO_REPAIR, CheckFailedError, DamagedFileError, UsageError
from archiver.repository.keys import KeyFiles
from archiver.repository.repository import Repository
from archiver.retention.call_records import CallRecords, find_call_records
from archiver.store.entries import call_digest
from archiver.store.log import Log
from archiver.store.records import Draft, Record
from archiver.times import as_utc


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


def preview(root: Path, call_ids: Sequence[str]) -> Receipt:
    return Receipt([_summary(call) for call in _find(Log(root), call_ids)])


def erase(config: Config, call_ids: Sequence[str], reason: str, by: str, tell: Callable[[str], None]) -> Receipt:
    """The entry is committed first. Whichever writer comes next finishes what a crash leaves undone."""
    with Repository.open(config.archive, KeyFiles(config)) as repository:
        for message in repository.mended:
            tell(message)
        log = repository.log
        calls = _find(log, call_ids)
        if any(call.call_id.lower() in f"{reason} {by}".lower() for call in calls):
            raise UsageError("The reason is kept for ever, so it must not hold the call's id. Reword it.")
        receipt = Receipt([_summary(call) for call in calls])
        if drafts := [_erasure_record(log, call, reason, by) for call in calls if call.records]:
            entry = repository.erase(drafts, lambda written, total: None)
            receipt = Receipt(receipt.calls, entry.number, log.hash(entry.number), entry.time)
        repository.update_followers()
        return receipt


def _find(log: Log, call_ids: Sequence[str]) -> list[CallRecords]:
    try:
        calls = find_call_records(log, log.record_files(), [shapes.normal_call_id(id_.strip()) for id_ in call_ids])
    except DamagedFileError as error:
        raise CheckFailedError(f"{error} It may hold the call, so nothing was erased. {HOW_TO_REPAIR}") from None
    for call in calls:
        if not call.is_known:
            raise UsageError(
                f"The archive holds nothing of call {call.call_id!r}, so nothing was erased. Check the id."
            )
    return calls


def _summary(call: CallRecords) -> Erasure:
    return Erasure(
        call_id=call.call_id,
        records=dict(Counter(record.kind for record in call.records)),
        mentions=call.mentions,
        already_erased=not call.records,
        record_seqs=[record.seq for record in call.records],
    )


def _erasure_record(log: Log, call: CallRecords, reason: str, by: str) -> Draft:
    """It also stands in for the call's test rows and revisions, so that totals still add up."""
    rows = [
        {"test_run_id": json.loads(first.context)["test_run_id"], "missing": last.missing, "snapshot": first.snapshot}
        for first, last in _first_and_last_versions(call.records, "test_row")
    ]
    body = {
        "erased_by": by,
        "reason": reason,
        "record_hashes": [record.hash.hex() for record in call.records],
        "record_ranges": ranges.of(record.seq for record in call.records),
        "rows": rows,
        "revisions": _revisions(call.records),
    }
    key = call_digest(log.head.archive, call.call_id)
    return Draft("erasure", key, msgspec.json.encode(body), replaces=call.last_erasure)


def _first_and_last_versions(records: list[Record], kind: str) -> list[tuple[Record, Record]]:
    versions: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        if record.kind == kind:
            versions[record.key].append(record)
    return [(found[0], found[-1]) for _, found in sorted(versions.items())]


def _revisions(records: list[Record]) -> list[dict[str, Any]]:
    """One for each row of the audit trail: each stored revision, and the uncaptured ones just before it."""
    cells: dict[str, dict[int, tuple[Record, Record]]] = defaultdict(dict)
    for first, last in _first_and_last_versions(records, "annotation"):
        cell, _, revision = first.key.rpartition("/")
        cells[cell][int(revision)] = first, last
    revisions = []
    for stored in cells.values():
        previous = 0
        for number, (first, last) in sorted(stored.items()):
            context = json.loads(first.context)
            shared = {name: context[name] for name in ("test_run_id", "agent_id", "disposition_id")}
            shared |= {"missing": last.missing, "snapshot": first.snapshot}
            for uncaptured in range(previous + 1, number):
                revisions.append(shared | {"revision": uncaptured, "created_at": None, "record_hash": None})
            facts = {"revision": number, "created_at": _created_at(first), "record_hash": first.hash.hex()}
            revisions.append(shared | facts)
            previous = number
    return revisions


def _created_at(annotation: Record) -> datetime | None:
    """Parsed, since whatever else a malformed field holds must not outlive the erasure."""
    fields = shapes.read(annotation.body, shapes.Annotation)
    try:
        return as_utc(datetime.fromisoformat(fields.created_at)) if fields else None
    except (TypeError, ValueError, OverflowError):
        return None
