"""What `history` and `diff` tell of. These shapes are their JSON."""

from datetime import datetime
from typing import Any, Literal

from msgspec import UNSET, Raw, Struct, UnsetType

from archiver.jsontext import same_json
from archiver.queries.fetch import Row
from archiver.times import Moment

Source = Literal["production", "test"]
Change = Literal["unfinished", "result", "replaced", "missing", "returned"]


class Answer(Struct, omit_defaults=True):
    state: str | None
    value: Raw | UnsetType = UNSET
    """Left out when there is none, which is not the same as JSON null."""
    error_code: str | None = None


class Rubric(Struct):
    """A judge's version. Its name and number are None if it was not captured."""

    judge_version_id: str
    name: str | None
    version_number: int | None


class Value(Struct):
    value_id: str
    value_key: str | None
    answer: Answer | None
    previous: Answer | None
    changed: bool
    rubric: Rubric | None = None


class Event(Struct, tag_field="event"):
    time: Moment | None
    """When it happened, by Bland's clock; when it was seen, if Bland does not say."""
    observed_at: datetime
    snapshot: int


class Listed(Event, tag="call"):
    """A call of which nothing is stored but that it was made."""


class Run(Event, tag="run"):
    source: Source
    change: Change
    run_id: str | None
    disposition_id: str | None
    disposition_key: str | None
    version_number: int | None
    status: str | None
    error_code: str | None
    replaces_run_id: str | None
    replaces_version_number: int | None
    values: list[Value]


class Revision(Event, tag="revision"):
    call_id: str
    test_run_id: str
    value_id: str
    value_key: str | None
    revision: int
    previous: Answer | None
    answer: Answer | None
    explanation: str | None
    created_by: str | None
    created_by_name: str | None
    created_by_email: str | None
    missing_since: datetime | None
    record_hash: str


class Uncaptured(Event, tag="uncaptured"):
    """Revisions in a row that exist, but whose content is not stored."""

    call_id: str
    test_run_id: str
    value_id: str
    value_key: str | None
    first_revision: int
    last_revision: int
    not_before: Moment | None
    not_after: Moment | None


class Gap(Event, tag="gap"):
    kind: str
    detail: str | None
    agent_id: str | None
    disposition_id: str | None
    test_run_id: str | None
    call_id: str | None
    value_id: str | None
    closed_snapshot: int | None
    closed_at: datetime | None


class Erased(Event, tag="erased"):
    """Its `snapshot` is the one that the erasure followed."""

    erased_by: str
    reason: str
    erased_records: int
    erased_revisions: int


def from_row[S: Struct](shape: type[S], row: Row, **others: Any) -> S:
    fields = row | others
    return shape(**{name: fields[name] for name in shape.__struct_fields__})


def answer_in(row: Row, prefix: str = "") -> Answer | None:
    state, value = row[f"{prefix}state"], row[f"{prefix}value"]
    if state is None and value is None:
        return None
    return Answer(state, UNSET if value is None else Raw(value.encode()), row.get(f"{prefix}error_code"))


def differ(left: Answer | None, right: Answer | None) -> bool:
    if left is None or right is None:
        return left is not right
    if left.value is UNSET or right.value is UNSET:
        return left.state != right.state or left.value is not right.value
    return left.state != right.state or not same_json(bytes(left.value), bytes(right.value))


def revisions_in(trail: list[Row]) -> list[Revision | Uncaptured]:
    """Takes rows of audit_trail."""
    found: list[Revision | Uncaptured] = []
    awaited: dict[tuple[object, ...], Uncaptured] = {}
    for row in trail:
        cell, number = (row["test_run_id"], row["call_id"], row["value_id"]), row["revision"]
        if row["captured"]:
            answers = {"previous": answer_in(row, "previous_"), "answer": answer_in(row, "new_")}
            found.append(from_row(Revision, row, time=row["created_at"], **answers))
            continue
        if not (stretch := awaited.pop((*cell, number), None)):
            stretch = from_row(Uncaptured, row, time=None, first_revision=number, last_revision=number)
            found.append(stretch)
        stretch.last_revision = number
        awaited[*cell, number + 1] = stretch
    return found
