"""One pace for all workers, since the customer's live traffic may share the rate limit."""

import asyncio
import math
import time
from datetime import datetime
from email.utils import parsedate_to_datetime

from archiver.times import as_utc, utc_now

LONGEST_PAUSE_SECONDS = 60.0
_LONGEST_SPACING_SECONDS = 2.0


def parse_http_date(header: str) -> datetime | None:
    try:
        return as_utc(parsedate_to_datetime(header))
    except ValueError, OverflowError:
        return None


def retry_after_seconds(header: str | None) -> float | None:
    if header is None:
        return None
    try:
        seconds = float(header)
    except ValueError:
        if not (moment := parse_http_date(header)):
            return None
        seconds = (moment - utc_now()).total_seconds()
    return None if math.isnan(seconds) else min(max(seconds, 0), LONGEST_PAUSE_SECONDS)


class Pacer:
    def __init__(self, requests_per_minute: float | None) -> None:
        self._least_spacing = 60 / requests_per_minute if requests_per_minute else 0.0
        self._spacing = 0.0
        self._next_start = 0.0
        self._paused_until = 0.0
        self._turn = asyncio.Lock()

    async def wait(self) -> None:
        async with self._turn:
            while (delay := max(self._next_start, self._paused_until) - time.monotonic()) > 0:
                await asyncio.sleep(delay)
            self._next_start = time.monotonic() + max(self._least_spacing, self._spacing)

    def slow_down(self, pause: float | None) -> None:
        """Pause everyone, then space requests out, so that they do not all return at once."""
        now = time.monotonic()
        if now >= self._paused_until:  # Requests that were in flight together count once.
            self._spacing = min(max(2 * self._spacing, 0.02), _LONGEST_SPACING_SECONDS)
        self._paused_until = max(self._paused_until, now + (1.0 if pause is None else pause))

    def speed_up(self) -> None:
        self._spacing *= 0.9
