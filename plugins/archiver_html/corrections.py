"""The chart of corrections over time."""

from dataclasses import dataclass
from datetime import timedelta
from math import ceil
from typing import NamedTuple

from archiver_html.drawing import is_drawable, ticks
from archiver_html.scope import Scope
from archiver_html.wording import time


class _Unit(NamedTuple):
    days: float
    label_length: int


_UNITS = {
    "minute": _Unit(1 / 1440, 16),
    "hour": _Unit(1 / 24, 16),
    "day": _Unit(1, 10),
    "week": _Unit(7, 10),
    "month": _Unit(31, 7),
    "year": _Unit(366, 4),
}
_MOST_BARS = 62
_MOST_LABELS = 6
_ROUND_NUMBERS = [digit * 10**power for power in range(12) for digit in (1, 2, 5)]


class Bar(NamedTuple):
    label: str
    total: int
    firsts: int


@dataclass(frozen=True)
class OverTime:
    unit: str
    bars: list[Bar]

    @property
    def levels(self) -> list[int]:
        return ticks(max(bar.total for bar in self.bars), _ROUND_NUMBERS)

    @property
    def bars_per_label(self) -> int:
        return ceil(len(self.bars) / _MOST_LABELS)


def over_time(scope: Scope) -> OverTime | None:
    first, last = scope.totals.first, scope.totals.last
    if not first or not last:
        return None
    days = (last - first) / timedelta(days=1)
    unit = next((name for name, unit in _UNITS.items() if days <= unit.days * _MOST_BARS), "year")
    counted = scope.fetch(f"""
        WITH counted AS (
            SELECT date_trunc('{unit}', created_at) AS start, count(*) AS total,
                count(*) FILTER (revision = 1) AS firsts
            FROM shown_trail WHERE {is_drawable("created_at")} GROUP BY ALL
        )
        SELECT start, coalesce(total, 0), coalesce(firsts, 0)
        FROM (SELECT unnest(generate_series(min(start), max(start), INTERVAL 1 {unit})) AS start FROM counted)
        LEFT JOIN counted USING (start) ORDER BY start
    """)
    length = _UNITS[unit].label_length
    return OverTime(unit, [Bar(time(start)[:length], total, firsts) for start, total, firsts in counted])
