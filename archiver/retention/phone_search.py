"""Asking Bland for one person's calls and conversations. Nothing is stored.

Bland is asked to filter, but only a row's own number selects it. A row with another number shows that the filter
is ignored or loose, and then the whole list is read once instead.
"""

from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from archiver.bland import shapes
from archiver.bland.api import Bland, Filter
from archiver.bland.errors import BlandError, ForbiddenError, NotFoundError
from archiver.retention.phone_numbers import PhoneNumber
from archiver.retention.search import Progress

_OVERLAP = 20
"""A call that is deleted meanwhile pulls the rest up, so each page starts a little early."""
Row = dict[str, Any]
type Pages = AsyncIterator[tuple[list[Row], int | None]]
"""Each with the list's total, if Bland gives it."""


@dataclass
class Findings:
    calls: list[str] = field(default_factory=list)
    conversations: list[str] = field(default_factory=list)
    conversations_refused: str | None = None
    """Why Bland did not list conversations, if it did not."""
    has_no_sms: bool = False
    """Whether that was because the organization has none to list."""


@dataclass
class PhoneSearch:
    bland: Bland
    number: PhoneNumber
    progress: Progress

    async def run(self) -> Findings:
        spellings = self.number.spellings()
        by_side = [self._calls({side: text}) for text in spellings for side in ("from_number", "to_number")]
        found = Findings(await self._select("calls", "call_id", ("from", "to"), by_side, lambda: self._calls({})))
        by_user = [self._conversations(Filter("user_number", "eq", text)) for text in spellings]
        try:
            found.conversations = await self._select(
                "conversations", "id", ["user_number"], by_user, self._conversations
            )
        except (ForbiddenError, NotFoundError) as error:
            found.conversations_refused = str(error)
            found.has_no_sms = "enterprise" in str(error).lower()
        return found

    async def _select(
        self, what: str, id_field: str, number_fields: Sequence[str], filtered: list[Pages], whole: Callable[[], Pages]
    ) -> list[str]:
        ids: dict[str, None] = {}

        def take(rows: list[Row]) -> bool:
            """True if every row is the person's."""
            theirs = [row for row in rows if any(self.number.is_written_as(row.get(name)) for name in number_fields)]
            if not all(isinstance(row.get(id_field), str) for row in theirs):
                raise BlandError(f"Bland listed one of the person's {what} without its id. Look in its dashboard.")
            ids.update(dict.fromkeys(shapes.normal_call_id(row[id_field]) for row in theirs))
            return len(theirs) == len(rows)

        if await self._is_filter_obeyed(what, filtered, take):
            return list(ids)
        read, shows_numbers = 0, False
        async for rows, total in whole():
            take(rows)
            read += len(rows)
            shows_numbers |= any(name in row for row in rows for name in number_fields)
            self.progress(f"Reading the whole list of {what}", read, max(read, total or 0))
        if not shows_numbers:
            raise BlandError(f"Bland lists {what} without their phone numbers, so none can be checked. Ask Bland.")
        return list(ids)

    async def _is_filter_obeyed(self, what: str, filtered: list[Pages], take: Callable[[list[Row]], bool]) -> bool:
        for done, pages in enumerate(filtered):
            self.progress(f"Asking Bland for {what}", done, len(filtered))
            async for rows, _ in pages:
                if not take(rows):
                    return False
        return True

    async def _calls(self, filters: dict[str, Any]) -> Pages:
        offset, overlap, before = 0, 0, set[str]()
        while True:
            bodies, total = await self.bland.calls(None, offset, filters)
            rows = _rows(bodies)
            ids = {str(row.get("call_id")) for row in rows}
            is_at_end = total is not None and offset + len(rows) >= total
            if (overlap and not ids & before) or (ids <= before and total is not None and not is_at_end):
                raise BlandError("Bland's list of calls shifted while it was being read. Run it again.")
            yield rows, total
            if is_at_end or ids <= before:
                return
            overlap, before = min(_OVERLAP, len(rows) // 2), ids
            offset += len(rows) - overlap

    async def _conversations(self, *filters: Filter) -> Pages:
        page, seen = 1, set[str]()
        while True:
            bodies, pagination = await self.bland.conversations(page, *filters)
            rows, total, seen_before = _rows(bodies), pagination.total_items, len(seen)
            seen.update(str(row.get("id")) for row in rows)
            yield rows, total
            if total is not None and len(seen) >= total:
                return
            if len(seen) == seen_before:
                if total is None:
                    return
                raise BlandError("Bland counts more conversations than its pages gave. Run it again.")
            page += 1


def _rows(bodies: list[bytes]) -> list[Row]:
    # Only ids and numbers are wanted, so bytes that are not UTF-8 elsewhere in a row do not matter.
    return [shapes.read(body.decode(errors="replace").encode(), Row) or {} for body in bodies]
