"""One call's story, in order."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby

from msgspec import Struct

from archiver.bland.shapes import normal_call_id
from archiver.errors import UsageError, nearest_hint
from archiver.queries.archive import Archive
from archiver.queries.events import (
    Change,
    Erased,
    Event,
    Gap,
    Listed,
    Revision,
    Rubric,
    Run,
    Uncaptured,
    Value,
    answer_in,
    differ,
    from_row,
    revisions_in,
)
from archiver.queries.fetch import Row, fetch
from archiver.store.entries import call_digest
from archiver.times import format_time, nearest_datetime


class History(Struct):
    call_id: str
    snapshot: int
    followed: dict[str, list[str]] | None
    """When a value was asked for: the id of each value that matched, with every key that it has had."""
    events: list[Event]


def call_history(archive: Archive, call_id: str, value: str | None = None) -> History:
    """`value` is a value's id, or any key that it has had."""
    call_id = normal_call_id(call_id.strip())
    versions = _run_versions(archive, call_id)
    events: list[Event] = []
    for _, strand in groupby(versions, key=lambda version: (version["source"], version["strand"])):
        events += _run_events(list(strand))
    if any(version["source"] == "test" for version in versions):
        events += revisions_in(fetch(archive, "call_revisions", call=call_id))
    if not versions:
        if erased := _erasure(archive, call_id):
            return History(call_id, archive.snapshot, None, erased)
        events += [from_row(Listed, row) for row in fetch(archive, "call_listed", call=call_id)]

    owners = {version[name] for version in versions for name in ("agent_id", "disposition_id", "run_id")} - {None}
    gaps = fetch(archive, "call_gaps", call=call_id, owners=list(owners))
    if not events and not any(gap["call_id"] for gap in gaps):
        raise _unknown_call(archive, call_id)
    events = _in_order([*events, *(from_row(Gap, row) for row in gaps)])
    if value is None or not versions:
        return History(call_id, archive.snapshot, None, events)
    followed = _values_named(archive, value, versions)
    return History(call_id, archive.snapshot, followed, list(_only(events, followed)))


def _unknown_call(archive: Archive, call_id: str) -> UsageError:
    [(cutoff,)] = archive.sql("SELECT max(cutoff) FROM expiries").fetchall()
    expired = f"Calls from before {format_time(cutoff)} have expired, and left no trace. " if cutoff else ""
    return UsageError(
        f"The archive holds nothing of call {call_id!r} as of snapshot {archive.snapshot}. {expired}"
        "Check the id; `archiver snapshot --call-ids FILE` captures calls by name."
    )


def _run_versions(archive: Archive, call_id: str) -> list[Row]:
    """Each has its `answers` and `rubrics`, by value id."""
    versions = fetch(archive, "call_runs", call=call_id)
    seqs = {source: [v["record_seq"] for v in versions if v["source"] == source] for source in ("production", "test")}
    answers: dict[int, dict[str, Row]] = defaultdict(dict)
    for row in fetch(archive, "call_answers", **seqs) if versions else []:
        answers[row["record_seq"]][row["value_id"]] = row
    rubrics: dict[tuple[str, int | None], dict[str, Rubric]] = defaultdict(dict)
    for row in fetch(archive, "call_rubrics", strands=[version["strand"] for version in versions]) if versions else []:
        rubric = Rubric(row["judge_version_id"], row["name"], row["rubric_number"])
        rubrics[row["strand"], row["version_number"]][row["value_id"]] = rubric
    return [
        each | {"answers": answers[each["record_seq"]], "rubrics": rubrics[each["strand"], each["version_number"]]}
        for each in versions
    ]


def _erasure(archive: Archive, call_id: str) -> list[Event]:
    return [from_row(Erased, row) for row in fetch(archive, "call_erasure", digest=call_digest(archive.id, call_id))]


def _run_events(versions: list[Row]) -> Iterator[Run]:
    """Takes the versions of one disposition's production run, or of one test row."""
    before: Row | None = None
    finished: Row | None = None
    for version in versions:
        if version["missing"] or (before and before["missing"]):
            change: Change = "missing" if version["missing"] else "returned"
            yield _run(change, version | {"time": version["observed_at"], "answers": {}})
        if not version["finished"]:
            if not before or _is_news(version, before):
                yield _run("unfinished", version)
        elif not finished:
            yield _run("result", version)
        elif _is_news(version, finished):
            # An answer rewritten in place keeps its old times, which would date the change too early.
            is_later = nearest_datetime(version["time"]) > nearest_datetime(finished["time"])
            time = version["time"] if is_later else version["observed_at"]
            yield _run("replaced", version | {"time": time}, finished)
        before, finished = version, version if version["finished"] else finished


def _is_news(version: Row, earlier: Row) -> bool:
    another_attempt = any(version[name] != earlier[name] for name in ("run_id", "status", "time"))
    return another_attempt or any(value.changed for value in _values(version, earlier))


def _values(version: Row, replaced: Row | None) -> list[Value]:
    new, old = version["answers"], replaced["answers"] if replaced else {}
    values = []
    for value_id, row in (new | old | new).items():
        answer, previous = (answer_in(side[value_id]) if value_id in side else None for side in (new, old))
        changed = bool(replaced) and differ(answer, previous)
        values.append(Value(value_id, row["value_key"], answer, previous, changed, version["rubrics"].get(value_id)))
    return values


def _run(change: Change, version: Row, replaced: Row | None = None) -> Run:
    earlier = {f"replaces_{name}": replaced and replaced[name] for name in ("run_id", "version_number")}
    return from_row(Run, version, change=change, values=_values(version, replaced), **earlier)


def _in_order(events: list[Event]) -> list[Event]:
    """By time, except that no clock can put a thing before what it is known to follow."""
    reached: dict[object, datetime] = {}
    placed = []
    for event in events:
        time = nearest_datetime((event.not_after if isinstance(event, Uncaptured) else event.time) or event.observed_at)
        if isinstance(event, Run):
            strand = event.run_id if event.source == "test" else event.disposition_id
            time = reached[strand] = max(time, reached.get(strand, time))
            if event.change == "result":
                reached[strand, "result"] = time
        elif isinstance(event, Revision | Uncaptured):
            cell = event.test_run_id, event.value_id
            time = reached[cell] = max(time, reached.get(cell) or reached.get((event.test_run_id, "result"), time))
        placed.append((time, event))
    return [event for _, event in sorted(placed, key=lambda pair: pair[0])]


def _values_named(archive: Archive, wanted: str, versions: list[Row]) -> dict[str, list[str]]:
    dispositions = list({version["disposition_id"] for version in versions})
    named = {(row["id"], row["key"]) for row in fetch(archive, "value_keys", dispositions=dispositions)}
    named |= {(row["value_id"], row["value_key"]) for version in versions for row in version["answers"].values()}
    ids = sorted({value_id for value_id, key in named if value_id and wanted in (value_id, key)})
    if not ids:
        keys = sorted({key for _, key in named if key})
        hint = nearest_hint(wanted, keys, "Without --value, every key is shown.")
        raise UsageError(f"No disposition of this call has had a value {wanted!r}. {hint}")
    return {value_id: sorted(key for owner, key in named if owner == value_id and key) for value_id in ids}


def _only(events: list[Event], followed: dict[str, list[str]]) -> Iterator[Event]:
    """Runs that give no answers stay, since they explain why there is none."""
    for event in events:
        if isinstance(event, Run) and event.values:
            event.values = [value for value in event.values if value.value_id in followed]
            if event.values:
                yield event
        elif getattr(event, "value_id", None) in (None, *followed):
            yield event
