"""Deciding what is a change, and storing it: versions, absences, gaps and unreadable items."""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TypeVar

import msgspec

from archiver.bland import shapes
from archiver.bland.api import Where
from archiver.capture.index import Held, Index, body_digest
from archiver.jsontext import same_json
from archiver.store.entries import call_digest
from archiver.store.records import Record
from archiver.store.writer import Writer

T = TypeVar("T")
_QUOTED = re.compile(rb'"([^"\\]{1,500})"')


class Item(msgspec.Struct, gc=False):
    key: str
    body: bytes
    where: Where
    """The ids in the path of the request that it answered."""
    subject: str | None = None
    known_sound: bool = False
    """Whether its types have been checked already."""


def key_of(*parts: object) -> str:
    return "/".join([str(part).replace("%", "%25").replace("/", "%2F") for part in parts if part is not None])


@lru_cache(maxsize=256)
def _context(where: Where) -> str:
    return msgspec.json.encode(where.ids()).decode()


class Recorder:
    def __init__(self, writer: Writer, index: Index) -> None:
        self.counts: Counter[str] = Counter()
        self.erased = set(index.under("erasure"))
        self._writer = writer
        self._index = index
        self._gaps_found: set[str] = set()
        self._open_gaps = {key: held for key, held in index.under("gap").items() if not held.missing}

    def is_erased(self, call_id: str) -> bool:
        return bool(self.erased) and call_digest(self._writer.log.head.archive, call_id) in self.erased

    def identify(self, kind: str, bodies: Iterable[bytes], shape: type[T], where: Where) -> list[tuple[T, bytes]]:
        """The items that say what they are. The bytes of the rest are kept, and a gap names each."""
        found = []
        for body in bodies:
            if (fields := shapes.read(body, shape)) is not None:
                found.append((fields, body))
            else:
                self.keep_unidentified(kind, body, where)
        return found

    def keep_unidentified(self, kind: str, body: bytes, where: Where) -> None:
        if self.erased and any(self.is_erased(text.decode("latin-1").lower()) for text in _QUOTED.findall(body)):
            return
        key = key_of(kind, hashlib.sha256(_context(where).encode() + body).hexdigest()[:16])
        if not self._index.get("unreadable", key):
            try:
                body.decode()
            except UnicodeDecodeError:
                body = b'{"base64":"%s"}' % base64.b64encode(body)
            self._index.apply([self._writer.add("unreadable", key, body, where.call_id, _context(where))])
        detail = f"A {kind} lacks a usable id or is not UTF-8. Its bytes are in the unreadable record {key}."
        self.set_gap("unreadable_record", where, detail, key)

    def all_identified(self, kind: str, where: Where) -> None:
        """Call once all of an owner's items were read: those that were unidentified before, and not now, are mended."""
        prefix, topic = key_of("unreadable_record", *where) + "/", "/" + key_of(f"{kind}/")
        for key in self._open_gaps.keys() - self._gaps_found:
            if key.startswith(prefix) and topic in key:
                self._close_gap(key)

    def store(self, kind: str, seen: Iterable[tuple[Item, Held | None]]) -> None:
        """Store the items that differ from what is held of them."""
        self._index.apply(self.add_changes(kind, seen))

    def add_changes(self, kind: str, seen: Iterable[tuple[Item, Held | None]]) -> list[Record]:
        """As `store`, for a caller that will tell the index itself."""
        added: dict[str, Record] = {}
        stored = []
        for item, held in seen:
            if twin := added.get(item.key):
                held = Held(twin.seq, body_digest(twin.body), False, twin.body)
            same = held is not None and (held.digest == body_digest(item.body) or same_json(item.body, self.body(held)))
            if held and same and not held.missing:
                continue
            context, replaces = _context(item.where), held.seq if held else None
            added[item.key] = self._writer.add(kind, item.key, item.body, item.subject, context, replaces)
            stored.append(added[item.key])
            self.counts["changed" if held else "new"] += 1
            if (fault := None if item.known_sound else shapes.fault(kind, item.body)) or held:
                where = item.where._replace(call_id=item.subject, value_id=None)
                detail = fault and f"The {kind} {item.key} is stored, but its table row may lack values: {fault}."
                self.set_gap("unreadable_record", where, detail, f"{kind} {item.key}")
                if kind == "annotation" and held and not same:
                    detail = f"Revision {item.key} came back with other content. Both versions are kept."
                    self.set_gap("annotation_changed", where, detail, item.key)
        return stored

    def store_list(self, kind: str, items: Iterable[Item], held: Mapping[str, Held]) -> None:
        self.store(kind, ((item, held.get(item.key)) for item in items))

    def store_calls(self, calls: Iterable[tuple[str, shapes.Call, float | None, int | None]]) -> None:
        """Each is an id, what is kept of the call, its creation time, and the record that it replaces."""
        add, encode = self._writer.add, msgspec.json.encode
        stored = [(add("call", id_, encode(call), id_, "{}", replaces), at) for id_, call, at, replaces in calls]
        self.counts["new"] += len(stored)
        self._index.add_calls(stored)

    def note(self, kind: str, key: str, where: Where, facts: object) -> None:
        """Store something that the archiver itself found, unless that is what it says already."""
        body, held = msgspec.json.encode(facts), self._index.get(kind, key)
        if not held or held.missing or held.body != body:
            record = self._writer.add(kind, key, body, where.call_id, _context(where), held.seq if held else None)
            self._index.apply([record])

    def body(self, held: Held) -> bytes:
        return held.body or self._writer.read(held.seq).body

    def mark_missing(self, absent: Iterable[Held]) -> None:
        self.counts["missing"] += self._store_absences(absent)

    def _store_absences(self, absent: Iterable[Held]) -> int:
        last_seen = [self._writer.read(seq) for seq in sorted(held.seq for held in absent if not held.missing)]
        add = self._writer.add
        self._index.apply([add(r.kind, r.key, r.body, r.subject, r.context, r.seq, True) for r in last_seen])
        return len(last_seen)

    def set_gap(self, kind: str, where: Where, detail: str | None, topic: str | None = None) -> None:
        """Open a gap, or with no `detail` close it."""
        key = key_of(kind, *where, topic)
        if detail is None:
            self._close_gap(key)
            return
        self.note("gap", key, where, {"kind": kind, "detail": detail, **where.ids()})
        held = self._index.get("gap", key)
        assert held
        self._open_gaps[key] = held
        self._gaps_found.add(key)

    def has_gap(self, kind: str, where: Where, topic: str | None = None) -> bool:
        return key_of(kind, *where, topic) in self._open_gaps

    def close_gaps_under(self, kind: str, where: Where) -> None:
        prefix = key_of(kind, *where) + "/"
        for key in [key for key in self._open_gaps if key.startswith(prefix)]:
            self._close_gap(key)

    def _close_gap(self, key: str) -> None:
        if held := self._open_gaps.pop(key, None):
            self._store_absences([held])
