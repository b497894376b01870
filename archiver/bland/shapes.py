"""The fields of Bland's objects that capture reads, and the types that the tables count on.

Unknown fields and unknown enum values pass everywhere.
"""

import re
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from archiver.jsontext import without_lone_surrogates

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
    first_name: Any = None
    last_name: Any = None
    member_email: Any = None


class Call(Struct, gc=False):
    """All that is kept of a call."""

    call_id: Any = None
    created_at: Any = None


class Disposition(Identified):
    key: Any = None
    name: Any = None
    published_version_id: Any = None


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


# What the tables count on.

_Text = str | None
_Time = datetime | None
_Whole = int | None


class _Error(_Camel):
    code: _Text = None
    message: _Text = None


class _Execution(_Camel):
    lane: _Text = None
    price_multiplier: float | None = None
    duration_ms: float | None = None


class _Answer(_Camel):
    state: str


class _Result(_Answer):
    value_id: str
    rationale: _Text = None
    error: _Error | None = None
    executed_via: _Execution | None = None


class _Value(Identified):
    key: _Text = None
    label: _Text = None


class _Definition(_Camel):
    values: list[_Value] = []


class _Dated(Identified):
    created_at: _Time = None
    completed_at: _Time = None


class _Agent(Struct):
    name: _Text = None
    org_id: _Text = None
    created_at: _Time = None
    updated_at: _Time = None


class _Member(Struct):
    first_name: _Text = None
    last_name: _Text = None
    member_email: _Text = None


class _Disposition(_Dated):
    key: _Text = None
    name: _Text = None
    state: _Text = None
    published_version_id: _Text = None
    published_version_number: _Whole = None
    updated_at: _Time = None


class _Version(_Camel):
    version_number: _Whole = None
    definition: _Definition | None = None
    published_at: _Time = None


class _Job(_Dated):
    status: _Text = None
    requested_size: _Whole = None
    resolved_size: _Whole = None
    completed_size: _Whole = None
    failed_size: _Whole = None
    started_at: _Time = None


class _Summary(_Camel):
    correction_count: _Whole = None
    case_count: _Whole = None


class _TestRun(_Job):
    definition: _Definition | None = None
    summary: _Summary | None = None


class _Row(_Camel):
    status: _Text = None
    duration_seconds: float | None = None
    results: list[_Result] = []
    annotations: list[Raw] = []


class _Annotation(Identified):
    corrected_result: _Answer
    created_at: datetime
    original_result: _Answer | None = None
    explanation: _Text = None
    created_by: _Text = None


class SoundProductionRun(_Dated, kw_only=True):
    """Also has what identifies a run, so that one parse does for nearly all of them."""

    call_id: Id
    disposition_id: Id
    status: _Text = None
    version_number: _Whole = None
    disposition_key: _Text = None
    values: list[_Value] = []
    results: list[_Result] = []
    error: _Error | None = None


_EXPECTED = {
    "agent": _Agent,
    "member": _Member,
    "disposition": _Disposition,
    "disposition_version": _Version,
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
