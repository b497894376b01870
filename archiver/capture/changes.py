"""Change detection: which of the objects in a response differ from what is stored. Nothing here has any state."""

from collections.abc import Callable, Iterable

import msgspec

from archiver.bland.where import Where
from archiver.capture.record_keys import context_of
from archiver.index.digests import body_digest
from archiver.index.versions import Stored
from archiver.jsontext import same_json
from archiver.store.records import Draft


class Item(msgspec.Struct, gc=False):
    """One object out of a response, as the bytes that Bland sent."""

    key: str
    body: bytes
    where: Where
    """The ids in the path of the request."""
    subject: str | None = None
    """The call that it is about."""
    known_sound: bool = False
    """Whether its fields are known to have the types that the tables count on."""


class Change(msgspec.Struct, gc=False):
    item: Item
    draft: Draft
    replaced: Stored | None


def find_changes(
    kind: str,
    items: Iterable[tuple[Item, Stored | None]],
    next_seq: int,
    body_of: Callable[[Stored], bytes | None],
) -> list[Change]:
    """Takes each item with its newest stored version. The changes are to be appended from record `next_seq` on."""
    changes: list[Change] = []
    place_by_key: dict[str, int] = {}
    for item, stored in items:
        if (place := place_by_key.get(item.key)) is not None:  # The response has this object twice.
            earlier = changes[place].item.body
            stored = Stored(next_seq + place, body_digest(earlier), missing=False, body=earlier)
        if stored and not stored.missing and _is_same(item.body, stored, body_of):
            continue
        place_by_key[item.key] = len(changes)
        draft = Draft(kind, item.key, item.body, item.subject, context_of(item.where), stored.seq if stored else None)
        changes.append(Change(item, draft, stored))
    return changes


def _is_same(body: bytes, stored: Stored, body_of: Callable[[Stored], bytes | None]) -> bool:
    """Bytes are compared first, so that reading unchanged data parses nothing."""
    if stored.digest == body_digest(body):
        return True
    stored_body = body_of(stored)
    return stored_body is not None and same_json(body, stored_body)
