"""Listing text conversations, which are then asked about as calls are.

A conversation can go on for days and be scored again, so the list is read by `updated_at`, from where the last
snapshot stopped. Each page asks from the newest time of the page before, so that an update elsewhere cannot shift it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec

from archiver.bland import shapes
from archiver.bland.api import CONVERSATIONS_PER_PAGE, Bland, Filter, Pagination
from archiver.bland.errors import BlandError, ForbiddenError, NotFoundError
from archiver.bland.where import Where
from archiver.capture.options import Options
from archiver.capture.progress import ConversationsProgress
from archiver.capture.recorder import NewCall, Recorder
from archiver.index.calls import second_of
from archiver.times import seconds_of

TOPIC = "text conversations"
_SETTLING_TIME = 600


@dataclass
class Conversations:
    bland: Bland
    recorder: Recorder
    progress: ConversationsProgress
    options: Options
    on_new: Callable[[], None]
    on_updated: Callable[[float], None]
    """Is given the earliest of the new times."""
    refusal: str | None = None
    """Why Bland gives this organization no list, if it does not."""

    async def read(self) -> None:
        progress, doubts = self.progress, self.recorder.doubts
        is_retry = progress.short_from is not None and doubts.is_due(Where(), TOPIC)
        start = min(progress.settled, progress.short_from or 0) if is_retry else progress.settled
        try:
            is_whole = await self._read_from(start)
        except (ForbiddenError, NotFoundError) as error:
            if isinstance(error, ForbiddenError) and error.is_about_the_key:
                raise
            if progress.settled:  # It had conversations until now.
                raise ForbiddenError(str(error), error.reason) from None
            self.refusal = error.reason or str(error)  # An organization without SMS is no fault.
            return
        if not is_whole:
            progress.short_from = start if progress.short_from is None else min(start, progress.short_from)
            doubts.set("count_mismatch", Where(), "Bland counts more text conversations than its pages gave.", TOPIC)
        elif is_retry:
            progress.short_from = None
            doubts.set("count_mismatch", Where(), None, TOPIC)

    async def _read_from(self, start: float) -> bool:
        """False if a page was shorter than Bland's own count says that it should be."""
        since, page, is_whole, last_bodies = start, 1, True, None
        while True:
            bound = Filter("updated_at", "gte", datetime.fromtimestamp(since, UTC).isoformat())
            bodies, pagination = await self.bland.conversations(page, *([bound] if since else []))
            if bodies and bodies == last_bodies and page > 1:
                raise BlandError("Bland's list of conversations does not advance from page to page.")
            times = self._store(bodies)
            if times and times[0] > times[-1]:
                raise BlandError("Bland did not list conversations oldest first, so its pages cannot be followed.")
            left = _left_from(page, pagination)
            is_whole &= left is None or len(bodies) >= min(left, pagination.page_size or CONVERSATIONS_PER_PAGE)
            if times:
                settled = min(times[-1], self.options.now) - _SETTLING_TIME
                self.progress.settled = max(self.progress.settled, int(settled))
            if not bodies or (left is not None and len(bodies) >= left):
                return is_whole
            # Only a filter that Bland obeys can be moved on, and only past a page whose times differ.
            can_move_on = bool(times) and since <= times[0] < times[-1] - 1
            since, page = (times[-1] // 1, 1) if can_move_on else (since, page + 1)
            last_bodies = bodies

    def _store(self, bodies: list[bytes]) -> list[float]:
        """Store those that are new or updated, and return the times of all their updates."""
        recorder, listed = self.recorder, {}
        for body in bodies:
            fields = shapes.read(body, shapes.Conversation) or shapes.Conversation()
            if isinstance(fields.id, str) and fields.id:
                listed[shapes.normal_call_id(fields.id)] = fields
            else:
                recorder.keep_unidentified("conversation", msgspec.json.encode(fields), Where())
        stored_calls, changed, times, updates = recorder.versions.calls(list(listed)), [], [], []
        for call_id, fields in listed.items():
            stored, created, updated = (
                stored_calls.get(call_id),
                *map(seconds_of, (fields.created_at, fields.updated_at)),
            )
            times += [] if updated is None else [updated]
            is_too_old = created is not None and created < self.options.calls_since
            is_known = stored and stored.ended is not None and (not updated or second_of(stored.ended) == int(updated))
            if is_too_old or is_known or (stored and stored.listed) or recorder.erased.includes(call_id, created):
                continue
            kept = shapes.Call(fields.id, fields.created_at, channel="text", updated_at=fields.updated_at)
            changed.append(NewCall(call_id, kept, stored.seq if stored else None))
            updates += [updated] if stored and updated else []
            self._report_oddities(call_id, updated)
        if changed:
            recorder.store_calls(changed)
            self.on_new()
        if updates:
            self.on_updated(min(updates))
        return times

    def _report_oddities(self, call_id: str, updated: float | None) -> None:
        if not shapes.is_uuid(call_id):
            detail = "Some text conversations have ids that are no UUIDs. Bland gives no results for such ids."
            self.recorder.gaps.set("channel_not_covered", Where(), detail, TOPIC)
        detail = "The conversation has no readable `updated_at`, so a later result of it may be missed."
        self.recorder.gaps.set("unreadable_record", Where(call_id=call_id), detail if updated is None else None)


def _left_from(page: int, pagination: Pagination) -> int | None:
    """How many conversations Bland counts from the start of this page on."""
    if pagination.total_items is None:
        return None
    return pagination.total_items - (page - 1) * (pagination.page_size or CONVERSATIONS_PER_PAGE)
