"""Asking agents for the production runs of the calls that the scheduler gives."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from archiver.bland.api import MOST_CALL_IDS, Bland
from archiver.bland.errors import BlandError, KeyRejectedError, NotFoundError
from archiver.bland.where import Where
from archiver.capture.agents import Agent
from archiver.capture.failures import Failures
from archiver.capture.options import Options
from archiver.capture.production_responses import store_response
from archiver.capture.progress import Progress
from archiver.capture.recorder import Recorder
from archiver.capture.scheduler import CallGroup, Scheduler
from archiver.capture.tasks import for_each, together
from archiver.index.calls import Calls
from archiver.index.digests import id_digest

_TOPIC = "production runs"
_MOST_FAILURES_IN_A_ROW = 3
_NO_SUCH_CALL = "00000000-0000-4000-8000-000000000000"
_CALLS_MARKED_AT_ONCE = 1000


@dataclass
class Production:
    """It runs beside the listing of calls, and asks about new ones as they are stored."""

    bland: Bland
    recorder: Recorder
    failures: Failures
    scheduler: Scheduler
    calls: Calls
    progress: Progress
    options: Options
    backlog: int = 0
    """The calls whose rechecks did not fit in the budget."""
    _failures_in_a_row: Counter[str] = field(default_factory=Counter)
    _listing_moved: asyncio.Event = field(default_factory=asyncio.Event)
    _is_listing: bool = True

    def more_calls(self) -> None:
        self._listing_moved.set()

    def no_more_calls(self) -> None:
        self._is_listing = False
        self._listing_moved.set()

    async def read(self, agents: list[Agent], named_calls: Sequence[str]) -> list[Agent]:
        """Returns the agents that now have no rolling re-read waiting, and with which nothing went wrong."""
        for agent in agents:
            if agent.denied:
                await self._probe_deleted(agent)
        present = [agent for agent in agents if not self.progress.agent(agent.id).gone]
        asked = [agent for agent in present if self._may_have_runs(agent)]
        # One agent at a time, so that each is spared the calls that an earlier one claimed. Failing ones go last.
        for agent in sorted(asked, key=lambda agent: self.failures.is_outstanding(_TOPIC, Where(agent.id))):
            await self._read_new(agent)
        for agent in asked:
            await self._read_groups(self.scheduler.queue(agent, "backfilled").groups())
            self.scheduler.add_due_rechecks(agent)
        if not self.options.full:
            await self._read_groups(self.scheduler.rechecks(asked, self._can_ask))
            self.backlog = self.scheduler.end_rechecks()

        up_to_date = []
        for agent in present:
            await self._read_named(agent, named_calls)
            self.failures.succeed(_TOPIC, Where(agent.id))
            progress = self.progress.agent(agent.id)
            if not progress.rolling and all(p.where.agent_id not in (agent.id, None) for p in self.failures.problems):
                up_to_date.append(agent)
                progress.thorough = False
                if self.options.full:
                    self.recorder.gaps.close_mended("production_run", Where(agent.id))
        return up_to_date

    def _may_have_runs(self, agent: Agent) -> bool:
        if self.options.settings.dispositions is not None:
            return bool(agent.dispositions)
        return bool(agent.dispositions) or self.progress.agent(agent.id).thorough or self.calls.has_runs(agent.id)

    def _can_ask(self, agent: Agent) -> bool:
        is_given_up = self._failures_in_a_row[agent.id] >= _MOST_FAILURES_IN_A_ROW
        return not is_given_up and not self.progress.agent(agent.id).gone

    async def _read_new(self, agent: Agent) -> None:
        queue = self.scheduler.queue(agent, "new")

        async def work() -> None:
            while self._can_ask(agent):
                if group := queue.next_group(only_full=self._is_listing):
                    await self._read_group(group)
                elif self._is_listing:
                    self._listing_moved.clear()
                    await self._listing_moved.wait()
                else:
                    return

        await together(*(work() for _ in range(self.options.workers)))

    async def _read_groups(self, groups: Iterable[CallGroup]) -> None:
        await for_each(groups, self._read_group, self.options.workers)

    async def _read_group(self, group: CallGroup) -> None:
        if await self._ask(group.queue.agent, group.call_ids):
            group.mark_answered()

    async def _read_named(self, agent: Agent, call_ids: Sequence[str]) -> None:
        async def read(at: int) -> None:
            named = call_ids[at : at + MOST_CALL_IDS]
            owners = {call_id: call.agent for call_id, call in self.recorder.versions.calls(named).items()}
            maybe_ours = [
                call_id
                for call_id in named
                if owners.get(call_id) in (None, id_digest(agent.id)) and not self.recorder.erased.includes(call_id)
            ]
            if maybe_ours:
                await self._ask(agent, maybe_ours)

        await for_each(range(0, len(call_ids), MOST_CALL_IDS), read, self.options.workers)

    async def _probe_deleted(self, agent: Agent) -> None:
        """Results on past calls may outlive their agent, so ask before marking them missing."""
        own = [call_id for call_id, _ in self.calls.of_agent(agent.id, after=0, limit=1)]
        await self._ask(agent, own or [_NO_SUCH_CALL])

    async def _ask(self, agent: Agent, call_ids: list[str]) -> bool:
        """True if Bland responded, and the response is stored."""
        if not self._can_ask(agent):
            return False
        try:
            bodies = await self.bland.production_runs(agent.id, call_ids)
        except KeyRejectedError:
            raise
        except BlandError as error:
            if agent.denied and isinstance(error, NotFoundError) and error.denies("agent"):
                self._mark_agent_gone(agent)
            else:
                self._failures_in_a_row[agent.id] += 1
                self.failures.fail(_TOPIC, Where(agent.id), error.code, error)
            return False
        self._failures_in_a_row[agent.id] = 0
        store_response(self.recorder, agent, self.options.settings.dispositions, call_ids, bodies)
        return True

    def _mark_agent_gone(self, agent: Agent) -> None:
        after = 0
        while calls := self.calls.of_agent(agent.id, after, _CALLS_MARKED_AT_ONCE):
            _, runs = self.recorder.versions.calls_and_runs([call_id for call_id, _ in calls])
            self.recorder.mark_missing(runs.values())
            _, after = calls[-1]
        self.progress.agent(agent.id).gone = True
        self.failures.forget(Where(agent.id))
