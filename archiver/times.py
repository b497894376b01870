"""Times and durations as people type them and as the archive writes them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from time import time as seconds_since_1970

from archiver.errors import UsageError

_DATE_ORDERS = [order.format(month) for order in ("%Y {} %d", "%d {} %Y", "{} %d %Y") for month in ("%m", "%b", "%B")]
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}

Moment = datetime | str
"""One of Bland's times. It is text, in ISO 8601, where a datetime cannot hold it, as in the year 0 or 12000."""


def utc_now() -> datetime:
    """The one place where the archiver reads the time of day."""
    return datetime.fromtimestamp(seconds_since_1970(), UTC)


def as_utc(moment: datetime) -> datetime:
    """A time with no zone is UTC, whatever the host's zone."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def as_moment(fetched: datetime | str) -> Moment:
    """Takes what DuckDB gives for a TIMESTAMPTZ: its own spelling for a far year, and no zone for infinity."""
    if isinstance(fetched, datetime):
        return fetched if fetched.tzinfo else "-infinity" if fetched.year == 1 else "infinity"
    year, rest = fetched.split("-", 1)
    if "(BC)" in rest:  # ISO 8601 calls 1 BC the year 0.
        year = f"{1 - int(year):04}"
    return f"{year}-{rest.replace(' (BC)', '').replace(' ', 'T').replace('+00', 'Z')}"


def nearest_datetime(moment: Moment) -> datetime:
    """For putting moments in order."""
    if isinstance(moment, datetime):
        return moment
    is_long_ago = moment.startswith(("-", "0"))
    return datetime.min.replace(tzinfo=UTC) if is_long_ago else datetime.max.replace(tzinfo=UTC)


def seconds_of(text: object) -> float | None:
    """One of Bland's times, in seconds since 1970; None if it is anything else."""
    try:
        moment = datetime.fromisoformat(text)  # type: ignore[arg-type]
    except ValueError, TypeError:
        return None
    return (moment if moment.tzinfo else as_utc(moment)).timestamp()


def parse_time(text: str) -> datetime:
    """ISO 8601, or any other usual spelling of a date that can mean only one day."""
    spelled = re.sub(r" ?(UTC|Z)$", "", text.strip().upper())
    spelled = re.sub(r"\bSEPT\b", "SEP", spelled)  # As British spreadsheets write it.
    readings = set()
    for iso in _as_iso(spelled):
        with suppress(ValueError, OverflowError):
            readings.add(as_utc(datetime.fromisoformat(iso)))
    if len(readings) != 1:
        fault = "is not a time"
        if readings:
            fault = "could have the day or the month first"
        elif re.match(r"\d{4}-\d\d?-\d", spelled):
            fault = "has a month, a day or a time of day that is not valid"
        raise UsageError(f"{text!r} {fault}. Write the year first, as in 2026-09-30 or 2026-09-30T14:00:00Z.")
    return readings.pop()


def _as_iso(text: str) -> Iterator[str]:
    """Each way to read the date that starts the text, with the time of day as it was written."""
    parts = re.fullmatch(r"(\w+)[-/. ]+(\w+)[-/., ]+(\d+)(?:,?[ T](\d.*))?", text)
    if not parts:
        if not re.match(r"\d{4}-?\d\d-?\d\d[+-]", text):  # Python would take that offset for a time of day.
            yield text
        return
    *date, time_of_day = parts.groups()
    if time_of_day and time_of_day[1:2] == ":":  # Spreadsheets write 9:30.
        time_of_day = f"0{time_of_day}"
    for order in _DATE_ORDERS:
        with suppress(ValueError):
            day = datetime.strptime(" ".join(date), order).replace(tzinfo=UTC).date()
            yield f"{day}T{time_of_day}" if time_of_day else str(day)


def parse_duration(text: str) -> timedelta:
    spelled = text.strip().lower()
    part = r"(\d{1,6}(?:\.\d+)?) ?([smhdw]) ?"
    if not re.fullmatch(f"(?:{part}){{1,5}}", spelled):
        raise UsageError(f"{text!r} is not a duration. Write it like 90s, 15m, 2h, 1h30m or 7d.")
    return timedelta(seconds=sum(float(n) * _UNITS[unit] for n, unit in re.findall(part, spelled)))


def format_time(moment: datetime) -> str:
    return as_utc(moment).replace(tzinfo=None).isoformat(" ", "seconds") + "Z"


def format_duration(span: timedelta) -> str:
    seconds = max(0, int(span.total_seconds()))
    for unit in "dhm":
        if seconds >= 2 * _UNITS[unit]:
            return f"{seconds // _UNITS[unit]}{unit}"
    return f"{seconds}s"


def format_lead(ahead: timedelta) -> str:
    """How one clock stands to another, as in "3h behind"."""
    return f"{format_duration(abs(ahead))} {'ahead of' if ahead > timedelta(0) else 'behind'}"
