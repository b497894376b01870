"""When the archiver was looking, and what it lacks: snapshots, outages, gaps and erasures."""

from collections.abc import Iterable
from datetime import datetime

import archiver
from archiver import plural
from archiver_html.drawing import TimeScale, percent, svg
from archiver_html.markup import MOST_LISTED, Html, duration, join, listing, tag, time
from archiver_html.scope import Scope

_SLOTS = 200
_GAP_KINDS = {
    "annotation_changed": "Bland changed a correction after it was captured",
    "backfill_window_unknown": "Bland scored past calls again without saying which",
    "capped_list": "Bland cut a list short",
    "count_mismatch": "Bland's own total differs from what it returned",
    "failed_scope": "Something could not be read from Bland",
    "not_permitted": "Bland refused access to something",
    "truncated_history": "Bland no longer offered the oldest corrections of an answer",
    "unreadable_record": "Bland returned something malformed",
}
_Span = tuple[datetime, datetime]


def timeline(scope: Scope, coverage: archiver.Coverage) -> Html:
    [(start, end)] = scope.fetch("SELECT min(least(started_at, finished_at)), max(finished_at) FROM snapshots")
    if start is None:
        return tag("p.notice", "No snapshot has been taken, so this archive says nothing yet of what Bland holds.")
    scale, chosen = TimeScale(start, end), scope.selection
    lanes = []
    if (chosen.since or chosen.until) and (chosen.since or start) <= end and (chosen.until or end) >= start:
        lanes.append(_lane("period", "Report's period", None, scale, [(chosen.since or start, chosen.until or end)]))
    for status in ("complete", "partial", "failed"):
        taken = scope.fetch(
            "SELECT min(finished_at), max(finished_at) FROM snapshots WHERE status = ? "
            "GROUP BY (epoch_us(finished_at) - epoch_us(?::TIMESTAMPTZ)) // ?",
            status,
            start,
            int((end - start).total_seconds() * 1e6 / _SLOTS / 10) + 1,
        )
        lanes.append(_lane(status, f"{status.title()} snapshots", coverage.snapshots.get(status, 0), scale, taken))
    stretches = [(outage.start, outage.end) for outage in coverage.outages]
    lanes.append(_lane("outage", "Outages", len(stretches), scale, stretches))
    open_during = scope.fetch("SELECT DISTINCT observed_at, coalesce(closed_at, ?) FROM shown_gaps", end)
    lanes.append(_lane("gap", "Gaps", scope.count("shown_gaps"), scale, open_during))
    last = f"The last complete one finished at {time(coverage.last_complete)}." if coverage.last_complete else None
    return join(
        tag(
            "p",
            f"The archiver has taken {plural(sum(coverage.snapshots.values()), 'snapshot')} since {time(start)}. ",
            last or tag("strong", "None of them was complete."),
            " Whatever Bland deleted or replaced before the first snapshot, or between two, cannot be seen.",
        ),
        tag("figure.timeline", lanes, scale.axis()),
    )


def _lane(kind: str, name: str, number: int | None, scale: TimeScale, spans: Iterable[_Span]) -> Html:
    """Marks that would touch are drawn as one, so a lane's size does not grow with the archive."""
    merged: list[list[float]] = []
    for left, right in sorted(sorted(map(scale.share, span)) for span in spans):
        if merged and left - merged[-1][1] < 1 / _SLOTS:
            merged[-1][1] = max(merged[-1][1], right)
        else:
            merged.append([left, right])
    # Its outline keeps the briefest span in sight.
    marks = (
        tag("rect", x=percent(left), width=percent(max(right - left, 0.0001)), y=2, height=14) for left, right in merged
    )
    label = tag("span.lane-name", name, " ", None if number is None else tag("b", f"{number:,}"))
    return join(label, svg(f"lane.{kind}", f"{name} over time", marks))


def outages(coverage: archiver.Coverage) -> Html:
    if not coverage.outages:
        return tag("p.none", "None.")
    longest = sorted(coverage.outages, key=lambda outage: outage.start - outage.end)[:MOST_LISTED]
    rows = [(time(outage.start), time(outage.end), duration(outage.end - outage.start)) for outage in longest]
    return listing(("From", "To", "Length"), rows, len(coverage.outages))


def gaps(scope: Scope) -> Html:
    found = scope.fetch(f"""
        SELECT kind, detail, g.observed_at, closed_at,
            concat_ws(' · ', coalesce(a.name, g.agent_id), coalesce(d.name, g.disposition_id), 'call ' || call_id)
        FROM shown_gaps AS g
        LEFT JOIN agents AS a USING (agent_id)
        LEFT JOIN dispositions AS d ON d.agent_id = g.agent_id AND d.disposition_id = g.disposition_id
        ORDER BY is_open DESC, g.record_seq DESC LIMIT {MOST_LISTED}
    """)
    rows = [
        (
            join(tag("span.badge.plain", "Closed"), tag("small", time(closed)))
            if closed
            else tag("span.badge.unsure", "Open"),
            time(opened),
            join(_GAP_KINDS.get(kind, kind), tag("small", detail)),
            (concerns or "The whole archive") if detail else "More than this report covers, so details are left out",
        )
        for kind, detail, opened, closed, concerns in found
    ]
    if not rows:
        return tag("p.none", "None known.")
    return listing(("State", "Found", "What happened", "Concerns"), rows, scope.count("shown_gaps"))


def erasures(scope: Scope) -> Html:
    found = scope.fetch(f"""
        SELECT erased_at, erased_by, reason, erased_records, erased_revisions FROM shown_erasures
        ORDER BY record_seq DESC LIMIT {MOST_LISTED}
    """)
    rows = [
        (time(when), by, reason, f"{plural(records, 'record')}, with {plural(revisions, 'correction')}")
        for when, by, reason, records, revisions in found
    ]
    note = None
    if scope.by_subject:
        note = tag("p.note", "Only erasures that removed a correction within this report's filters are listed.")
    if not rows:
        return join(note, tag("p.none", "None."))
    return join(note, listing(("When", "By", "Reason", "Destroyed"), rows, scope.count("shown_erasures")))
