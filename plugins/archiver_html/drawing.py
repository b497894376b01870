"""The scales that the charts share."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta


def ticks(highest: float, steps: Iterable[int]) -> list[int]:
    """From 0 to `highest` or just past it, by the first step that gets there in five."""
    step = next(step for step in steps if 5 * step >= highest)
    return [step * n for n in range(6) if n < 2 or step * (n - 1) < highest]


def is_drawable(column: str) -> str:
    """SQL. One absurd time from Bland would otherwise stretch an axis over thousands of years."""
    return f"coalesce({column} BETWEEN TIMESTAMPTZ '2000-01-01' AND TIMESTAMPTZ '2100-01-01', false)"


@dataclass(frozen=True)
class TimeScale:
    start: datetime
    end: datetime

    def share(self, moment: datetime) -> float:
        span = self.end - self.start
        return min(1.0, max(0.0, (moment - self.start) / span)) if span else 0.5

    def labels(self) -> list[str]:
        span = self.end - self.start
        moments = [(self.start + span * n / 4).astimezone(UTC) for n in range(5)]
        if span >= timedelta(days=8):
            return [moment.date().isoformat() for moment in moments]
        if span >= timedelta(minutes=10):
            return [f"{moment:%b %d %H:%M}" for moment in moments]
        digits = 8 if span >= timedelta(seconds=10) else 12
        return [f"{moment:%H:%M:%S.%f}"[:digits] for moment in moments]
