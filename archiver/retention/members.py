"""Finding what the archive has of one member of the organization."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec

from archiver.bland import shapes
from archiver.errors import UsageError
from archiver.retention.search import Search
from archiver.store.records import Record

_KINDS_THAT_PEOPLE_WRITE_IN = (
    *("annotation", "test_row", "agent", "disposition", "disposition_version", "test_run", "unreadable"),
    *("hold", "hold_release", "erasure", "member_erasure", "expiry"),
)


class Member(NamedTuple):
    key: str
    records: list[Record]
    """Every version."""
    identities: set[str]
    """Each email and full name that they had, case-folded."""
    is_known: bool

    @property
    def user_id(self) -> str:
        return unquote(self.key)


class _Correction(msgspec.Struct, rename="camel"):
    created_by: Any = None


def find_member(search: Search, id_or_email: str) -> Member:
    """An email that they no longer use finds them too."""
    wanted, records = id_or_email.strip().casefold(), list(search.of_kinds("member", "member_erasure"))
    keys = {record.key for record in records if wanted and wanted in (unquote(record.key).casefold(), _email(record))}
    if len(keys) > 1:
        ids = ", ".join(sorted(map(unquote, keys)))
        raise UsageError(f"Several members have had that email: {ids}. Erase each by its id.")
    if not keys:
        return Member(id_or_email.replace("%", "%25").replace("/", "%2F"), [], set(), is_known=False)
    [key] = keys
    versions = [record for record in records if (record.kind, record.key) == ("member", key)]
    identities = {identity for record in versions for identity in (_email(record), _full_name(record)) if identity}
    return Member(key, versions, identities, is_known=True)


def calls_corrected_by(search: Search, member: Member) -> set[str]:
    return {
        record.subject
        for record in search.of_kinds("annotation")
        if record.subject and (shapes.read(record.body, _Correction) or _Correction()).created_by == member.user_id
    }


def mentions_of(search: Search, member: Member) -> Iterator[Record]:
    """Other records in which someone wrote their email or full name."""
    for record in search.of_kinds(*_KINDS_THAT_PEOPLE_WRITE_IN) if member.identities else ():
        text = record.body.decode(errors="replace").casefold()
        if any(identity in text for identity in member.identities):
            yield record


def _email(record: Record) -> str:
    email = (shapes.read(record.body, shapes.Member) or shapes.Member()).member_email
    return email.strip().casefold() if isinstance(email, str) else ""


def _full_name(record: Record) -> str:
    fields = shapes.read(record.body, shapes.Member) or shapes.Member()
    parts = [part.strip() for part in (fields.first_name, fields.last_name) if isinstance(part, str) and part.strip()]
    return " ".join(parts).casefold() if len(parts) == 2 else ""
