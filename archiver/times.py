"""Times and durations as people type them and as the archive writes them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from time import time as seconds_since_1970

from archiver.errors import UsageError

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def utc_now() -> datetime:
    """The one place where the archiver reads the time of day."""
    return datetime.fromtimestamp(seconds_since_1970(), UTC)


def as_utc(moment: datetime) -> datetime:
    """A time with no zone is UTC, whatever the host's zone."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def seconds_of(text: object) -> float | None:
    """One of Bland's times, in seconds since 1970; None if it is anything else."""
    try:
        moment = datetime.fromisoformat(text)  # type: ignore[arg-type]
    except (ValueError, TypeError):
        return None
    return (moment if moment.tzinfo else as_utc(moment)).timestamp()


def parse_time(text: str) -> datetime:
    spelled = re.sub(r" ?(UTC|Z)$", "", text.strip().upper())
    readings = set()
    for reading in _year_first(spelled):
        with suppress(ValueError, OverflowError):
            readings.add(as_utc(datetime.fromisoformat(reading)))
    if len(readings) != 1:
        fault = "could have the day or the month first" if readings else "is not a time"
        raise UsageError(f"{text!r} {fault}. Write the year first: 2026-09-30 or 2026-09-30T14:00:00Z.")
    return readings.pop()


def _year_first(text: str) -> list[str]:
    """Each way to read the date that starts the text, in ISO's order."""
    date = re.fullmatch(r"(\w+)[-/. ]+(\w+)[-/., ]+(\d+)(?:,?[ T](\d.*))?", text)
    if not date:
        return [text]
    months = [part for part in date.groups()[:2] if part[:3] in _MONTHS]
    first, second, third = (str(_MONTHS.index(part[:3]) + 1) if part in months else part for part in date.groups()[:3])
    if len(first) == 4:
        orders = [(first, second, third)]
    else:
        orders = [(third, month, day) for month, day in ((first, second), (second, first))]
        orders = [orders[date[2] in months]] if months else orders
    clock = f"T{date[4]}" if date[4] else ""
    return [f"{year}-{month:0>2}-{day:0>2}{clock}" for year, month, day in orders]


def parse_duration(text: str) -> timedelta:
    spelled = text.strip().lower()
    part = r"(\d{1,6}(?:\.\d+)?) ?([smhdw]) ?"
    if not re.fullmatch(f"(?:{part}){{1,5}}", spelled):
        raise UsageError(f"{text!r} is not a duration. Write it like 90s, 15m, 2h, 1h30m or 7d.")
    return timedelta(seconds=sum(float(n) * _UNITS[unit] for n, unit in re.findall(part, spelled)))


def format_time(moment: datetime) -> str:
    return f"{as_utc(moment):%Y-%m-%d %H:%M:%S}Z"


def format_duration(span: timedelta) -> str:
    seconds = max(0, int(span.total_seconds()))
    for unit in "dhm":
        if seconds >= 2 * _UNITS[unit]:
            return f"{seconds // _UNITS[unit]}{unit}"
    return f"{seconds}s"
