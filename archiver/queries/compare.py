"""Two test runs, or two versions of a disposition, on the calls that both answered.

Each pair of answers is judged against the last correction of that call and value, in any test run. A pair that has
no correction is not judged, since nothing records whether anyone looked at it. Reviewers mostly correct the older
side, so its mistakes are judged and the newer side's are not: only `lead`, which allows for that, weighs them.
"""

from collections import Counter
from math import ceil, sqrt
from typing import Literal

from msgspec import Struct

from archiver.errors import UsageError
from archiver.queries.archive import Archive
from archiver.queries.comparands import Comparand, find_comparands
from archiver.queries.diff import Section
from archiver.queries.events import Answer, answer_in, from_row
from archiver.queries.fetch import Row, fetch, sql_text

CAUTION = (
    "Reviewers mostly correct the older side's mistakes, which flatters the newer one. "
    "The settled answers alone cannot say which is better."
)
CALLS_AT_ONCE = 20_000
_OUTCOMES = ("fixed", "regressed", "still_wrong", "still_right", "needs_review", "unchanged")


class ValueCounts(Struct):
    value_id: str
    value_key: str | None
    """Its key in B."""
    previous_key: str | None
    """Its key in A."""
    fixed: int
    regressed: int
    still_wrong: int
    still_right: int
    needs_review: int
    unchanged: int
    lead_low: int
    lead_high: int


class LeftOut(Struct):
    value_id: str
    value_key: str | None
    reason: Literal["only_in_a", "only_in_b", "type_changed"]


class Difference(Struct):
    call_id: str
    value_id: str
    value_key: str | None
    a: Answer | None
    b: Answer | None
    settled: Answer | None


class Comparison(Struct):
    snapshot: int
    a: Comparand
    b: Comparand
    shared_calls: int
    values: list[ValueCounts]
    not_compared: list[LeftOut]
    regressed: Section[Difference]
    needs_review: Section[Difference]
    caution: str


class _Tally:
    def __init__(self) -> None:
        self.shared_calls = 0
        self.outcomes: Counter[tuple[str, str]] = Counter()
        self.listed: dict[str, list[Row]] = {"regressed": [], "needs_review": []}


def compare(
    archive: Archive, a: str | int, b: str | int, *, disposition: str | None = None, limit: int = 20
) -> Comparison:
    """`a` and `b` are each a test run's id, or a version: 2, "call_review@2" or its id.

    The counts are of everything. `limit` bounds only the two lists of calls.
    """
    if limit < 0:
        raise UsageError(f"The limit is {limit}, and cannot be negative.")
    first, second = find_comparands(archive, str(a), str(b), disposition)
    _prepare(archive, first, second)
    tally = _tally(archive, limit)
    if not tally.shared_calls:
        raise UsageError(
            f"As of snapshot {archive.snapshot}, no call has an answer from both {a} and {b}. "
            "Start a test run of one on the calls of the other, and take a snapshot."
        )
    defined = fetch(archive, "compare_defined")
    values = [_counts(row, tally) for row in defined if not row["reason"]]
    return Comparison(
        snapshot=archive.snapshot,
        a=first,
        b=second,
        shared_calls=tally.shared_calls,
        values=values,
        not_compared=[from_row(LeftOut, row) for row in defined if row["reason"]],
        regressed=_section(tally.listed["regressed"], sum(value.regressed for value in values)),
        needs_review=_section(tally.listed["needs_review"], sum(value.needs_review for value in values)),
        caution=CAUTION,
    )


def _prepare(archive: Archive, a: Comparand, b: Comparand) -> None:
    """Fills the temporary tables of values, settled answers and shared calls."""
    sides, disposition = {"a": a.id, "b": b.id}, {"disposition": a.disposition_id}
    # A test run stands only for itself, and a version also for what it answered in production.
    a_number, b_number = (side.version_number if side.kind == "version" else None for side in (a, b))
    archive.execute(sql_text("compare_values"), sides)
    archive.execute(sql_text("compare_settled"), disposition)
    numbers = {"a_number": a_number, "b_number": b_number, "size": CALLS_AT_ONCE}
    archive.execute(sql_text("compare_calls"), {**sides, **disposition, **numbers})


def _tally(archive: Archive, limit: int) -> _Tally:
    """Goes slice by slice, since the calls of a large backfill would not fit in memory."""
    tally = _Tally()
    for bounds in fetch(archive, "compare_slices"):
        archive.execute(sql_text("compare_answers"), bounds)
        counts = fetch(archive, "compare_counts")
        tally.shared_calls += counts[0]["calls"] if counts else 0
        tally.outcomes.update({(row["value_id"], row["outcome"]): row["count"] for row in counts})
        for outcome, rows in tally.listed.items():
            rows += fetch(archive, "compare_differences", outcome=outcome, limit=limit)
            rows[:] = sorted(rows, key=lambda row: (row["position"], row["call_id"]))[:limit]
    return tally


def _counts(row: Row, tally: _Tally) -> ValueCounts:
    counts = {outcome: tally.outcomes[row["value_id"], outcome] for outcome in _OUTCOMES}
    low, high = lead(counts["fixed"], counts["regressed"], counts["needs_review"])
    most = sum(counts.values())  # Nobody can lead by more answers than there are.
    return from_row(ValueCounts, row, **counts, lead_low=max(low, -most), lead_high=min(high, most))


def lead(fixed: int, regressed: int, needs_review: int) -> tuple[int, int]:
    """How many more right answers B can be expected to have than A, in as many calls again.

    The low end takes every answer that needs review for a regression, and the high end for a fix. Both then allow
    two standard deviations for chance, as McNemar's test does.
    """
    doubt = needs_review + ceil(2 * sqrt(fixed + regressed + needs_review))
    return fixed - regressed - doubt, fixed - regressed + doubt


def _section(rows: list[Row], total: int) -> Section[Difference]:
    items = [
        from_row(Difference, row, a=answer_in(row, "a_"), b=answer_in(row, "b_"), settled=answer_in(row, "settled_"))
        for row in rows
    ]
    return Section(total, total - len(items), items)
