"""Whether the archiver was looking during a period, and what it knows that it lacks.

The `coverage` view holds the facts for every agent and all time. This picks those that bear on some agents and a
period, and words them. `status`, `verify`, bundles and the report all show these sentences.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, get_args

from msgspec import Struct

from archiver.errors import UsageError
from archiver.queries.archive import Archive
from archiver.times import as_utc
from archiver.verification import coverage_text as words

Kind = Literal["not covered", "outage", "gap", "uncaptured revisions", "backlog", "erasure", "expiry"]
_KINDS: tuple[Kind, ...] = get_args(Kind)
_STRETCHES = ("watched", "not covered", "outage")


class Shortfall(Struct):
    """Time that is not covered, or something that is known to be lacking."""

    kind: Kind
    reason: str | None
    start: datetime | None
    end: datetime | None
    """Like `start`, cut to the period, and None where there is no bound."""
    count: int | None
    agent_ids: list[str]
    """Empty if it concerns no agent in particular."""
    text: str


class Watched(Struct):
    start: datetime
    end: datetime
    agent_ids: list[str]
    text: str


class Outage(Struct):
    start: datetime
    end: datetime | None
    """None while it is still open."""


class Coverage(Struct):
    is_covered: bool
    """Whether every chosen agent was watched through the whole period."""
    is_whole: bool
    """Whether it is covered, and nothing is known to be lacking."""
    headline: str
    shortfalls: list[Shortfall]
    """Time that is not covered comes first."""
    watched: list[Watched]
    notes: list[str]
    usual_interval_seconds: float | None
    snapshots: dict[str, int]
    """How many of each status began in the period."""
    first: datetime | None
    last_complete: datetime | None
    outages: list[Outage]
    open_gaps: dict[str, int]


class _Row(NamedTuple):
    """Rows of the view that differ only in their agent."""

    kind: str
    reason: str | None
    start: datetime | None
    end: datetime | None
    only_dispositions: list[str] | None
    calls_since: datetime | None
    overdue_at: datetime | None
    amount: int | None
    usual_wait: float | None
    longest_wait: float | None
    agent_ids: list[str]


_ROWS = """
    SELECT kind, reason, not_before, not_after, only_dispositions, calls_since, overdue_at, sum(amount),
        any_value(usual_wait), max(longest_wait), list_sort(list_distinct(list(agent_id)))
    FROM coverage
    WHERE (agent_id IS NULL OR list_contains($agents::TEXT[], agent_id))
        AND (disposition_id IS NULL OR $dispositions::TEXT[] = [] OR list_contains($dispositions, disposition_id))
    GROUP BY ALL ORDER BY not_before NULLS FIRST, not_after, kind, reason, only_dispositions, calls_since
"""


def read_coverage(
    archive: Archive,
    since: datetime | None = None,
    until: datetime | None = None,
    agent_ids: Sequence[str] = (),
    disposition_ids: Sequence[str] = (),
    now: datetime | None = None,
) -> Coverage:
    """By default, of every agent from the first snapshot to the last.

    With `now`, a last snapshot that is too long ago is an outage that is still open. Without it, the answer
    depends only on the archive's snapshot.
    """
    since, until = since and as_utc(since), until and as_utc(until)
    [(first, last_complete, newest, steps_back)] = archive.sql("""
        SELECT min(started_at), max(finished_at) FILTER (status = 'complete'), arg_max(started_at, snapshot),
            count(*) FILTER (started_at < before)
        FROM (SELECT *, lag(started_at) OVER (ORDER BY snapshot) AS before FROM snapshots)
    """).fetchall()
    question = _ask(archive, since, until, agent_ids, disposition_ids, as_utc(now) if now else newest)
    chosen = {"agents": list(question.names), "dispositions": list(disposition_ids)}
    rows = [_Row(*row) for row in archive.sql(_ROWS, chosen).fetchall()]
    in_period = [row for row in rows if question.overlaps(row)]
    began = next((row.end for row in rows if row.reason == "before the first snapshot"), None)

    shortfalls = [found for row in in_period for found in question.uncovered(row, began)]
    shortfalls += question.lacking(in_period)
    shortfalls.sort(key=lambda shortfall: _KINDS.index(shortfall.kind))
    watched = [question.watched(row) for row in in_period if row.kind == "watched"]
    usual = next((row.usual_wait for row in rows if row.usual_wait), None)
    calls_since = next((row.calls_since for row in reversed(rows) if row.kind == "watched"), None)
    return Coverage(
        is_covered=not any(shortfall.kind in _STRETCHES for shortfall in shortfalls),
        is_whole=not shortfalls,
        headline=_headline(shortfalls, watched),
        shortfalls=shortfalls,
        watched=watched,
        notes=words.notes(began, calls_since, steps_back, {(found.kind, found.reason) for found in shortfalls}),
        usual_interval_seconds=usual,
        snapshots=_count_snapshots(archive, since, until),
        first=first,
        last_complete=last_complete,
        outages=[
            Outage(found.start, None if found.reason == "still open" else found.end)
            for found in shortfalls
            if found.kind == "outage" and found.start
        ],
        open_gaps={found.reason or "": found.count or 0 for found in shortfalls if found.kind == "gap"},
    )


@dataclass(frozen=True)
class _Question:
    since: datetime | None
    until: datetime | None
    now: datetime | None
    names: dict[str, str]
    """Of each agent that is asked about, by its id."""
    agents_were_named: bool
    dispositions: dict[str, set[str]]
    """Those that were named, by their agent's id."""

    def overlaps(self, row: _Row) -> bool:
        if row.start and self.until and row.start >= self.until:
            return False
        if row.end and self.since:
            # A stretch that is not covered ends at a snapshot, and that moment is covered.
            return row.end > self.since if row.kind in ("not covered", "outage") else row.end >= self.since
        return True

    def watched(self, row: _Row) -> Watched:
        start, end = self._cut(row.start, row.end)
        assert start and end
        text = words.watched(self._who(row.agent_ids), start, end, row.usual_wait, row.longest_wait)
        return Watched(start, end, row.agent_ids, text)

    def uncovered(self, row: _Row, began: datetime | None) -> Iterator[Shortfall]:
        if row.kind == "watched":
            yield from self._left_out_of_scope(row)
        elif row.kind == "outage":
            yield self._stretch("outage", row.reason, row)
        elif row.kind == "not covered":
            if not self._is_beside_the_point(row, began):
                yield self._stretch("not covered", row.reason, row)
            if row.overdue_at and self.now and self.now > row.overdue_at:
                start, _ = self._cut(row.start, None)
                text = words.open_outage(self._who(row.agent_ids), row.start or self.now, self.now)
                yield Shortfall("outage", "still open", start, self.until, None, row.agent_ids, text)

    def lacking(self, rows: Iterable[_Row]) -> Iterator[Shortfall]:
        alike: dict[tuple[Kind, str], list[_Row]] = {}
        for row in rows:
            for kind in _KINDS:
                if row.kind == kind and kind not in _STRETCHES:
                    alike.setdefault((kind, row.reason or ""), []).append(row)
        for (kind, reason), found in sorted(alike.items()):
            count = sum(row.amount or 0 for row in found)
            ends = [row.end for row in found if row.end]
            last = max(ends) if len(ends) == len(found) else None
            agent_ids = sorted({agent_id for row in found for agent_id in row.agent_ids})
            text = words.lacking(kind, reason, count, last)
            yield Shortfall(kind, reason or None, *self._cut(found[0].start, last), count, agent_ids, text)

    def _is_beside_the_point(self, row: _Row, began: datetime | None) -> bool:
        """A period with no start begins with the first snapshot, and one with no end ends with the last."""
        if began is None:
            return row.reason != "before the first snapshot"
        if row.reason == "not in Bland" and not self.agents_were_named:
            return True
        if row.reason == "before the first snapshot" or (row.reason, row.start) == ("not in Bland", began):
            return not self.since and not (self.until and row.end and self.until <= row.end)
        if row.reason == "after the last snapshot":
            return not self.until and not (self.since and row.start and self.since > row.start)
        return False

    def _left_out_of_scope(self, row: _Row) -> Iterator[Shortfall]:
        if row.only_dispositions is not None:
            in_scope = set(row.only_dispositions)
            short = [a for a in row.agent_ids if not (self.dispositions and self.dispositions[a] <= in_scope)]
            if short:
                reason = "dispositions out of scope" if in_scope else "scope unknown"
                yield self._stretch("not covered", reason, row._replace(agent_ids=short))
        start, end = self._cut(row.start, row.end)
        if row.calls_since and start and end and start < row.calls_since:
            yield self._stretch("not covered", "calls out of scope", row._replace(end=min(end, row.calls_since)))

    def _stretch(self, kind: Kind, reason: str | None, row: _Row) -> Shortfall:
        start, end = self._cut(row.start, row.end)
        who = self._who(row.agent_ids)
        if kind == "outage" and row.start and row.end:
            text = words.outage(who, row.start, row.end)
        else:
            text = words.not_covered(who, start, end, words.why(reason, row.start, row.end))
        return Shortfall(kind, reason, start, end, None, row.agent_ids, text)

    def _cut(self, start: datetime | None, end: datetime | None) -> tuple[datetime | None, datetime | None]:
        return max(filter(None, (start, self.since)), default=None), min(filter(None, (end, self.until)), default=None)

    def _who(self, agent_ids: list[str]) -> list[str]:
        """No names, if it is all of those asked about."""
        return sorted(self.names[agent_id] for agent_id in agent_ids) if len(agent_ids) < len(self.names) else []


def _ask(
    archive: Archive,
    since: datetime | None,
    until: datetime | None,
    agent_ids: Sequence[str],
    disposition_ids: Sequence[str],
    now: datetime | None,
) -> _Question:
    names: dict[str, str] = dict(archive.sql("SELECT agent_id, coalesce(name, agent_id) FROM agents").fetchall())
    if unknown := sorted(set(agent_ids) - names.keys()):
        raise UsageError(f'No agent has the id {unknown[0]!r}. `archiver sql "FROM agents"` lists them.')
    if agent_ids:
        names = {agent_id: names[agent_id] for agent_id in agent_ids}
    dispositions: dict[str, set[str]] = {}
    if disposition_ids:
        owners: dict[str, str] = dict(archive.sql("SELECT disposition_id, agent_id FROM dispositions").fetchall())
        # One that is known only from its production runs could be any agent's.
        for agent_id in names:
            dispositions[agent_id] = {d for d in disposition_ids if owners.get(d, agent_id) == agent_id}
        names = {agent_id: name for agent_id, name in names.items() if dispositions[agent_id]} or names
    return _Question(since, until, now, names, bool(agent_ids or disposition_ids), dispositions)


def _count_snapshots(archive: Archive, since: datetime | None, until: datetime | None) -> dict[str, int]:
    query = """
        SELECT status, count(*) FROM snapshots
        WHERE coalesce(started_at >= ?::TIMESTAMPTZ, true) AND coalesce(started_at < ?::TIMESTAMPTZ, true)
        GROUP BY status ORDER BY status
    """
    return dict(archive.sql(query, [since, until]).fetchall())


def _headline(shortfalls: list[Shortfall], watched: list[Watched]) -> str:
    if watched and not shortfalls:
        return words.whole(min(stretch.start for stretch in watched), max(stretch.end for stretch in watched))
    if not shortfalls:
        return "Covered: Bland listed no agent in this period."
    counts: Counter[str] = Counter()
    for shortfall in shortfalls:
        counts[(shortfall.kind == "erasure" and shortfall.reason) or shortfall.kind] += shortfall.count or 1
    if shortfalls[0].kind not in _STRETCHES:
        return f"Covered, but with {words.tally(counts)}."
    rest = +(counts - Counter({shortfalls[0].kind: 1}))
    return shortfalls[0].text + (f" Also: {words.tally(rest)}." if rest else "")
