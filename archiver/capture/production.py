"""Asking agents for their calls' production runs."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile

from archiver.bland.api import MOST_CALL_IDS, Where
from archiver.bland.errors import BlandError, KeyRejectedError, NotFoundError
from archiver.capture import spans
from archiver.capture.backfills import close_covered_gaps
from archiver.capture.discovery import Agent
from archiver.capture.index import id_digest
from archiver.capture.run import Run
from archiver.capture.run_answers import store_runs
from archiver.capture.sweeps import RECHECKS, Batch, Sweep, schedule_rechecks
from archiver.capture.tasks import for_each, together

_TOPIC = "production runs"
_MOST_FAILURES_IN_A_ROW = 3


class Production:
    def __init__(self, run: Run, agents: list[Agent]) -> None:
        self._run = run
        self._agents = agents
        self._failures_in_a_row: Counter[str] = Counter()
        self._calls_listed = asyncio.Event()
        self._listing = True

    def more_calls(self) -> None:
        self._calls_listed.set()

    def no_more_calls(self) -> None:
        self._listing = False
        self._calls_listed.set()

    async def read(self, named_calls: Sequence[str]) -> None:
        run = self._run
        for agent in self._agents:
            if agent.denied:
                await self._probe_deleted(agent)
        present = [agent for agent in self._agents if not run.progress.agent(agent.id).gone]
        asked = [agent for agent in present if self._may_have_runs(agent)]
        # One agent at a time, so that each is spared the calls that an earlier one claimed.
        for agent in sorted(asked, key=lambda agent: run.recorder.has_gap("failed_scope", Where(agent.id), _TOPIC)):
            await self._read_new(agent)
        for agent in asked:
            await self._work_off(Sweep(run, agent, "backfilled").batches())
        await self._recheck(asked)
        for agent in present:
            await self._read_named(agent, named_calls)
            run.succeed(_TOPIC, Where(agent.id))
            progress = run.progress.agent(agent.id)
            if not progress.rolling and not any(problem.where.agent_id in (agent.id, None) for problem in run.problems):
                progress.thorough = False
                if run.full:
                    run.recorder.all_identified("production_run", Where(agent.id))
                for disposition in agent.dispositions:
                    close_covered_gaps(run, disposition.where)

    def _may_have_runs(self, agent: Agent) -> bool:
        run = self._run
        if run.settings.dispositions is not None:
            return bool(agent.dispositions)
        return bool(agent.dispositions) or run.progress.agent(agent.id).thorough or run.index.has_runs(agent.id)

    def _is_asked(self, agent: Agent) -> bool:
        given_up = self._failures_in_a_row[agent.id] >= _MOST_FAILURES_IN_A_ROW
        return not given_up and not self._run.progress.agent(agent.id).gone

    async def _read_new(self, agent: Agent) -> None:
        sweep = Sweep(self._run, agent, "new")

        async def work() -> None:
            while self._is_asked(agent):
                if batch := next(sweep.batches(only_full=self._listing), None):
                    await self._read_batch(batch)
                elif self._listing:
                    self._calls_listed.clear()
                    await self._calls_listed.wait()
                else:
                    return

        await together(*(work() for _ in range(self._run.workers)))

    async def _work_off(self, batches: Iterable[Batch]) -> None:
        await for_each(batches, self._read_batch, self._run.workers)

    async def _recheck(self, agents: list[Agent]) -> None:
        run = self._run
        for agent in agents:
            schedule_rechecks(run, agent)
        if run.full:
            return
        for agent in agents:
            progress = run.progress.agent(agent.id)
            progress.unfinished = progress.unfinished or spans.EVERYTHING
        sweeps = [Sweep(run, agent, queue) for agent in agents for queue in RECHECKS]
        turn = run.writer.snapshot % max(1, len(sweeps))
        await self._work_off(islice(self._in_turns(sweeps[turn:] + sweeps[:turn]), run.settings.recheck_requests))
        for sweep in sweeps:
            run.backlog["calls"] += sweep.count_owed()
            if sweep.queue == "unfinished" and sweep.cursor == spans.END:
                sweep.owed = []  # The next round takes in any batch that failed.

    def _in_turns(self, sweeps: list[Sweep]) -> Iterator[Batch]:
        """One batch from each queue in turn, so that none starves the others of the budget."""
        asked: set[tuple[str, str]] = set()
        queues = [takewhile(lambda batch: self._is_asked(batch.sweep.agent), sweep.batches()) for sweep in sweeps]
        while queues:
            for queue in list(queues):
                if not (batch := next(queue, None)):
                    queues.remove(queue)
                    continue
                # Two answers about one call could arrive out of order.
                agent_id = batch.sweep.agent.id
                call_ids = [call_id for call_id in batch.call_ids if (agent_id, call_id) not in asked]
                asked.update((agent_id, call_id) for call_id in call_ids)
                if call_ids:
                    yield batch._replace(call_ids=call_ids)
                else:
                    batch.done()

    async def _read_named(self, agent: Agent, call_ids: Sequence[str]) -> None:
        run = self._run

        async def read(at: int) -> None:
            named = call_ids[at : at + MOST_CALL_IDS]
            owners = {call_id: call.agent for call_id, call in run.index.calls(named).items()}
            ours = [c for c in named if owners.get(c) in (None, id_digest(agent.id)) and not run.recorder.is_erased(c)]
            if ours:
                await self._ask(agent, ours)

        await for_each(range(0, len(call_ids), MOST_CALL_IDS), read, run.workers)

    async def _read_batch(self, batch: Batch) -> None:
        if await self._ask(batch.sweep.agent, batch.call_ids):
            batch.done()

    async def _probe_deleted(self, agent: Agent) -> None:
        """Results on past calls may outlive their agent, so ask before marking them missing."""
        own = self._run.index.query("SELECT id FROM calls WHERE agent = ? LIMIT 1", id_digest(agent.id))
        await self._ask(agent, [own[0][0] if own else "00000000-0000-4000-8000-000000000000"])

    async def _ask(self, agent: Agent, call_ids: list[str]) -> bool:
        if not self._is_asked(agent):
            return False
        try:
            bodies = await self._run.bland.production_runs(agent.id, call_ids)
        except KeyRejectedError:
            raise
        except BlandError as error:
            if agent.denied and isinstance(error, NotFoundError) and error.denies("agent"):
                self._mark_agent_gone(agent)
            else:
                self._failures_in_a_row[agent.id] += 1
                self._run.fail(_TOPIC, Where(agent.id), error.code, error)
            return False
        self._failures_in_a_row[agent.id] = 0
        store_runs(self._run, agent, call_ids, bodies)
        return True

    def _mark_agent_gone(self, agent: Agent) -> None:
        run, after = self._run, 0
        select = "SELECT seq, id FROM calls WHERE seq > ? AND agent = ? ORDER BY seq LIMIT 1000"
        while calls := run.index.query(select, after, id_digest(agent.id)):
            _, runs = run.index.runs([call_id for _, call_id in calls])
            run.recorder.mark_missing(runs.values())
            after = calls[-1][0]
        run.progress.agent(agent.id).gone = True
        run.recorder.close_gaps_under("failed_scope", Where(agent.id))
