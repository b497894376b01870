"""Paging through /v1/calls without skipping a call.

The list has no cursor, only offsets, and it moves under the reader: a deleted call pulls every later one
up, so the next offset can land past calls that were never seen. Reading oldest first keeps new calls from
moving anything. Against deletions, each page is asked for a little early, and has to *join up*: it must show
that it starts at or before the point that was reached. It does if it is the first page, if its first call is
older than that point, or, since many calls can share one time, if it repeats a call seen at that very time.
A page that does not join up is asked for again from further back, twice as far each time.

So every call that stays in the list during a walk, and was created at or after its start, is on some page.
"""

import math
from collections.abc import AsyncIterator, Callable
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from archiver.bland import shapes
from archiver.bland.api import CALLS_PER_PAGE, Bland
from archiver.bland.client import Query
from archiver.bland.errors import BlandError

OVERLAP = 20
ANYWHERE = math.inf
"""As a walk's start: trust the offset, and take the first page wherever it falls."""
_FIRST_STEP_BACK = 10 * OVERLAP
_MOST_WASTED_PAGES_IN_A_ROW = 100
_MOST_PAGES_WITHOUT_ADVANCE = 1000


class ListedCall(msgspec.Struct, gc=False):
    id: str
    created: float | None
    fields: shapes.ListedCall


class Step(NamedTuple):
    """How far a walk has got."""

    reached: float
    """Every call from the walk's start up to this time has been seen, but for some of that very time."""
    offset: int
    """That of the first call after the page."""
    total: int | None
    """Bland's count of the calls from the walk's day on."""
    seen: int
    """How many of those the walk has passed over at its start, or seen. At the end it should be the total."""


class _Frontier:
    """The newest creation time that a walk has reached, and the calls seen at exactly that time."""

    def __init__(self, start: float) -> None:
        self.time = start
        self._call_ids: set[str] = set()

    def is_joined_by(self, page: list[ListedCall]) -> bool:
        first = next((call.created for call in page if call.created is not None), None)
        return (first is not None and first < self.time) or any(call.id in self._call_ids for call in page)

    def advance(self, page: list[ListedCall]) -> bool:
        """True if the page has anything at or past the frontier that was not seen before."""
        newest = max((call.created for call in page if call.created is not None), default=0)
        if newest > self.time or self.time == ANYWHERE:
            self.time, self._call_ids = newest, set()
        seen = len(self._call_ids)
        self._call_ids.update(call.id for call in page if call.created is None or call.created == self.time)
        return len(self._call_ids) > seen


async def walk(
    bland: Bland,
    day: float,
    start: float,
    offset: int,
    store: Callable[[list[bytes]], list[ListedCall]],
    filters: Query | None = None,
) -> AsyncIterator[Step]:
    """Store each page from `start` on, and yield after it. `offset` is a guess, counted from the start of `day`."""
    since = datetime.fromtimestamp(day, UTC).date() if day > 0 else None
    frontier, step_back, last_body = _Frontier(start), _FIRST_STEP_BACK, None
    wasted_in_a_row = without_advance = 0
    seen: int | None = None
    last_ids: set[str] = set()
    while wasted_in_a_row < _MOST_WASTED_PAGES_IN_A_ROW and without_advance < _MOST_PAGES_WITHOUT_ADVANCE:
        bodies, total = await bland.calls(since, offset, filters)
        page = store(bodies)
        _check_order(page)
        without_advance += 1
        if offset > 0 and not frontier.is_joined_by(page):
            offset, step_back = max(0, offset - step_back), 2 * step_back
            wasted_in_a_row += 1
            continue
        seen = (offset if seen is None else seen) + len(bodies) - sum(call.id in last_ids for call in page)
        last_ids = {call.id for call in page}
        if not bodies:
            yield Step(frontier.time, offset, total, seen)
            return
        step_back = _FIRST_STEP_BACK
        if has_advanced := frontier.advance(page):
            without_advance = 0
        # Without a total, and with pages of unknown size, only a page that ends as the last did shows the end.
        is_repeat = not has_advanced and bodies[-1] == last_body
        wasted_in_a_row = wasted_in_a_row + 1 if is_repeat else 0
        yield Step(frontier.time, offset + len(bodies), total, seen)
        is_at_end = is_repeat or (total is not None and offset + len(bodies) >= total)
        if is_at_end and len(bodies) < CALLS_PER_PAGE:
            return
        last_body = bodies[-1]
        offset += len(bodies) - min(OVERLAP, len(bodies) // 2)
    raise BlandError("Bland's list of calls kept shifting, so its pages could not be followed.")


def _check_order(page: list[ListedCall]) -> None:
    times = [call.created for call in page if call.created is not None]
    if times and times[0] > times[-1]:
        raise BlandError("Bland did not list calls oldest first, so its pages cannot be followed.")
