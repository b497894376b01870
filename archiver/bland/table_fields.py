"""The fields of Bland's objects that the tables count on, and their types.

A field with no default has to be there, though it may be null. Unknown fields and unknown enum values pass.
"""

import re
from datetime import datetime

import msgspec
from msgspec import Raw, Struct

from archiver.bland.shapes import Camel, Id, Identified, decoder_of, read
from archiver.jsontext import same_json, without_lone_surrogates

_Text = str | None
_Time = datetime | None
_Whole = int | None
_ABSENT = re.compile(r"missing required field `(?P<field>[^`]+)`(?: - at `\$\.?(?P<path>[^`]*)`)?")


class _Error(Camel):
    code: _Text = None
    message: _Text = None


class _Execution(Camel):
    lane: _Text = None
    price_multiplier: float | None = None
    duration_ms: float | None = None


class _Answer(Camel, kw_only=True):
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


class _Definition(Camel):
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


class _Version(Camel):
    version_number: _Whole
    definition: _Definition | None
    published_at: _Time


class _JudgeVersion(Camel):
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


class _Summary(Camel):
    correction_count: _Whole
    case_count: _Whole


class _TestRun(_Job, kw_only=True):
    definition: _Definition | None
    definition_hash: _Text
    summary: _Summary | None


class _Row(Camel):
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
        decoder_of(_EXPECTED[kind]).decode(without_lone_surrogates(body))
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
