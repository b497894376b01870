"""Asking agents for the production runs of the calls that the scheduler gives."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice

from archiver.bland.api import MOST_CALL_IDS
from archiver.bland.where import Where
from archiver.capture.agents import Agent
from archiver.capture.call_doubts import CallDoubts
from archiver.capture.call_runs import TOPIC, CallRuns
from archiver.capture.production_responses import Findings
from archiver.capture.queues import QueueName, Request
from archiver.capture.scheduler import RECHECKS, Scheduler
from archiver.capture.search import Search
from archiver.capture.tasks import for_each, together
from archiver.index.digests import id_digest

_CALLS_THAT_SHOW_WHO_IS_BUSY = 5000
_FEWEST_CALLS_WORTH_A_PROBE = 2 * MOST_CALL_IDS + 1


class Production:
    """It runs beside the listing of calls, and asks about new ones as they are stored."""

    def __init__(self, call_runs: CallRuns, scheduler: Scheduler) -> None:
        self.backlog = 0
        """The calls that are in doubt, or whose rechecks did not fit in the budget."""
        self._call_runs = call_runs
        self._scheduler = scheduler
        self._recorder, self._failures, self._calls = call_runs.recorder, call_runs.failures, call_runs.calls
        self._progress, self._options = call_runs.progress, call_runs.options
        self._doubts = CallDoubts(scheduler, self._calls, self._progress, self._options)
        self._search = Search(scheduler, self._calls, self._progress, self._options)
        self._listing_moved = asyncio.Event()
        self._is_listing = True

    def more_calls(self) -> None:
        self._listing_moved.set()

    def no_more_calls(self) -> None:
        self._is_listing = False
        self._listing_moved.set()

    async def read(self, agents: list[Agent], named_calls: Sequence[str]) -> list[Agent]:
        """Returns the agents that now have no rolling re-read waiting, and with which nothing went wrong."""
        for agent in agents:
            if agent.denied:
                await self._call_runs.probe_deleted(agent, partial(self._note_recheck, agent))
        present = [agent for agent in agents if not self._progress.agent(agent.id).gone]
        asked = [agent for agent in present if self._may_have_runs(agent)]
        for agent in asked:
            self._doubts.queue_due(agent)
            await self._retry_refused(agent, named_calls, present)
        await self._read_new(asked)
        for agent in asked:
            await self._read(self._scheduler.queue(agent, "backfilled").requests())
            self._scheduler.add_due_rechecks(agent)
        if not self._options.full:
            await for_each(asked, self._read_sample, self._options.workers)
            await self._recheck(asked)
        for agent in present:
            await self._read_named(agent, named_calls)
        self.backlog = self._scheduler.end_rechecks(asked) + self._doubts.end(asked)
        self._call_runs.report_refused()
        return [agent for agent in present if self._finish(agent)]

    def _may_have_runs(self, agent: Agent) -> bool:
        if self._options.settings.dispositions is not None:
            return bool(agent.dispositions)
        progress = self._progress.agent(agent.id)
        return bool(agent.dispositions or progress.thorough or progress.doubts) or self._calls.has_runs(agent.id)

    def _finish(self, agent: Agent) -> bool:
        self._failures.succeed(TOPIC, Where(agent.id))
        progress = self._progress.agent(agent.id)
        if progress.rolling or any(problem.where.agent_id in (agent.id, None) for problem in self._failures.problems):
            return False
        progress.thorough = False
        if self._options.full:
            self._recorder.gaps.close_mended("production_run", Where(agent.id))
        return True

    # New calls

    async def _read_new(self, agents: list[Agent]) -> None:
        """A call is asked of each agent until one claims it, so the order of the agents decides the cost.

        The one that has been busiest goes first. Each of the others is then *probed* with a few calls from all over
        what is left, and those that claim any go next. By then the rest have little or nothing to be asked about.
        """
        if not agents:
            return
        recent = self._calls.count_by_agent(_CALLS_THAT_SHOW_WHO_IS_BUSY)
        first, *others = sorted(
            agents,
            key=lambda agent: (
                self._failures.is_outstanding(TOPIC, Where(agent.id)),
                -recent.get(id_digest(agent.id), 0),
            ),
        )
        await self._read_while_listing(first)
        while self._is_listing:
            await self._wait_for_the_listing()
        one_at_a_time = asyncio.Lock()

        async def probe(agent: Agent) -> None:
            if await self._claims_any(agent):
                async with one_at_a_time:
                    await self._read(self._scheduler.queue(agent, "new").requests())

        if len(others) > 1:
            await for_each(others, probe, self._options.workers)
        await self._read(chain.from_iterable(self._scheduler.queue(agent, "new").requests() for agent in others))

    async def _read_while_listing(self, agent: Agent) -> None:
        queue = self._scheduler.queue(agent, "new")

        async def work() -> None:
            while self._call_runs.can_ask(agent):
                if group := queue.next_group(only_full=self._is_listing):
                    await self._read_request(Request(agent, [group]))
                elif self._is_listing:
                    await self._wait_for_the_listing()
                else:
                    return

        await together(*(work() for _ in range(self._options.workers)))

    async def _wait_for_the_listing(self) -> None:
        self._listing_moved.clear()
        await self._listing_moved.wait()

    async def _claims_any(self, agent: Agent) -> bool:
        queue = self._scheduler.queue(agent, "new")
        if not queue.waiting:
            return False
        (start, _), (_, end) = queue.waiting[0], queue.waiting[-1]
        unclaimed = replace(queue.wanted, condition="unclaimed")
        call_ids = self._calls.scattered(unclaimed, start, end, _FEWEST_CALLS_WORTH_A_PROBE)
        if len(call_ids) < _FEWEST_CALLS_WORTH_A_PROBE:
            return False
        found: list[Findings] = []
        await self._call_runs.ask(agent, call_ids[:MOST_CALL_IDS], found.append)
        return any(findings.shown for findings in found)

    # Calls that were asked about before

    async def _read_sample(self, agent: Agent) -> None:
        sample = self._search.sample(agent)
        if await self._call_runs.ask(agent, sample, partial(self._note_recheck, agent)):
            self._scheduler.asked[agent.id].update(sample)

    async def _recheck(self, agents: list[Agent]) -> None:
        """A search in progress gets half of the budget, and whatever the other rechecks leave."""
        budget = self._options.settings.recheck_requests
        budget -= await self._search_nearby(agents, budget // 2)
        budget -= await self._recheck_once(agents, RECHECKS, budget)
        await self._search_nearby(agents, budget)

    async def _search_nearby(self, agents: list[Agent], budget: int) -> int:
        spent = 0
        while more := await self._recheck_once(agents, ["nearby"], budget - spent):
            spent += more
        return spent

    async def _recheck_once(self, agents: list[Agent], names: Sequence[QueueName], budget: int) -> int:
        """Returns how many requests it spent. They are all chosen first, since the answers add to the queues."""
        requests = list(islice(self._scheduler.rechecks(agents, names, self._call_runs.can_ask), budget))
        await self._read(requests, is_recheck=True)
        return len(requests)

    async def _retry_refused(self, agent: Agent, named_calls: Sequence[str], agents: list[Agent]) -> None:
        answered = await self._call_runs.retry_refused(agent, named_calls, partial(self._note_first_answer, agent))
        # The other agents were spared these calls, and one of them may be the owner.
        for number in self._calls.numbers(answered).values():
            for other in agents:
                if other is not agent:
                    self._scheduler.queue(other, "new").add(number, number + 1)

    async def _read_named(self, agent: Agent, call_ids: Sequence[str]) -> None:
        async def read(at: int) -> None:
            named = call_ids[at : at + MOST_CALL_IDS]
            owners = {call_id: call.agent for call_id, call in self._recorder.versions.calls(named).items()}
            maybe_ours = [
                call_id
                for call_id in named
                if owners.get(call_id) in (None, id_digest(agent.id)) and not self._recorder.erased.includes(call_id)
            ]
            await self._call_runs.ask(agent, maybe_ours, partial(self._doubts.note, agent, is_recheck=True))

        await for_each(range(0, len(call_ids), MOST_CALL_IDS), read, self._options.workers)

    # Every request

    async def _read(self, requests: Iterable[Request], is_recheck: bool = False) -> None:
        await for_each(requests, partial(self._read_request, is_recheck=is_recheck), self._options.workers)

    async def _read_request(self, request: Request, is_recheck: bool = False) -> None:
        note = self._note_recheck if is_recheck else self._note_first_answer
        if await self._call_runs.ask(request.agent, request.call_ids, partial(note, request.agent)):
            for group in request.groups:
                group.mark_answered()

    def _note_first_answer(self, agent: Agent, findings: Findings) -> None:
        self._doubts.note(agent, findings, is_recheck=False)

    def _note_recheck(self, agent: Agent, findings: Findings) -> None:
        self._doubts.note(agent, findings, is_recheck=True)
        self._search.widen(agent, findings)
