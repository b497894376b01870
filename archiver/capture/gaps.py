"""Gaps: what is known to be missed or inconsistent. A gap is a record, and its absence closes it."""

import msgspec

from archiver.bland.where import Where
from archiver.capture.record_keys import context_of, key_of, last_id_in
from archiver.index.versions import Stored
from archiver.repository.repository import Repository
from archiver.store.records import Draft


def note(repository: Repository, kind: str, key: str, where: Where, facts: object) -> None:
    """Store something that the archiver itself found, unless that is what it says already."""
    body, stored = msgspec.json.encode(facts), repository.index.versions.get(kind, key)
    if not stored or stored.missing or stored.body != body:
        repository.append([Draft(kind, key, body, where.call_id, context_of(where), stored.seq if stored else None)])


def store_absences(repository: Repository, absent: list[Stored]) -> int:
    """An absence repeats the last record, so one whose record is damaged has to wait. Returns how many were stored."""
    last_seen = (repository.read(seq) for seq in sorted(stored.seq for stored in absent if not stored.missing))
    drafts = [
        Draft(last.kind, last.key, last.body, last.subject, last.context, replaces=last.seq, missing=True)
        for last in last_seen
        if last
    ]
    repository.append(drafts)
    return len(drafts)


class Gaps:
    """A gap is named by its kind, the ids that it concerns, and a topic that tells it from others of those."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._versions = repository.index.versions
        self._open = {key for key, stored in self._versions.under("gap").items() if not stored.missing}
        self._found_now: set[str] = set()

    def set(self, kind: str, where: Where, detail: str | None, topic: str | None = None) -> None:
        """Open a gap, or with no `detail` close it."""
        key = key_of(kind, *where, topic)
        if detail is None:
            self._close(key)
            return
        note(self._repository, "gap", key, where, {"kind": kind, "detail": detail, **where.ids()})
        self._open.add(key)
        self._found_now.add(key)

    def is_open(self, kind: str, where: Where, topic: str | None = None) -> bool:
        return key_of(kind, *where, topic) in self._open

    def open_of(self, kind: str) -> list[tuple[Where, str]]:
        """The place and topic of each open gap of a kind whose gaps have a topic."""
        found = []
        for key in sorted(key for key in self._open if key.startswith(f"{kind}/")):
            stored = self._versions.get("gap", key)
            facts = msgspec.json.decode(stored.body) if stored and stored.body else {}
            found.append((Where(*map(facts.get, Where._fields)), last_id_in(key)))
        return found

    def close_all(self, kind: str, under: Where) -> None:
        prefix = key_of(kind, *under) + "/"
        for key in sorted(key for key in self._open if key.startswith(prefix)):
            self._close(key)

    def close_mended(self, record_kind: str, owner: Where) -> None:
        """Call once all of an owner's items were read: those that lacked an id before, and not now, are mended."""
        prefix, topic = key_of("unreadable_record", *owner) + "/", "/" + key_of(f"{record_kind}/")
        for key in sorted(key for key in self._open - self._found_now if key.startswith(prefix) and topic in key):
            self._close(key)

    def _close(self, key: str) -> None:
        if key in self._open and (stored := self._versions.get("gap", key)):
            self._open.remove(key)
            store_absences(self._repository, [stored])
