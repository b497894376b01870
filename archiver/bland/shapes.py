"""The fields of Bland's objects that capture reads, and the types that the tables count on.

Unknown fields and unknown enum values pass everywhere.
"""

import re
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import UNSET, Meta, Raw, Struct

from archiver.jsontext import same_json, without_lone_surrogates

T = TypeVar("T")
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


_decoder: Callable[[Any], msgspec.json.Decoder[Any]] = cache(msgspec.json.Decoder)


def read(body: bytes, shape: type[T]) -> T | None:
    """None if the body lacks what identifies such an object."""
    try:
        if not body.isascii():
            body.decode()  # msgspec checks only the text that it keeps.
        found: T = _decoder(shape).decode(without_lone_surrogates(body))
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    return found


class _Camel(Struct, rename="camel", gc=False):
    pass


# What capture reads. Only what identifies an object is typed, so a wrong field elsewhere does not lose it.


class Identified(_Camel):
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


class _Question(_Camel):
    source: JudgeSource | None = None


class Definition(_Camel):
    values: list[_Question] = []
    channels: list[str] | None = None

    @property
    def judges(self) -> list[JudgeSource]:
        sources = (value.source for value in self.values)
        return [source for source in sources if source and source.judge_id and source.judge_version_id]


class _Defined(_Camel):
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


class Row(_Camel):
    call_id: Id
    status: Any = None


class Annotation(_Camel):
    value_id: Id
    revision: Annotated[int, Meta(ge=1, le=MOST_REVISION_NUMBER)]
    created_at: Any = None


class ProductionRun(_Camel):
    call_id: Id
    disposition_id: Id
    disposition_key: Any = None


class RunState(_Camel):
    """What the index keeps of a production run."""

    disposition_id: Id
    status: Any = None


class Backfill(Identified):
    status: Any = None
    window: Any = None


# What the tables count on. A field with no default has to be there, though it may be null.

_Text = str | None
_Time = datetime | None
_Whole = int | None
_ABSENT = re.compile(r"missing required field `(?P<field>[^`]+)`(?: - at `\$\.?(?P<path>[^`]*)`)?")


class _Error(_Camel):
    code: _Text = None
    message: _Text = None


class _Execution(_Camel):
    lane: _Text = None
    price_multiplier: float | None = None
    duration_ms: float | None = None


class _Answer(_Camel, kw_only=True):
    state: str
    value: Raw = Raw()

    def __post_init__(self) -> None:
        if not self.value and self.state == "produced":
            raise ValueError("Object missing required field `value`")


class _Result(_Answer, kw_only=True):
    value_id: str
    rationale: _Text = None
    error: _Error | None = None
    executed_via: _Execution | None = None


class _Value(Identified):
    key: _Text
    label: _Text = None


class _Definition(_Camel):
    values: list[_Value]


class _Dated(Identified, kw_only=True):
    created_at: _Time
    completed_at: _Time = None


class _Agent(Struct):
    name: _Text
    org_id: _Text = None
    created_at: _Time = None
    updated_at: _Time = None


class _Member(Struct):
    first_name: _Text
    last_name: _Text
    member_email: _Text


class _Disposition(_Dated, kw_only=True):
    key: _Text
    name: _Text
    state: _Text
    published_version_id: _Text
    published_version_number: _Whole = None
    updated_at: _Time = None


class _Version(_Camel):
    version_number: _Whole
    definition: _Definition | None
    published_at: _Time


class _JudgeVersion(_Camel):
    version_number: _Whole
    prompt_md: _Text
    name: _Text = None
    system_prompt_md: _Text = None


class _Job(_Dated, kw_only=True):
    status: _Text
    requested_size: _Whole = None
    resolved_size: _Whole = None
    completed_size: _Whole = None
    failed_size: _Whole = None
    started_at: _Time = None


class _Summary(_Camel):
    correction_count: _Whole
    case_count: _Whole


class _TestRun(_Job, kw_only=True):
    definition: _Definition | None
    definition_hash: _Text
    summary: _Summary | None


class _Row(_Camel):
    status: _Text
    results: list[_Result]
    annotations: list[Raw]
    duration_seconds: float | None = None


class _Annotation(Identified):
    corrected_result: _Answer
    created_at: datetime
    original_result: _Answer | None
    explanation: _Text
    created_by: _Text


class SoundProductionRun(_Dated, kw_only=True):
    """Also has what identifies a run, so that one parse does for nearly all of them."""

    call_id: Id
    disposition_id: Id
    status: _Text
    version_number: _Whole
    disposition_key: _Text
    values: list[_Value]
    results: list[_Result]
    error: _Error | None = None


_EXPECTED = {
    "agent": _Agent,
    "member": _Member,
    "disposition": _Disposition,
    "disposition_version": _Version,
    "judge_version": _JudgeVersion,
    "backfill": _Job,
    "test_run": _TestRun,
    "test_row": _Row,
    "annotation": _Annotation,
    "production_run": SoundProductionRun,
}


def fault(kind: str, body: bytes) -> str | None:
    """What is wrong with the types in a record's body, if anything."""
    try:
        _decoder(_EXPECTED[kind]).decode(without_lone_surrogates(body))
    except msgspec.DecodeError as error:
        return str(error)
    return None


def absent_field(fault: str | None) -> str | None:
    """If the fault is that a field is not there, its name, such as `results[].valueId`."""
    found = _ABSENT.search(fault or "")
    if not found:
        return None
    return re.sub(r"\d+(?=\])", "", f"{found['path']}.{found['field']}" if found["path"] else found["field"])


def says_otherwise(annotation: bytes, earlier: bytes) -> bool:
    """Whether two versions of a revision differ in a field that we know. One that Bland has added says nothing."""
    new, old = read(annotation, _Annotation), read(earlier, _Annotation)
    return bool(new and old) and not same_json(msgspec.json.encode(new), msgspec.json.encode(old))
