"""Bland's endpoints. Items come back as the bytes that were received."""

from collections.abc import Sequence
from datetime import date
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec
from msgspec import Raw, defstruct

from archiver.bland.client import Client, Query
from archiver.bland.errors import TooDeepError, TooLargeError
from archiver.bland.where import Where
from archiver.jsontext import MOST_NESTING, nests_deeper_than, without_lone_surrogates

MOST_AGENTS = 500
MOST_TEST_RUNS = 100
MOST_REVISIONS = 50
MOST_CALL_IDS = 100
CALLS_PER_PAGE = 1000
CONVERSATIONS_PER_PAGE = 100
_ROWS_PER_PAGE = 250


class Page(NamedTuple):
    items: list[bytes]
    extra: Any = None
    """The one field that an endpoint gives beside its items."""


class Filter(msgspec.Struct):
    """One condition on the list of conversations."""

    field: str
    operator: str
    value: str


class Pagination(msgspec.Struct, rename="camel"):
    total_items: int | None = None
    page_size: int | None = None


class _Extra(msgspec.Struct):
    pagination: Pagination = msgspec.field(default_factory=Pagination)


_SEGMENTS = Where("/v2/agents", "/dispositions", "/runs", "/cases", "/annotations")
_EXTRAS: dict[str, tuple[Any, ...]] = {
    "extra": (_Extra | None, None),
    "total": (int,),
    "total_count": (int | None, None),
    "truncated": (bool, False),
    "nextCursor": (int | str | None, None),
}


def _segment(part: str) -> str:
    # Dots too: ".." would climb out of the route.
    return quote(part, safe="").replace(".", "%2E")


def _path(where: Where, tail: str = "") -> str:
    parts = zip(_SEGMENTS, where, strict=True)
    return "".join(f"{name}/{_segment(part)}" for name, part in parts if part is not None) + tail


@cache
def _decoder(items_at: str, extra: str | None) -> msgspec.json.Decoder[Any]:
    *outer, name = items_at.split(".")
    fields: list[Any] = [(name, list[Raw]), *([(extra, *_EXTRAS[extra])] if extra else [])]
    shape = defstruct("Items", fields)
    return msgspec.json.Decoder(defstruct("Envelope", [(outer[0], shape)]) if outer else shape)


def _as_received(raws: Sequence[Raw], parsed: bytes, received: bytes) -> list[bytes]:
    items = list(map(bytes, raws))
    if any(nests_deeper_than(item, MOST_NESTING) for item in items if len(item) > 2 * MOST_NESTING):
        raise TooDeepError
    if parsed is not received:
        end = 0
        for at, item in enumerate(items):
            start = parsed.index(item, end)
            end = start + len(item)
            items[at] = received[start:end]
    return items


def _split(body: bytes, items_at: str, extra: str | None = None) -> Page:
    parseable = without_lone_surrogates(body)
    holder = _decoder(items_at, extra).decode(parseable)
    *outer, name = items_at.split(".")
    holder = getattr(holder, outer[0]) if outer else holder
    return Page(_as_received(getattr(holder, name), parseable, body), extra and getattr(holder, extra))


def exact_items(body: bytes, field: str) -> list[bytes] | None:
    """The items of a list inside an object, as they were received; None if it has no such list."""
    try:
        return _split(body, field).items
    except msgspec.DecodeError:
        return None


class _One(msgspec.Struct):
    data: Raw
    errors: list[Any] | None = None


class Bland:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def _list(self, path: str, items_at: str, query: Query | None = None, extra: str | None = None) -> Page:
        return await self._client.get(path, query or {}, lambda body: _split(body, items_at, extra))

    async def _one(self, path: str, query: Query | None = None, nullable: bool = False) -> bytes:
        def parse(body: bytes) -> bytes:
            parseable = without_lone_surrogates(body)
            answer = msgspec.json.decode(parseable, type=_One)
            [item] = _as_received([answer.data], parseable, body)
            if item == b"null" and (answer.errors or not nullable):
                raise msgspec.DecodeError("it holds no data")
            return item

        return await self._client.get(path, query or {}, parse)

    async def agents(self) -> list[bytes]:
        return (await self._list("/v2/agents", "data", {"limit": MOST_AGENTS})).items

    async def agent(self, agent_id: str) -> bytes:
        return await self._one(_path(Where(agent_id)))

    async def members(self, org_id: str) -> list[bytes]:
        return (await self._list(f"/v1/orgs/{_segment(org_id)}/members", "data")).items

    async def dispositions(self, agent: Where) -> list[bytes]:
        return (await self._list(_path(agent, "/dispositions"), "data.dispositions")).items

    async def versions(self, disposition: Where, before: int | str | None) -> Page:
        """`extra` is the next page's `before`, or None on the last."""
        query: Query = {} if before is None else {"beforeVersion": before}
        return await self._list(_path(disposition, "/versions"), "data.versions", query, "nextCursor")

    async def test_runs(self, disposition: Where) -> list[bytes]:
        return (await self._list(_path(disposition, "/runs"), "data.runs", {"limit": MOST_TEST_RUNS})).items

    async def test_run(self, run: Where) -> bytes:
        return await self._one(_path(run))

    async def rows(self, run: Where, offset: int, limit: int = _ROWS_PER_PAGE) -> Page:
        """`extra` is the run's total of rows."""
        try:
            return await self._list(_path(run, "/rows"), "data.rows", {"limit": limit, "offset": offset}, "total")
        except TooLargeError:
            if limit < _ROWS_PER_PAGE:
                raise
            return await self.rows(run, offset, limit // 5)

    async def revisions(self, cell: Where) -> Page:
        """`extra` says whether older revisions were left out."""
        return await self._list(_path(cell), "data.annotations", extra="truncated")

    async def production_runs(self, agent_id: str, call_ids: Sequence[str], attempts: int | None = None) -> list[bytes]:
        path, query = _path(Where(agent_id), "/dispositions/call-runs"), {"callIds": ",".join(call_ids)}
        return await self._client.get(path, {**query}, lambda body: _split(body, "data.runs").items, attempts)

    async def active_backfill(self, disposition: Where, version_id: str) -> bytes | None:
        job = await self._one(_path(disposition, "/backfills/active"), {"versionId": version_id}, nullable=True)
        return None if job == b"null" else job

    async def backfill(self, disposition: Where, job_id: str) -> bytes:
        return await self._one(_path(disposition, f"/backfills/{_segment(job_id)}"))

    async def judge_version(self, agent_id: str, judge_id: str, version_id: str) -> bytes:
        tail = f"/dispositions/judges/{_segment(judge_id)}/versions/{_segment(version_id)}"
        return await self._one(_path(Where(agent_id), tail))

    async def conversations(self, page: int, *filters: Filter) -> Page:
        """Least recently updated first, with pages counted from 1. `extra` is a `Pagination`."""
        query: Query = {"sortBy": "updated_at", "sortDir": "asc", "page": page, "pageSize": CONVERSATIONS_PER_PAGE}
        if filters:
            query["filters"] = msgspec.json.encode(filters).decode()
        items, extra = await self._list("/v1/sms/conversations", "data", query, "extra")
        return Page(items, extra.pagination if extra else Pagination())

    async def calls(self, since: date | None, offset: int, filters: Query | None = None) -> Page:
        """Oldest first; `extra` is the total, if given. Only a date is sent, which every version accepts."""
        query: Query = {"ascending": "true", "from": offset, "limit": CALLS_PER_PAGE, **(filters or {})}
        if since:
            query["start_date"] = since.isoformat()
        return await self._list("/v1/calls", "calls", query, "total_count")
