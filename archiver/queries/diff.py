"""What changed between two snapshots. Every step counts: A to B and back to A is two changes."""

from datetime import datetime
from pathlib import Path

from msgspec import Struct, field

from archiver.errors import UsageError
from archiver.queries.archive import Archive, open_archive
from archiver.queries.events import Answer, Gap, Revision, Uncaptured, answer_in, from_row, revisions_in
from archiver.queries.fetch import Row, fetch, sql_text

_MEMORY = "256MB"
RECORDS_AT_ONCE = 40_000
_THINGS = (
    *("snapshots", "calls", "production_runs", "test_runs", "test_rows", "revisions", "backfills", "agents"),
    *("dispositions", "versions", "members", "gaps"),
)
_CHANGES = (
    *("complete", "partial", "failed", "new", "uncaptured", "finished", "replaced", "changed", "missing"),
    *("returned", "erased", "erased_later", "expired", "expired_later", "opened", "closed"),
)


class Point(Struct):
    snapshot: int
    finished_at: datetime | None


class ValueChange(Struct):
    call_id: str
    disposition_id: str
    disposition_key: str | None
    test_run_id: str | None
    value_id: str
    value_key: str | None
    previous: Answer | None
    answer: Answer | None
    old_version_number: int | None
    new_version_number: int | None
    snapshot: int


class Missing(Struct):
    thing: str
    id: str
    """For a production run, a test row or a revision, its call."""
    within: str | None
    snapshot: int


class Section[T](Struct):
    total: int
    left_out: int
    items: list[T]


class Diff(Struct):
    start: Point = field(name="from")
    end: Point = field(name="to")
    summary: dict[str, dict[str, int]]
    """For each kind of thing, how many had each kind of change. Zeros are left out."""
    revisions: Section[Revision | Uncaptured]
    production_changes: Section[ValueChange]
    test_changes: Section[ValueChange]
    missing: Section[Missing]
    gaps: Section[Gap]


def diff_snapshots(path: Path, start: str, end: str | None, limit: int) -> Diff:
    """`start` may be 0, the empty archive. Each section holds at most `limit` items."""
    with open_archive(path) as archive:
        after = 0 if start.strip() == "0" else archive.snapshot_at(start)
        until = archive.snapshot_at(archive.snapshot if end is None else end)
        if after > until:
            raise UsageError(f"FROM is snapshot {after}, which is later than TO, snapshot {until}. Swap them.")
        points = [Point(n, archive.log.snapshot_entry(n).time if n else None) for n in (after, until)]
    with open_archive(path, until, memory=_MEMORY) as archive:
        _work_out_changes(archive, after)
        trail = fetch(archive, "diff_revisions", after=after, limit=limit)
        missing = fetch(archive, "diff_missing", limit=limit)
        gaps = fetch(archive, "diff_gaps", after=after, limit=limit)
        return Diff(
            start=points[0],
            end=points[1],
            summary=_summary(fetch(archive, "diff_counts", after=after, until=until)),
            revisions=_section(trail, revisions_in(trail)),
            production_changes=_value_changes(archive, "production", limit),
            test_changes=_value_changes(archive, "test", limit),
            missing=_section(missing, [from_row(Missing, row) for row in missing]),
            gaps=_section(gaps, [from_row(Gap, row) for row in gaps]),
        )


def _work_out_changes(archive: Archive, after: int) -> None:
    """Fills the temporary tables. Compared all at once, a large backfill would not fit in memory."""
    archive.execute(f"SET VARIABLE after = {after}; {sql_text('diff_prepare')}")
    for part in fetch(archive, "diff_slices", after=after, size=RECORDS_AT_ONCE):
        for end, seq in part.items():
            archive.execute(f"SET VARIABLE archiver_{end}_seq = {seq}")
        archive.execute(sql_text("diff_production"))
    archive.execute(sql_text("diff_steps"))


def _summary(counts: list[Row]) -> dict[str, dict[str, int]]:
    summary: dict[str, dict[str, int]] = {}
    for row in sorted(counts, key=lambda row: (_THINGS.index(row["thing"]), _CHANGES.index(row["change"]))):
        if row["count"]:
            summary.setdefault(row["thing"], {})[row["change"]] = row["count"]
    return summary


def _section[T](rows: list[Row], items: list[T]) -> Section[T]:
    total = rows[0]["total"] if rows else 0
    return Section(total, total - len(rows), items)


def _value_changes(archive: Archive, source: str, limit: int) -> Section[ValueChange]:
    rows = fetch(archive, "diff_values", source=source, limit=limit)
    changes = [from_row(ValueChange, r, previous=answer_in(r, "old_"), answer=answer_in(r, "new_")) for r in rows]
    return _section(rows, changes)
