"""Which stretches of the list of calls a snapshot reads.

A call can be listed up to two hours after it was created, in the middle of calls that are stored already.
Time before that is *settled*. Each snapshot reads from the settled time to the end of the list, and then
moves the settled time on, so every stretch is read at least once after it can no longer gain a call.

In a busy organization those two hours are many pages, nearly all known. So once a snapshot has read the part
that is about to settle, it jumps to the end of the list. If Bland's count then equals ours, nothing came late;
if not, it goes back and reads the rest. A late call that a deleted one hides from the count is still found as
its stretch settles.

For calls that are listed later still, the last 400 days are listed again once in each `reread_days`.
"""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

import msgspec

from archiver.bland import shapes
from archiver.bland.api import CALLS_PER_PAGE, Bland
from archiver.bland.where import Where
from archiver.capture.call_pages import ANYWHERE, OVERLAP, ListedCall, Step, walk
from archiver.capture.options import DAY, REREAD_REACH, Options
from archiver.capture.progress import CallListProgress
from archiver.capture.recorder import NewCall, Recorder
from archiver.index.calls import Calls
from archiver.times import seconds_of

_SETTLING_TIME = 2 * 3600 + 600
"""How late a call may be listed, and a margin."""
_FEWEST_CALLS_WORTH_A_JUMP = 2 * CALLS_PER_PAGE + 1


@dataclass
class CallList:
    bland: Bland
    recorder: Recorder
    calls: Calls
    progress: CallListProgress
    options: Options
    on_new_calls: Callable[[], None]

    async def read(self) -> None:
        await self._read_unsettled()
        await self._list_old_calls_again()

    async def _read_unsettled(self) -> None:
        progress = self.progress
        is_first_time = progress.settled is None
        start = max(progress.settled or 0, self.options.calls_since)
        day = _start_of_day(start)
        settles_now = self._settled_by(self.calls.newest_listed_second())
        may_jump, step = not is_first_time, None
        async for step in self._walk_from(start):
            progress.settled = int(max(start, self._settled_by(step.reached)))
            if may_jump and step.total is not None and step.reached >= settles_now:
                may_jump = False
                if await self._jump_to_the_end(day, step):
                    return
        if progress.settled is None:
            progress.settled = int(start)
        total = step.total if step else None
        if total is not None:
            progress.surplus = self.calls.count_listed(since=day) - total
        if is_first_time and not self.options.calls_since:
            self._check_the_whole_list(total)

    def _settled_by(self, newest_call: float) -> float:
        """Going by the calls' own times keeps this right under a host clock that is ahead."""
        return min(newest_call, self.options.now) - _SETTLING_TIME

    async def _jump_to_the_end(self, day: float, step: Step) -> bool:
        """True if it jumped, and Bland's count shows that the calls it passed over are all stored."""
        progress = self.progress

        def expected_total() -> int:
            return self.calls.count_listed(since=day) - progress.surplus

        if expected_total() - step.offset < _FEWEST_CALLS_WORTH_A_JUMP:
            return False
        last = step
        async for later in walk(self.bland, day, ANYWHERE, expected_total() - OVERLAP, self._store):
            last = later
        if last.total != expected_total():
            return False
        progress.settled = int(max(progress.settled or 0, min(step.reached, self._settled_by(last.reached))))
        return True

    def _check_the_whole_list(self, total: int | None) -> None:
        gaps = self.recorder.gaps
        gaps.close_mended("call", Where())
        if total is not None:
            short = total - self.calls.count_all() - self.recorder.erased.count
            detail = f"Bland counts {total} calls, {short} more than its pages gave."
            gaps.set("count_mismatch", Where(), detail if short > 0 else None, "calls")

    async def _list_old_calls_again(self) -> None:
        """Go on through the last 400 days from where the last snapshot stopped, as far as the time since has earned."""
        progress, options, now = self.progress, self.options, self.options.now
        if options.full or progress.relisted_at is None or progress.relisted_at > now:
            progress.relisted_at = now
        # Seconds of the list for each second that passes. The 1 is for the end of the list, which moves on meanwhile.
        speed = REREAD_REACH / options.reread_period + 1
        earned = min(now - progress.relisted_at, options.reread_period) * speed
        pages_left = options.settings.recheck_requests // 4 + 1
        while earned >= DAY and pages_left > 0:
            start = max(progress.relist_from, now - REREAD_REACH)
            reached = stop = min(start + earned, now)
            if max(start, options.calls_since) < stop:
                async for step in self._walk_from(max(start, options.calls_since)):
                    pages_left -= 1
                    if step.reached >= stop or (pages_left <= 0 and step.reached >= start + 1):
                        reached = min(step.reached, stop)
                        break
            earned -= max(0, reached - start)
            progress.relist_from = 0 if reached >= now else int(reached)
            progress.relisted_at = now - int(earned / speed)

    def _walk_from(self, start: float) -> AsyncIterator[Step]:
        """Bland may filter by date alone, so the calls stored of that day tell how many to pass over."""
        day = _start_of_day(start)
        offset = max(0, self.calls.count_listed(since=day, until=start) - OVERLAP)
        return walk(self.bland, day, start, offset, self._store)

    def _store(self, bodies: list[bytes]) -> list[ListedCall]:
        """Store the calls of a page that are new, and return all that have an id."""
        recorder, page = self.recorder, []
        for body in bodies:
            fields = shapes.read(body, shapes.Call) or shapes.Call()
            if isinstance(fields.call_id, str) and fields.call_id:
                page.append(ListedCall(shapes.normal_call_id(fields.call_id), seconds_of(fields.created_at), fields))
            else:
                recorder.keep_unidentified("call", msgspec.json.encode(fields), Where())
        stored_calls, since = recorder.versions.calls([call.id for call in page]), self.options.calls_since
        new = {}
        for call in page:
            stored, has_time = stored_calls.get(call.id), call.created is not None
            is_too_old = call.created is not None and call.created < since
            if (stored and stored.listed) or is_too_old or recorder.erased.includes(call.id, call.created):
                continue
            if stored or not has_time:
                detail = None if has_time else "The call has no readable creation time."
                recorder.gaps.set("unreadable_record", Where(call_id=call.id), detail)
            if has_time or not stored:
                new[call.id] = NewCall(call.id, call.fields, stored.seq if stored else None)
        if new:
            recorder.store_calls(list(new.values()))
            self.on_new_calls()
        return page


def _start_of_day(moment: float) -> float:
    return moment - moment % DAY
