"""Times and durations as people type them and as the archive writes them."""

import re
from datetime import UTC, datetime, timedelta

from archiver.errors import UsageError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def utc_now() -> datetime:
    return datetime.now(UTC)


def as_utc(moment: datetime) -> datetime:
    """A time with no zone is UTC, whatever the host's zone."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def parse_time(text: str) -> datetime:
    spelled = re.sub(r"^(\d{4})[/.](\d\d)[/.](\d\d)", r"\1-\2-\3", text.strip().upper())
    try:
        return as_utc(datetime.fromisoformat(re.sub(r" ?(UTC|Z)$", "", spelled)))
    except (ValueError, OverflowError):
        raise UsageError(f"{text!r} is not a time. Write the year first: 2026-09-30 or 2026-09-30T14:00:00Z.") from None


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
