"""The page's ways of writing times, numbers and shares. The templates use them as filters."""

from datetime import UTC, datetime

from archiver import harmless


def visible(text: str) -> str:
    return harmless(text, keep="\n\t")


def number(count: int) -> str:
    return f"{count:,}"


def day(moment: datetime) -> str:
    return moment.astimezone(UTC).date().isoformat()


def time(moment: datetime) -> str:
    return f"{day(moment)} {moment.astimezone(UTC):%H:%M:%S}"


def sql_time(column: str) -> str:
    """SQL for what `time` gives. One of Bland's times can lie outside the years that Python has."""
    return f"strftime(make_timestamp(epoch_us({column})), '%Y-%m-%d %H:%M:%S')"


def sql_day(column: str) -> str:
    return f"split_part({sql_time(column)}, ' ', 1)"


def rate(share: float) -> str:
    """Rounding never turns some into none, or most into all."""
    if 0 < share < 0.0005:
        return "<0.1%"
    if 0.9995 <= share < 1:
        return ">99.9%"
    return f"{share:.1%}"


def percent(share: float) -> str:
    """A position or a length in a chart. As a percentage it fits any page, while the chart's text keeps its size."""
    return f"{100 * share:.2f}%"
