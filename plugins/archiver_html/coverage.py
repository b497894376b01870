"""The coverage section: a timeline, and lists of what the archive lacks and of what must be kept."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import archiver
from archiver_html.drawing import TimeScale
from archiver_html.scope import Scope

MOST_LISTED = 200
_SLOTS = 200
GAP_KINDS = {
    "annotation_changed": "Bland changed a correction after it was captured",
    "backfill_window_unknown": "Bland scored past calls again without saying which",
    "capped_list": "Bland cut a list short",
    "channel_not_covered": "Results on one of the channels cannot be read",
    "count_mismatch": "Bland's own total differs from what it returned",
    "failed_scope": "Something could not be read from Bland",
    "field_absent": "Bland left out a field that the archive needs",
    "judge_unavailable": "Bland did not give the rubric of a question",
    "not_permitted": "Bland refused access to something",
    "refused_call": "Bland could not answer for one call",
    "truncated_history": "Bland no longer offered the oldest corrections of an answer",
    "unconfirmed": "Something has gone missing from Bland, and is being asked about again",
    "unreadable_record": "Bland returned something malformed",
}
_Span = tuple[datetime | None, datetime | None]


class Listing(NamedTuple):
    rows: list[dict[str, Any]]
    total: int


class Mark(NamedTuple):
    left: float
    width: float


class Lane(NamedTuple):
    kind: str
    name: str
    marks: list[Mark]


@dataclass(frozen=True)
class Timeline:
    labels: list[str]
    lanes: list[Lane]


def timeline(scope: Scope, coverage: archiver.Coverage) -> Timeline | None:
    """It spans the report's period. None if that has no length, for want of any snapshot."""
    stretches: dict[str, list[_Span]] = {
        kind: [(found.start, found.end) for found in coverage.shortfalls if found.kind == kind]
        for kind in ("not covered", "outage")
    }
    stretches["watched"] = [(found.start, found.end) for found in coverage.watched]
    moments = [moment for spans in stretches.values() for span in spans for moment in span if moment]
    if not moments or not scope.archive.snapshot:
        return None
    if any(end is None for spans in stretches.values() for _, end in spans):
        moments.append(scope.now or scope.archive.snapshot_time)
    scale = TimeScale(scope.selection.since or min(moments), scope.selection.until or max(moments))
    gaps = scope.fetch("SELECT DISTINCT observed_at, closed_at FROM shown_gaps")
    return Timeline(
        scale.labels(),
        [
            Lane("watched", "Watched", _marks(scale, stretches["watched"])),
            Lane("uncovered", "Not covered", _marks(scale, stretches["not covered"])),
            Lane("outage", "Outages", _marks(scale, stretches["outage"])),
            Lane("failed", "Failed snapshots", _marks(scale, _failed_snapshots(scope))),
            Lane("gap", "Gaps", _marks(scale, gaps)),
        ],
    )


def _failed_snapshots(scope: Scope) -> list[tuple[Any, ...]]:
    """Those that follow one another are taken together, since a dead key can fail for months."""
    return scope.fetch("""
        SELECT min(started_at), max(started_at)
        FROM (SELECT *, row_number() OVER (ORDER BY snapshot) AS place FROM snapshots WHERE status = 'failed')
        GROUP BY snapshot - place
    """)


def _marks(scale: TimeScale, spans: Iterable[tuple[Any, ...]]) -> list[Mark]:
    """Marks that would touch are drawn as one, so a lane's size does not grow with the archive."""
    bounded = [(start or scale.start, end or scale.end) for start, end in spans]
    in_view = [span for span in bounded if span[0] <= scale.end and span[1] >= scale.start]
    merged: list[list[float]] = []
    for left, right in sorted(sorted(map(scale.share, span)) for span in in_view):
        if merged and left - merged[-1][1] < 1 / _SLOTS:
            merged[-1][1] = max(merged[-1][1], right)
        else:
            merged.append([left, right])
    # Its outline keeps the briefest span in sight.
    return [Mark(left, max(right - left, 0.0001)) for left, right in merged]


def gaps(scope: Scope) -> Listing:
    named = "shown_gaps LEFT JOIN owners USING (agent_id, disposition_id) LEFT JOIN agent_names USING (agent_id)"
    return _listing(scope, named, "is_open DESC, record_seq DESC")


def erasures(scope: Scope) -> Listing:
    return _listing(scope, "shown_erasures", "record_seq DESC")


def expiries(scope: Scope) -> Listing:
    return _listing(scope, "shown_expiries", "record_seq DESC")


def holds(scope: Scope) -> Listing:
    return _listing(scope, "shown_holds", "record_seq DESC")


def _listing(scope: Scope, rows: str, order: str) -> Listing:
    found = scope.archive.sql(f"FROM {rows} ORDER BY {order} LIMIT {MOST_LISTED}")
    return Listing([dict(zip(found.columns, row, strict=True)) for row in found.fetchall()], scope.count(rows))
