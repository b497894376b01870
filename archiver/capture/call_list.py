"""Walking /v1/calls, oldest first, by offsets that shift as calls come and go."""

import math
from collections.abc import AsyncIterator, Callable
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from archiver.bland import shapes
from archiver.bland.api import CALLS_PER_PAGE, Where
from archiver.bland.errors import BlandError
from archiver.capture.index import POSITION_SHIFT, seconds_of
from archiver.capture.run import DAY, REREAD_REACH, Run

_LATE = 2 * 3600 + 600
"""How late a call may be listed, and a margin."""
_OVERLAP = 20
_MOST_FRUITLESS_PAGES = 100
_MOST_PAGES_WALKED_AGAIN = 2


class _Listed(msgspec.Struct, gc=False):
    id: str
    created: float | None
    kept: shapes.Call


class _Step(NamedTuple):
    reached: float
    offset: int
    total: int | None


class CallList:
    def __init__(self, run: Run, on_new_calls: Callable[[], None]) -> None:
        self._run = run
        self._progress = run.progress.calls
        self._on_new_calls = on_new_calls

    async def read(self) -> None:
        with self._run.scope("the list of calls", Where()):
            await self._read_recent()
            await self._read_again()

    async def _read_recent(self) -> None:
        """Everything that can have been listed since the last time."""
        run, progress = self._run, self._progress
        from_the_start = progress.settled is None and not run.calls_since
        start = max(progress.settled or 0, run.calls_since)
        day = start - start % DAY
        [(newest,)] = run.index.query("SELECT position FROM calls WHERE listed ORDER BY position DESC LIMIT 1") or [
            (0,)
        ]
        still_open = min(newest >> POSITION_SHIFT, run.now) - _LATE
        may_skip, step = progress.settled is not None, None
        async for step in self._walk(day, start):
            # Going by the calls' own times keeps this right under a host clock that is ahead.
            progress.settled = int(max(start, min(step.reached, run.now) - _LATE))
            if may_skip and step.total is not None and step.reached >= still_open:
                may_skip = False
                if await self._skip_known(day, step):
                    return
        if progress.settled is None:
            progress.settled = int(start)
        if from_the_start:
            run.recorder.all_identified("call", Where())
        if step and step.total is not None:
            progress.surplus = run.index.count_listed(day) - step.total
            if from_the_start:
                [(held,)] = run.index.query("SELECT count(*) FROM calls")
                short = step.total - held - len(run.recorder.erased)
                detail = f"Bland counts {step.total} calls, {short} more than its pages gave."
                run.recorder.set_gap("count_mismatch", Where(), detail if short > 0 else None, "calls")

    async def _skip_known(self, day: float, step: _Step) -> bool:
        """Jump over held calls to the end of the list. True if Bland's count shows that none came late.

        A late call hidden by a deleted one is still found: each stretch is walked once more as it settles.
        """
        index, progress = self._run.index, self._progress
        known_end = index.count_listed(day) - progress.surplus
        if known_end - step.offset <= _MOST_PAGES_WALKED_AGAIN * CALLS_PER_PAGE:
            return False
        last = step
        async for last in self._walk(day, math.inf, known_end - _OVERLAP):  # noqa: B007 - only the last counts
            pass
        if last.total != index.count_listed(day) - progress.surplus:
            return False
        progress.settled = int(max(progress.settled or 0, min(step.reached, min(last.reached, self._run.now) - _LATE)))
        return True

    async def _read_again(self) -> None:
        """A slice of the last 400 days, for calls that were listed very late."""
        run, progress = self._run, self._progress
        if run.full or progress.relisted_at is None or progress.relisted_at > run.now:
            progress.relisted_at = run.now
        # Faster than 400 days a period, since the end of the list moves on meanwhile.
        speed = REREAD_REACH / run.reread_period + 1
        owed = min(run.now - progress.relisted_at, run.reread_period) * speed
        pages = run.settings.recheck_requests // 4 + 1
        while owed >= DAY and pages > 0:
            start = max(progress.relist_from, run.now - REREAD_REACH)
            reached = stop = min(start + owed, run.now)
            first = max(start, run.calls_since)
            if first < stop:
                async for step in self._walk(first - first % DAY, first):
                    pages -= 1
                    if step.reached >= stop or (pages <= 0 and step.reached >= start + 1):
                        reached = min(step.reached, stop)
                        break
            owed -= max(0, reached - start)
            progress.relist_from = 0 if reached >= run.now else int(reached)
            progress.relisted_at = run.now - int(owed / speed)

    async def _walk(self, day: float, start: float, offset: int | None = None) -> AsyncIterator[_Step]:
        """Store every call created from `start` on. Each page has to overlap what came before it."""
        run = self._run
        since = datetime.fromtimestamp(day, UTC).date() if day > 0 else None
        if offset is None:
            offset = max(0, run.index.count_listed(day, start) - _OVERLAP)
        reached, last_body, retreat, fruitless = start, None, 10 * _OVERLAP, 0
        tied: set[str] = set()
        while fruitless < _MOST_FRUITLESS_PAGES:
            bodies, total = await run.bland.calls(since, offset)
            calls = self._store(bodies)
            times = [call.created for call in calls if call.created is not None]
            if times and times[0] > times[-1]:
                raise BlandError("Bland did not list calls oldest first, so its pages cannot be followed.")
            joins_up = offset == 0 or (times and times[0] < reached) or any(call.id in tied for call in calls)
            if not joins_up:  # Deletions moved the list up past the overlap.
                offset, retreat, fruitless = max(0, offset - retreat), retreat * 2, fruitless + 1
                continue
            if not bodies:
                return
            newest, before = max(times, default=0), len(tied)
            if newest > reached or reached == math.inf:
                reached, tied, before = newest, set(), 0
            tied |= {call.id for call in calls if call.created is None or call.created == reached}
            retreat, fruitless = (
                10 * _OVERLAP,
                fruitless + 1 if len(tied) == before and bodies[-1] == last_body else 0,
            )
            yield _Step(reached, offset + len(bodies), total)
            at_end = fruitless > 0 or (total is not None and offset + len(bodies) >= total)
            if at_end and len(bodies) < CALLS_PER_PAGE:
                return
            last_body = bodies[-1]
            offset += len(bodies) - min(_OVERLAP, len(bodies) // 2)
        raise BlandError("Bland's list of calls kept shifting, so its pages could not be followed.")

    def _store(self, bodies: list[bytes]) -> list[_Listed]:
        run, calls = self._run, []
        for body in bodies:
            call = shapes.read(body, shapes.Call) or shapes.Call()
            if isinstance(call.call_id, str) and call.call_id:
                calls.append(_Listed(shapes.normal_call_id(call.call_id), seconds_of(call.created_at), call))
            else:
                run.recorder.keep_unidentified("call", msgspec.json.encode(call), Where())
        held, since, new = run.index.calls([call.id for call in calls]), run.calls_since, {}
        for listed in calls:
            known, created = held.get(listed.id), listed.created
            if (
                (known and known.listed)
                or (created is not None and created < since)
                or run.recorder.is_erased(listed.id)
            ):
                continue
            if created is None or known:
                detail = "The call has no readable creation time." if created is None else None
                run.recorder.set_gap("unreadable_record", Where(call_id=listed.id), detail)
            if created is not None or not known:
                new[listed.id] = (listed.id, listed.kept, created, known.seq if known else None)
        if new:
            run.recorder.store_calls(new.values())
            self._on_new_calls()
        return calls
