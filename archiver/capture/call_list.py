"""Which stretches of the list of calls a snapshot reads.

A call can be listed up to two hours after it was created, in the middle of calls that are stored already.
Time before that is *settled*. Each snapshot reads from the settled time to the end of the list, and then
moves the settled time on, so every stretch is read at least once after it can no longer gain a call.

In a busy organization those two hours are many pages, nearly all known. So once a snapshot has read the part
that is about to settle, it jumps to the end of the list. If Bland's count then equals ours, nothing came late;
if not, it goes back and reads the rest. A late call that a deleted one hides from the count is still found as
its stretch settles.

For calls that are listed later still, the last 400 days are listed again once in each `reread_days`. And a walk
whose pages give fewer calls than Bland counts is a surprise, and is made again.

A call that is scheduled ahead is listed at once, as not completed. While there are any such, each snapshot asks for
the list of them, and one that has left it has happened.
"""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from functools import cached_property

import msgspec

from archiver.bland import shapes
from archiver.bland.api import CALLS_PER_PAGE, Bland
from archiver.bland.where import Where
from archiver.capture.call_pages import ANYWHERE, OVERLAP, ListedCall, Step, walk
from archiver.capture.options import DAY, REREAD_REACH, Options
from archiver.capture.progress import CallListProgress
from archiver.capture.record_keys import last_id_in
from archiver.capture.recorder import NewCall, Recorder
from archiver.index.calls import NOT_YET, Calls
from archiver.times import seconds_of

_SETTLING_TIME = 2 * 3600 + 600
"""How late a call may be listed, and a margin."""
_FEWEST_CALLS_WORTH_A_JUMP = 2 * CALLS_PER_PAGE + 1
_TOPIC = "calls"
_FOLLOWING_TIME = 2 * DAY
"""How long to go on asking after the last scheduled call has left the list, in case that answer was wrong."""


@dataclass
class CallList:
    bland: Bland
    recorder: Recorder
    calls: Calls
    progress: CallListProgress
    options: Options
    on_new_calls: Callable[[], None]
    on_completed: Callable[[float], None]
    """Is given a time from which calls were seen to have completed."""
    cannot_filter: bool = False
    """Set if Bland ignores the filter for calls that have not completed."""
    _not_completed: set[str] = field(default_factory=set)
    """Those that this capture has seen listed so."""

    async def read(self) -> None:
        await self._read_unsettled()
        await self._read_again_what_was_short()
        await self._follow_scheduled_calls()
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
        if is_first_time and not self.options.calls_since:
            self.recorder.gaps.close_mended("call", Where())
        if step and step.total is not None:
            stored = self.calls.count_listed(since=day)
            is_new = not step.seen and stored > progress.surplus
            detail = "Bland's list of calls came back empty, though it had calls in those days before."
            self.recorder.doubts.review(Where(), _TOPIC, detail, is_new, persists=not step.seen)
            progress.surplus = stored - step.total
            self._check_the_count(start, step)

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

    def _check_the_count(self, start: float, last: Step) -> None:
        progress, short = self.progress, (last.total or 0) - last.seen
        if short > 0:
            progress.short_from = int(start if progress.short_from is None else min(start, progress.short_from))
            detail = f"Bland counts {last.total} calls, {short} more than its pages gave."
            self.recorder.doubts.set("count_mismatch", Where(), detail, _TOPIC)
        elif last.seen and start <= max(progress.short_from or 0, self.options.calls_since):
            progress.short_from = None
            self.recorder.doubts.set("count_mismatch", Where(), None, _TOPIC)

    async def _read_again_what_was_short(self) -> None:
        is_open = self.recorder.gaps.is_open("count_mismatch", Where(), _TOPIC)
        if is_open and self.recorder.doubts.is_due(Where(), _TOPIC) and not self.options.full:
            start = max(self.progress.short_from or 0, self.options.calls_since)
            steps = [step async for step in self._walk_from(start)]
            self._check_the_count(start, steps[-1])

    async def _follow_scheduled_calls(self) -> None:
        progress, now = self.progress, self.options.now
        if self.calls.not_completed():
            progress.follow_until = now + _FOLLOWING_TIME
        if progress.follow_until is not None and progress.follow_until < now:
            return
        start, last = max(now - REREAD_REACH, self.options.calls_since), None

        def store(bodies: list[bytes]) -> list[ListedCall]:
            page = self._store(bodies)
            self.cannot_filter |= any(call.fields.completed is not False for call in page)
            return page

        async for step in walk(self.bland, _start_of_day(start), start, 0, store, {"completed": "false"}):
            last = step
            if self.cannot_filter:
                break
        progress.follow_until = progress.follow_until or 0
        if last and last.seen >= (last.total or 0) and not self.cannot_filter:
            self._mark_the_others_completed()

    def _mark_the_others_completed(self) -> None:
        completed = []
        for call_id, seq in self.calls.not_completed():
            body = None if call_id in self._not_completed else self.recorder.body_at(seq)
            if fields := shapes.read(body or b"", shapes.Call):
                completed.append(NewCall(call_id, msgspec.structs.replace(fields, completed=True), seq))
        self._store_calls(completed)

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
        """Store the calls of a page that are new or have completed, and return all that have an id."""
        recorder, page = self.recorder, []
        for body in bodies:
            fields = shapes.read(body, shapes.ListedCall) or shapes.ListedCall()
            if isinstance(fields.call_id, str) and fields.call_id:
                page.append(ListedCall(shapes.normal_call_id(fields.call_id), seconds_of(fields.created_at), fields))
            else:
                recorder.keep_unidentified("call", msgspec.json.encode(self._kept_of(fields)), Where())
        stored_calls, since = recorder.versions.calls([call.id for call in page]), self.options.calls_since
        changed = {}
        for call in page:
            stored, has_time = stored_calls.get(call.id), call.created is not None
            if is_waiting := call.fields.completed is False:
                self._not_completed.add(call.id)
            is_known = stored and stored.listed and (stored.ended == NOT_YET) == is_waiting
            is_too_old = call.created is not None and call.created < since
            if is_known or is_too_old or recorder.erased.includes(call.id, call.created):
                continue
            if stored or not has_time:
                detail = None if has_time else "The call has no readable `created_at`."
                recorder.gaps.set("unreadable_record", Where(call_id=call.id), detail)
            if has_time or not stored:
                changed[call.id] = NewCall(call.id, self._kept_of(call.fields), stored.seq if stored else None)
        self._store_calls(list(changed.values()))
        return page

    def _kept_of(self, call: shapes.ListedCall) -> shapes.Call:
        """An `agent_id` that names no known agent may be of another kind, and would keep the call from its owner."""
        agent_id = call.agent_id if isinstance(call.agent_id, str) and call.agent_id in self._agent_ids else None
        return shapes.Call(call.call_id, call.created_at, agent_id, completed=call.completed is not False)

    @cached_property
    def _agent_ids(self) -> set[str]:
        return set(map(last_id_in, self.recorder.versions.under("agent")))

    def _store_calls(self, calls: list[NewCall]) -> None:
        if calls:
            self.recorder.store_calls(calls)
            self.on_new_calls()
        if any(call.replaces and call.fields.completed for call in calls):
            self.on_completed(self.options.now)


def _start_of_day(moment: float) -> float:
    return moment - moment % DAY
