"""Storing what Bland's responses show: new versions, absences, and items that cannot be read.

Each response becomes one batch of drafts, which goes to the repository.
"""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from archiver.bland import shapes, table_fields
from archiver.bland.where import Where
from archiver.capture.changes import Change, Item, find_changes
from archiver.capture.doubts import Doubts
from archiver.capture.drift import Drift
from archiver.capture.erased_calls import ErasedCalls
from archiver.capture.gaps import Gaps, note, store_absences
from archiver.capture.options import Options
from archiver.capture.progress import Progress
from archiver.capture.record_keys import context_of, key_of
from archiver.index.versions import Stored
from archiver.repository.repository import Repository
from archiver.store.records import Draft


class NewCall(NamedTuple):
    id: str
    fields: shapes.Call
    replaces: int | None = None


class Recorder:
    def __init__(self, repository: Repository, progress: Progress, options: Options) -> None:
        self._repository = repository
        self.versions = repository.index.versions
        self.gaps = Gaps(repository)
        self.doubts = Doubts(self.gaps, progress, options, repository.next_seq)
        self.drift = Drift(self.gaps, progress)
        self.erased = ErasedCalls(repository)
        self.counts: Counter[str] = Counter()

    # Objects that Bland gave

    def store_children[HasId: shapes.Identified | shapes.Agent](
        self, kind: str, bodies: list[bytes], shape: type[HasId], owner: Where, whole: bool
    ) -> list[HasId]:
        """Store a list of an owner's objects. If it is `whole`, those that it leaves out are missing."""
        found = self.identify(kind, bodies, shape, owner)
        self.store(kind, [Item(key_of(*owner, fields.id), body, owner) for fields, body in found])
        if whole and len(found) == len(bodies):
            self.mark_others_missing(kind, owner, {key_of(*owner, fields.id) for fields, _ in found})
        return [fields for fields, _ in found]

    def store(self, kind: str, items: Sequence[Item]) -> None:
        """Store those of the items that have changed."""
        stored = self.versions.of_keys(kind, [item.key for item in items])
        self.store_compared(kind, [(item, stored.get(item.key)) for item in items])

    def store_compared(self, kind: str, items: Sequence[tuple[Item, Stored | None]]) -> list[Change]:
        """As `store`, for a caller that has looked up each item's newest version."""
        changes = find_changes(kind, items, self._repository.next_seq, self.body_of)
        self._repository.append([change.draft for change in changes])
        replacing = sum(change.replaced is not None for change in changes)
        self.counts.update(new=len(changes) - replacing, changed=replacing)
        for change in changes:
            if change.replaced or not change.item.known_sound:
                self._report_oddities(kind, change)
        if self.drift.affects(kind):
            for item, _ in items:
                self.drift.look_at(kind, item.body)
        return changes

    def store_calls(self, calls: Sequence[NewCall]) -> None:
        encode = msgspec.json.encode
        drafts = [Draft("call", call.id, encode(call.fields), call.id, replaces=call.replaces) for call in calls]
        self._repository.append(drafts)
        replacing = sum(call.replaces is not None for call in calls)
        self.counts.update(new=len(calls) - replacing, changed=replacing)

    def _report_oddities(self, kind: str, change: Change) -> None:
        item = change.item
        where = item.where._replace(call_id=item.subject, value_id=None)
        fault = None if item.known_sound else table_fields.fault(kind, item.body)
        if field := table_fields.absent_field(fault):
            self.drift.count_in(kind, field)
        if change.replaced or (fault and not field):
            detail = f"The {kind} {item.key} is stored, but its table row may lack values: {fault}."
            self.gaps.set("unreadable_record", where, detail if fault and not field else None, f"{kind} {item.key}")
        needs_earlier = kind == "annotation" or self.drift.affects(kind)
        if change.replaced and needs_earlier and (earlier := self.body_of(change.replaced)):
            self.drift.count_out(kind, earlier)
            if kind == "annotation" and table_fields.says_otherwise(item.body, earlier):
                detail = f"Revision {item.key} came back with other content. Both versions are kept."
                self.gaps.set("annotation_changed", where, detail, item.key)

    # Objects that Bland no longer gives

    def mark_missing(self, absent: Iterable[Stored | None]) -> int:
        """Returns how many were not missing already."""
        count = store_absences(self._repository, [stored for stored in absent if stored])
        self.counts["missing"] += count
        return count

    def mark_doubtfully_missing(self, kind: str, where: Where, absent: Sequence[Stored | None]) -> None:
        """Call after each answer that would have shown them, also if none is absent."""
        self.doubts.review_absences(where, kind, self.mark_missing(absent), absent)

    def mark_others_missing(self, kind: str, owner: Where, shown_keys: set[str]) -> None:
        """Call only when the owner gave a whole list, in which every item could be read."""
        stored = self.versions.under(kind, key_of(*owner))
        self.mark_doubtfully_missing(kind, owner, [version for key, version in stored.items() if key not in shown_keys])
        self.gaps.close_mended(kind, owner)

    # Items that do not say what they are

    def identify[T](self, kind: str, bodies: Iterable[bytes], shape: type[T], where: Where) -> list[tuple[T, bytes]]:
        """The items that say what they are. The bytes of the rest are kept, and a gap names each."""
        found = []
        for body in bodies:
            if (fields := shapes.read(body, shape)) is not None:
                found.append((fields, body))
            else:
                self.keep_unidentified(kind, body, where)
        return found

    def keep_unidentified(self, kind: str, body: bytes, where: Where) -> None:
        if self.erased.includes_unreadable(body, where):
            return
        key = key_of(kind, hashlib.sha256(context_of(where).encode() + body).hexdigest()[:16])
        if not self.versions.get("unreadable", key):
            try:
                body.decode()
            except UnicodeDecodeError:
                body = b'{"base64":"%s"}' % base64.b64encode(body)
            self._repository.append([Draft("unreadable", key, body, where.call_id, context_of(where))])
        detail = f"A {kind} lacks a usable id or is not UTF-8. Its bytes are in the unreadable record {key}."
        self.gaps.set("unreadable_record", where, detail, key)

    # What is stored already

    def note(self, kind: str, owner: Where, facts: object) -> None:
        note(self._repository, kind, key_of(*owner), owner, facts)

    def stored_children[T](self, kind: str, shape: type[T], owner: Where) -> list[tuple[T, Stored]]:
        """For the kinds that the index keeps whole."""
        found = []
        for stored in self.versions.under(kind, key_of(*owner)).values():
            fields = shapes.read(stored.body or b"", shape)
            assert fields
            found.append((fields, stored))
        return found

    def body_of(self, stored: Stored) -> bytes | None:
        """None if its record lies in a damaged file."""
        return stored.body or self.body_at(stored.seq)

    def body_at(self, seq: int) -> bytes | None:
        record = self._repository.read(seq)
        return record.body if record else None

    def time_of(self, stored: Stored) -> float | None:
        record = self._repository.read(stored.seq)
        return record.observed_at / 1e6 if record else None
