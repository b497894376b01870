"""The sentences in which coverage is told. `who` is a list of agents' names, and empty for all of them."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from archiver.text import plural
from archiver.times import format_duration, format_time

_MOST_NAMES = 3
_NOUNS = {
    "not covered": ("other stretch not covered", "other stretches not covered"),
    "outage": ("outage", "outages"),
    "gap": ("open gap", "open gaps"),
    "uncaptured revisions": ("uncaptured revision", "uncaptured revisions"),
    "backlog": ("recheck waiting", "rechecks waiting"),
    "erasure": ("call erased", "calls erased"),
    "kept out": ("call kept out", "calls kept out"),
    "reviewers": ("reviewer's name erased", "reviewers' names erased"),
    "expiry": ("call expired", "calls expired"),
}
_REASONS = {
    "out of scope": "out of the archiver's scope",
    "not in Bland": "Bland did not list the agent",
    "dispositions out of scope": "only some dispositions were in scope",
    "scope unknown": "the scope was narrowed, and no disposition is known to have been in it",
    "calls out of scope": "calls made then were out of scope",
}


def _for(who: list[str]) -> str:
    if not who:
        return ""
    rest = f" and {plural(len(who) - _MOST_NAMES, 'other agent')}" if len(who) > _MOST_NAMES else ""
    return f" for {', '.join(who[:_MOST_NAMES])}{rest}"


def _span(start: datetime | None, end: datetime | None) -> str:
    if start and end:
        return f" at {format_time(start)}" if start == end else f" from {format_time(start)} to {format_time(end)}"
    if start:
        return f" from {format_time(start)} on"
    return f" before {format_time(end)}" if end else ""


def why(reason: str | None, start: datetime | None, end: datetime | None) -> str:
    """`start` and `end` are the whole stretch's."""
    if reason == "before the first snapshot":
        return f"the first snapshot began at {format_time(end)}" if end else "no snapshot has been taken"
    if reason == "after the last snapshot" and start:
        return f"the last snapshot began at {format_time(start)}"
    if reason == "after the last complete snapshot" and start:
        return f"every snapshot since {format_time(start)} failed or was partial"
    return _REASONS[reason or ""]


def not_covered(who: list[str], start: datetime | None, end: datetime | None, because: str) -> str:
    return f"Not covered{_for(who)}{_span(start, end)}: {because}."


def outage(who: list[str], start: datetime, end: datetime) -> str:
    return f"Outage{_for(who)}{_span(start, end)}: no complete snapshot for {format_duration(end - start)}."


def open_outage(who: list[str], start: datetime, now: datetime) -> str:
    length = format_duration(now - start)
    return f"Outage{_for(who)} since {format_time(start)}, still open: no complete snapshot for {length}."


def watched(who: list[str], start: datetime, end: datetime, usual: float | None, longest: float | None) -> str:
    text = f"Watched{_for(who)}{_span(start, end)}"
    if not (usual and longest and longest >= 1):
        return f"{text}."
    usually, at_most = (format_duration(timedelta(seconds=wait)) for wait in (min(usual, longest), longest))
    return f"{text}, with complete snapshots usually {usually} and at most {at_most} apart."


def lacking(kind: str, reason: str, count: int, last: datetime | None) -> str:
    if kind == "gap":
        return f"{plural(count, 'open gap')} of kind {reason}."
    if kind == "backlog":
        return f"Waiting to be asked about again: {plural(count, reason.removesuffix('s'), reason)}."
    calls = plural(count, "call was", "calls were")
    if reason == "kept out":
        return f"{calls} erased before being captured, and will not be."
    if reason == "reviewers":
        return f"The name and email of {plural(count, 'reviewer')} were erased. Their corrections stay."
    if kind == "erasure" and last:
        return f"{calls} erased, by {format_time(last)}. An erased call may be of any agent and any time before then."
    if kind == "expiry" and last:
        return f"{calls} expired under the retention policy, all from before {format_time(last)}."
    return f"{plural(count, 'revision is', 'revisions are')} known to exist, but could not be captured."


def whole(start: datetime, end: datetime) -> str:
    return f"Covered{_span(start, end)}, and nothing is known to be lacking."


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(plural(count, *_NOUNS[kind]) for kind, count in counts.items())


def notes(
    began: datetime | None,
    calls_since: datetime | None,
    steps_back: int,
    found: Collection[tuple[str, str | None]],
) -> list[str]:
    """What still holds of time that is not covered. `found` has the kind and reason of each shortfall."""
    said = []
    if began:
        said.append(
            f"Time before the first snapshot, at {format_time(began)}, is not covered. Corrections made before it are "
            "recovered from Bland's histories; production results that had been replaced by then are not."
        )
    if any(kind == "outage" or reason == "out of scope" for kind, reason in found):
        said.append(
            "When an agent is captured again, the corrections made meanwhile are recovered from Bland's histories. "
            "A production result that was made and replaced meanwhile is not, nor is anything made and deleted."
        )
    if calls_since:
        said.append(f"Production runs of calls made before {format_time(calls_since)} are out of scope.")
    if steps_back:
        times = plural(steps_back, "time")
        said.append(f"The archiver's clock stepped back {times}. Snapshots that are dated out of order do not count.")
    return said
