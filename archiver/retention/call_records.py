"""Finding every record about some calls."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from archiver.bland import shapes
from archiver.bland.dates import bland_times
from archiver.call_ids import ids_in_unreadable, owners_of_unreadable
from archiver.index.places import kind_label, mentions_in
from archiver.retention.search import Search
from archiver.store.records import Record

_DATED_KINDS = ("call", "production_run", "annotation")
_UNREADABLE_KEY = re.compile(rb"[a-z_]+/[0-9a-f]{16}")


class Found(Struct, gc=False):
    """A record without its body, since many thousands are kept at once."""

    seq: int
    snapshot: int
    kind: str
    key: str
    hash: bytes
    missing: bool
    context: dict[str, str]
    observed: float
    times: list[float]
    """Bland's own."""


class CallRecords(Struct, gc=False):
    call_id: str
    records: list[Found] = []
    """Those that are about this call and no other, in order."""
    unreadable: list[Unreadable] = []
    mentions: list[tuple[int, str]] = []
    """The number and kind of each record of something else that names the call, such as a test run."""
    named_by_holds: list[str] = []

    @property
    def is_known(self) -> bool:
        """Whether the id is that of a call, and not just some text that turns up in a record."""
        return bool(self.records) or any(self.call_id in item.owners for item in self.unreadable)

    def versions(self, kind: str) -> list[tuple[Found, Found]]:
        """The first and the last version of each object of a kind."""
        by_key: dict[str, list[Found]] = defaultdict(list)
        for record in self.records:
            if record.kind == kind:
                by_key[record.key].append(record)
        return [(found[0], found[-1]) for _, found in sorted(by_key.items())]

    def revisions(self) -> Iterator[Revision]:
        """Cell by cell, and in order."""
        cells: dict[str, list[tuple[int, Found, Found]]] = defaultdict(list)
        for first, last in self.versions("annotation"):
            cell, _, digits = first.key.rpartition("/")
            cells[cell].append((int(digits), first, last))
        for stored in cells.values():
            previous = 0
            for number, first, last in sorted(stored, key=lambda revision: revision[0]):
                yield Revision(number, first, last, uncaptured=range(previous + 1, number))
                previous = number


class Revision(NamedTuple):
    """One that is stored, with its first version and its last."""

    number: int
    first: Found
    last: Found
    uncaptured: range
    """The numbers just before it that are not stored. As in the audit trail, it stands for those too."""


class Unreadable(NamedTuple):
    """An item that was stored without a subject, in whose bytes the call's id turns up."""

    records: list[Found]
    """Its own, and then those of its gap, which repeats its key. That key is an unsalted hash of it."""
    owners: set[str]
    """The calls that it says that it is about."""
    ids: set[str]
    """Whatever in it could be a call's id."""


def find_call_records(search: Search, call_ids: Collection[str]) -> dict[str, CallRecords]:
    """Ids match whole or not at all."""
    calls = {call_id: CallRecords(call_id) for call_id in call_ids}
    unreadable: dict[bytes, Unreadable] = {}
    for record in search.candidates(call_ids, labels=[*call_ids, kind_label("unreadable")]) if calls else ():
        if own := calls.get(record.subject or ""):
            own.records.append(_found(record))
            if record.kind == "held_call":
                own.named_by_holds.append(json.loads(record.body)["hold"])
        if record.kind == "unreadable" and not record.subject:
            ids = ids_in_unreadable(record.body)
            item = Unreadable([_found(record)], owners_of_unreadable(record.body), ids)
            for call_id in ids & calls.keys():
                calls[call_id].unreadable.append(item)
                unreadable[record.key.encode()] = item
        else:
            for call_id in mentions_in(record) & calls.keys():
                calls[call_id].mentions.append((record.seq, record.kind))
    for gap in search.of_kinds("gap") if unreadable else ():
        for key in unreadable.keys() & _UNREADABLE_KEY.findall(gap.body):
            unreadable[key].records.append(_found(gap))
    return calls


def _found(record: Record) -> Found:
    times = bland_times(record.body) if record.kind in _DATED_KINDS else []
    context = _context(record.context)
    if record.kind == "call" and (call := shapes.read(record.body, shapes.Call)) and call.agent_id:
        context = {"agent_id": call.agent_id}
    facts = record.seq, record.snapshot, record.kind, record.key, record.hash, record.missing
    return Found(*facts, context, record.observed_at / 1e6, times)


@lru_cache(maxsize=4096)
def _context(text: str) -> dict[str, str]:
    ids: dict[str, str] = json.loads(text)
    return ids
