"""The fields of Bland's objects that capture reads.

Unknown fields and unknown enum values pass everywhere.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct

from archiver.jsontext import without_lone_surrogates

Id = Annotated[str, Meta(min_length=1, max_length=500)]
MOST_REVISION_NUMBER = 100_000
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_QUOTED = re.compile(r'(?="([^"\\]{1,500})")')


def is_uuid(text: str) -> bool:
    return _UUID.fullmatch(text) is not None


def ids_in(body: bytes) -> set[str]:
    """Whatever could be a whole call id in bytes that need not parse: each UUID, and each text between quotes."""
    text = body.decode(errors="replace")
    return {normal_call_id(found) for found in [*_UUID.findall(text), *_QUOTED.findall(text)]}


def normal_call_id(call_id: str) -> str:
    if not call_id.islower() and is_uuid(call_id):
        return call_id.lower()
    return call_id.replace("\0", "\N{REPLACEMENT CHARACTER}")  # SQLite's JSON would cut the id there.


decoder_of: Callable[[Any], msgspec.json.Decoder[Any]] = cache(msgspec.json.Decoder)


def read[T](body: bytes, shape: type[T]) -> T | None:
    """None if the body lacks what identifies such an object."""
    try:
        if not body.isascii():
            body.decode()  # msgspec checks only the text that it keeps.
        found: T = decoder_of(shape).decode(without_lone_surrogates(body))
    except msgspec.DecodeError, UnicodeDecodeError:
        return None
    return found


class Camel(Struct, rename="camel", gc=False):
    """For the v2 routes, whose fields are in camel case."""


# Only what identifies an object is typed, so a wrong field elsewhere does not lose it.


class Identified(Camel):
    id: Id


class Agent(Struct):
    id: Id
    org_id: Any = None
    name: Any = None


class Member(Struct):
    """All that is kept of a member."""

    user_id: Any = None
    first_name: Any = UNSET
    last_name: Any = UNSET
    member_email: Any = UNSET


class ListedCall(Struct, gc=False):
    call_id: Any = None
    created_at: Any = None
    agent_id: Any = None
    completed: Any = None


class Conversation(Struct, gc=False):
    id: Any = None
    created_at: Any = None
    updated_at: Any = None


class Call(Struct, omit_defaults=True, gc=False):
    """All that is kept of a call, or of a text conversation, which is asked about as a call is."""

    call_id: Any
    created_at: Any
    agent_id: str | None = None
    completed: bool = True
    channel: Literal["voice", "text"] = "voice"
    updated_at: Any = None
    """Only a conversation has it."""


class Disposition(Identified):
    key: Any = None
    name: Any = None
    state: Any = None
    published_version_id: Any = None


class Version(Identified):
    version_number: Any = None


class JudgeSource(Struct, rename="camel", frozen=True):
    judge_id: str | None = None
    judge_version_id: str | None = None


class _Question(Camel):
    source: JudgeSource | None = None


class Definition(Camel):
    values: list[_Question] = []
    channels: list[str] | None = None

    @property
    def judges(self) -> list[JudgeSource]:
        sources = (value.source for value in self.values)
        return [source for source in sources if source and source.judge_id and source.judge_version_id]


class _Defined(Camel):
    definition: Definition


def definition_in(body: bytes) -> Definition:
    """That of a version or a test run; an empty one if it cannot be read."""
    defined = read(body, _Defined)
    return defined.definition if defined else Definition()


class TestRun(Identified):
    status: Any = None
    summary: Any = None

    @property
    def correction_count(self) -> int | None:
        return self.counted("correctionCount")

    def counted(self, field: str) -> int | None:
        count = self.summary.get(field) if isinstance(self.summary, dict) else None
        return count if type(count) is int else None


class Row(Camel):
    call_id: Id
    status: Any = None


class Annotation(Camel):
    value_id: Id
    revision: Annotated[int, Meta(ge=1, le=MOST_REVISION_NUMBER)]
    created_at: Any = None


class ProductionRun(Camel):
    call_id: Id
    disposition_id: Id
    disposition_key: Any = None


class RunState(Camel):
    """What the index keeps of a production run."""

    disposition_id: Id
    status: Any = None


class Backfill(Identified):
    status: Any = None
    window: Any = None
