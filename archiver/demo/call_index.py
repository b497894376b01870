"""The order of the call list, kept so that a page costs the same however many calls there are."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from datetime import datetime
from operator import itemgetter

_created = itemgetter(0)


class CallIndex:
    """Listed calls by creation time. Calls that share a time keep the order in which they were listed."""

    def __init__(self) -> None:
        self._entries: list[tuple[datetime, str]] = []
        self._in_order = True

    def add(self, call_id: str, created: datetime) -> None:
        if self._entries and created < self._entries[-1][0]:
            self._in_order = False
        self._entries.append((created, call_id))

    def discard(self, call_id: str, created: datetime) -> None:
        for position in self._between(created, created):
            if self._entries[position][1] == call_id:
                del self._entries[position]
                return

    def page(
        self,
        start: datetime | None,
        end: datetime | None,
        *,
        ascending: bool,
        offset: int,
        limit: int,
        among: set[str] | None = None,
    ) -> tuple[int, list[str]]:
        """How many calls were created from start to end inclusive, and the ids on one page of them."""
        matches: Sequence[int] = self._between(start, end)
        if among is not None:
            matches = [position for position in matches if self._entries[position][1] in among] if among else []
        positions = (matches if ascending else matches[::-1])[offset : offset + limit]
        return len(matches), [self._entries[position][1] for position in positions]

    def _between(self, start: datetime | None, end: datetime | None) -> range:
        if not self._in_order:
            self._entries.sort(key=_created)
            self._in_order = True
        first = bisect_left(self._entries, start, key=_created) if start else 0
        last = bisect_right(self._entries, end, key=_created) if end else len(self._entries)
        return range(first, last)
