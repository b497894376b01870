"""SVG whose widths are percentages, so that it fits any page while its text keeps its size."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from archiver_html.markup import Html, tag


def percent(share: float) -> str:
    return f"{100 * share:.2f}%"


def svg(kind: str, description: str, *shapes: str | Iterable[str]) -> Html:
    return tag(f"svg.{kind}", *shapes, role="img", aria_label=description)


def ticks(highest: float, steps: Iterable[int]) -> list[int]:
    """From 0 to `highest` or just past it, by the first step that gets there in five."""
    step = next(step for step in steps if 5 * step >= highest)
    return [step * n for n in range(6) if n < 2 or step * (n - 1) < highest]


def axis(labels: Iterable[str]) -> Html:
    """Labels spread evenly from edge to edge."""
    return tag("div.axis", (tag("span", tag("span", label)) for label in labels), aria_hidden="true")


@dataclass(frozen=True)
class TimeScale:
    start: datetime
    end: datetime

    def share(self, moment: datetime) -> float:
        span = self.end - self.start
        return min(1.0, max(0.0, (moment - self.start) / span)) if span else 0.5

    def axis(self) -> Html:
        span = self.end - self.start
        moments = [(self.start + span * n / 4).astimezone(UTC) for n in range(5)]
        if span >= timedelta(days=8):
            return axis(moment.date().isoformat() for moment in moments)
        if span >= timedelta(minutes=10):
            return axis(f"{moment:%b %d %H:%M}" for moment in moments)
        digits = 8 if span >= timedelta(seconds=10) else 12
        return axis(f"{moment:%H:%M:%S.%f}"[:digits] for moment in moments)
