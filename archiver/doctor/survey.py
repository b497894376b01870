"""A small sample of the organization, read from every route that capture uses. It is kept only in memory.

Each step looks at a fixed few of what the step before found, so a large organization costs no more requests.
"""

import json
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any

from archiver.bland import shapes
from archiver.bland.api import MOST_CALL_IDS, Bland, Page
from archiver.bland.client import Query
from archiver.bland.errors import BlandDownError, BlandError, ForbiddenError, KeyRejectedError
from archiver.bland.where import Where
from archiver.capture.options import is_named
from archiver.config import CaptureSettings
from archiver.jsontext import without_lone_surrogates
from archiver.times import seconds_of

_MOST_AGENTS_TRIED = 10
_MOST_AGENTS = 4
_MOST_DISPOSITIONS = 5
_MOST_TEST_RUNS = 3
_MOST_PAGES_OF_ROWS = 3
_EXTRAS = ("backfill", "conversation")
_NOT_IN_THE_PLAN = re.compile("enterprise|not enabled", re.IGNORECASE)


@dataclass(frozen=True)
class Seen:
    """One object from Bland, whose fields can be of any type."""

    where: Where
    body: bytes
    fields: dict[str, Any]

    def get[T](self, kind: type[T], *path: str) -> T | None:
        found: Any = self.fields
        for name in path:
            found = found.get(name) if isinstance(found, dict) else None
        return found if type(found) is kind else None

    def time(self, name: str) -> float | None:
        return seconds_of(self.fields.get(name))

    def children(self, *path: str) -> list[Seen]:
        return [seen(self.where, json.dumps(child).encode()) for child in self.get(list, *path) or []]


def seen(where: Where, body: bytes) -> Seen:
    fields = json.loads(without_lone_surrogates(body).decode(errors="replace"))
    return Seen(where, body, fields if isinstance(fields, dict) else {})


@dataclass(frozen=True)
class WholeRun:
    """A test run with all of its rows. It did not change while they were read."""

    run: Seen
    rows: list[Seen]


class Survey:
    def __init__(self, bland: Bland, scope: CaptureSettings) -> None:
        self.bland = bland
        self.scope = scope
        self.seen: dict[str, list[Seen]] = defaultdict(list)
        """By kind. Only kinds whose route has answered are here."""
        self.errors: dict[str, Exception] = {}
        """The first failure of each kind's route."""
        self.unused: set[str] = set()
        """Kinds that the organization's plan lacks, or that it has none of."""
        self.stopped_by: Exception | None = None
        self.whole_runs: list[WholeRun] = []
        self.agents_with_dispositions: list[str] = []

    def found(self, kind: str) -> list[Seen]:
        return self.seen.get(kind, [])

    async def ask[**P, T](
        self, kind: str, request: Callable[P, Awaitable[T]], *args: P.args, **options: P.kwargs
    ) -> T | None:
        """None if it failed. A route that failed is not tried again, since each try can take most of a minute."""
        if self.stopped_by or kind in self.errors:
            return None
        try:
            return await request(*args, **options)
        except (BlandDownError, KeyRejectedError) as error:
            self.errors[kind] = self.stopped_by = error
        except BlandError as error:
            if kind in _EXTRAS and isinstance(error, ForbiddenError) and _NOT_IN_THE_PLAN.search(str(error)):
                self.unused.add(kind)
            self.errors[kind] = error
        return None

    def keep(self, kind: str, where: Where, answer: Page | list[bytes] | bytes | None) -> list[Seen]:
        if answer is None:
            return []
        bodies = answer.items if isinstance(answer, Page) else [answer] if isinstance(answer, bytes) else answer
        objects = [seen(where, body) for body in bodies]
        self.seen[kind] += objects
        return objects

    async def list_again[**P](
        self, request: Callable[P, Awaitable[Page]], *args: P.args, **options: P.kwargs
    ) -> list[Seen]:
        """For a test's own request of a route that the survey has read."""
        return [seen(Where(), body) for body in (await request(*args, **options)).items]

    async def read_agents(self) -> None:
        self.keep("agent", Where(), await self.ask("agent", self.bland.agents))

    async def read_the_rest(self) -> None:
        agents = self.found("agent")
        for org_id in texts(agents, "org_id")[:1]:
            self.keep("member", Where(), await self.ask("member", self.bland.members, org_id))
        dispositions = await self._read_dispositions(agents)
        await self._read_definitions(dispositions)
        await self._read_a_judge()
        await self._read_test_runs(dispositions)
        await self._read_history()
        newest: Query = {"ascending": "false", "limit": MOST_CALL_IDS}
        calls = self.keep("call", Where(), await self.ask("call", self.bland.calls, None, 0, newest))
        if call_ids := [call_id for call_id in texts(calls, "call_id")[:MOST_CALL_IDS] if shapes.is_uuid(call_id)]:
            for agent_id in self.agents_with_dispositions:
                runs = await self.ask("production_run", self.bland.production_runs, agent_id, call_ids)
                self.keep("production_run", Where(agent_id), runs)
        self.keep("conversation", Where(), await self.ask("conversation", self.bland.conversations, 1))

    async def _read_dispositions(self, agents: list[Seen]) -> list[Seen]:
        wanted = [a for a in agents if is_named(self.scope.agents, a.get(str, "id"), a.get(str, "name"))]
        in_scope: list[Seen] = []
        for agent_id in texts(wanted, "id")[:_MOST_AGENTS_TRIED]:
            if len(self.agents_with_dispositions) == _MOST_AGENTS:
                break
            listed = await self.ask("disposition", self.bland.dispositions, Where(agent_id))
            found = [
                disposition
                for disposition in self.keep("disposition", Where(agent_id), listed)
                if disposition.get(str, "id")
                and is_named(self.scope.dispositions, *(disposition.get(str, name) for name in ("id", "key", "name")))
            ]
            if found:
                self.agents_with_dispositions.append(agent_id)
                in_scope += found
        return in_scope[:_MOST_DISPOSITIONS]

    async def _read_definitions(self, dispositions: list[Seen]) -> None:
        for disposition in [d for d in dispositions if d.get(str, "publishedVersionId")][:1]:
            where, version_id = _inside(disposition, "disposition_id"), str(disposition.fields["publishedVersionId"])
            versions = await self.ask("disposition_version", self.bland.versions, where, None)
            self.keep("disposition_version", where, versions)
            job = await self.ask("backfill", self.bland.active_backfill, where, version_id)
            if "backfill" not in self.errors and not self.stopped_by:
                self.keep("backfill", where, job or [])

    async def _read_a_judge(self) -> None:
        for version in self.found("disposition_version"):
            for value in version.children("definition", "values"):
                judge_id, version_id = (value.get(str, "source", name) for name in ("judgeId", "judgeVersionId"))
                if judge_id and version_id and (agent_id := version.where.agent_id):
                    judge = await self.ask("judge_version", self.bland.judge_version, agent_id, judge_id, version_id)
                    self.keep("judge_version", version.where, judge)
                    return
        if self.found("disposition_version"):
            self.unused.add("judge_version")

    async def _read_test_runs(self, dispositions: list[Seen]) -> None:
        for disposition in dispositions:
            where = _inside(disposition, "disposition_id")
            self.keep("test_run", where, await self.ask("test_run", self.bland.test_runs, where))
        runs = [run for run in self.found("test_run") if run.get(str, "id")]
        for run in sorted(runs, key=lambda run: -(correction_count(run) or 0))[:_MOST_TEST_RUNS]:
            where = _inside(run, "test_run_id")
            rows = await self._read_all_rows(where)
            again = await self.ask("test_run", self.bland.test_run, where)
            if rows is not None and again and correction_count(seen(where, again)) == correction_count(run):
                self.whole_runs.append(WholeRun(run, rows))

    async def _read_all_rows(self, where: Where) -> list[Seen] | None:
        rows: list[Seen] = []
        for _ in range(_MOST_PAGES_OF_ROWS):
            page = await self.ask("test_row", self.bland.rows, where, len(rows))
            rows += self.keep("test_row", where, page)
            if page is None or len(rows) >= page.extra:
                return None if page is None else rows
        return None

    async def _read_history(self) -> None:
        """That of the cell with the most revisions."""
        cells = [
            (annotation.get(int, "revision") or 0, row.where._replace(call_id=call_id, value_id=value_id))
            for row in self.found("test_row")
            for annotation in row.children("annotations")
            if (call_id := row.get(str, "callId")) and (value_id := annotation.get(str, "valueId"))
        ]
        if cells:
            _, cell = max(cells)
            self.keep("annotation", cell, await self.ask("annotation", self.bland.revisions, cell))


def correction_count(run: Seen) -> int | None:
    return run.get(int, "summary", "correctionCount")


def _inside(parent: Seen, level: str) -> Where:
    return parent.where._replace(**{level: parent.fields["id"]})


def texts(objects: Iterable[Seen], name: str) -> list[str]:
    """One field of each object in which it is text."""
    return [text for one in objects if (text := one.get(str, name))]
