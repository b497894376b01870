"""One capture: its parts, and the order in which they work."""

from collections.abc import Sequence

import msgspec

from archiver.bland import shapes
from archiver.bland.api import MOST_CALL_IDS, Bland
from archiver.bland.where import Where
from archiver.capture import conversations
from archiver.capture.agents import Agent, Disposition
from archiver.capture.backfills import Backfills
from archiver.capture.call_list import CallList
from archiver.capture.call_runs import CallRuns
from archiver.capture.channels import note_unreadable_channels
from archiver.capture.conversations import Conversations
from archiver.capture.discovery import Discovery
from archiver.capture.disposition_versions import read_versions
from archiver.capture.failures import Failures
from archiver.capture.judges import Judges
from archiver.capture.options import Options
from archiver.capture.production import Production
from archiver.capture.progress import load_progress
from archiver.capture.record_keys import key_of, last_id_in
from archiver.capture.recorder import Recorder
from archiver.capture.scheduler import Scheduler
from archiver.capture.tasks import for_each, together
from archiver.capture.test_runs import TestRuns
from archiver.errors import HOW_TO_REPAIR
from archiver.index.digests import id_digest
from archiver.repository.repository import Repository

_MAYBE_ERASED = "calls from before an erasure"


class Plan:
    def __init__(self, bland: Bland, repository: Repository, options: Options) -> None:
        self.progress = progress = load_progress(repository.log)
        progress.captures += 1
        self.recorder = recorder = Recorder(repository, progress, options)
        self.failures = failures = Failures(recorder.gaps)
        self.agents: list[Agent] | None = None
        """None until Bland has shown them."""
        self._bland = bland
        self._options = options
        self._unread = repository.followers.unread()

        calls = repository.index.calls
        self._scheduler = scheduler = Scheduler(calls, progress, options, repository.next_seq)
        self._discovery = Discovery(bland, recorder, failures, progress, options)
        self._judges = Judges(bland, recorder, failures)
        self._test_runs = TestRuns(bland, recorder, failures, progress, options, self._judges)
        self._backfills = Backfills(bland, recorder, scheduler, progress, options)
        self._production = Production(CallRuns(bland, recorder, failures, calls, progress, options), scheduler)
        on_new = self._production.more_calls
        self._call_list = CallList(bland, recorder, calls, progress.calls, options, on_new, self._queue_ended)
        self._conversations = Conversations(bland, recorder, progress.conversations, options, on_new, self._queue_ended)

    async def run(self, named_calls: Sequence[str]) -> None:
        agents = await self._discovery.find_agents()
        self._note_the_scope(agents)
        self.agents = agents
        await together(self._list_calls_and_conversations(), self._read_agents(agents, named_calls))
        note_unreadable_channels(self.recorder.gaps, agents, self._conversations.refusal)
        self._note_what_is_complete(agents)

    @property
    def backlog(self) -> dict[str, int]:
        return {"calls": self._production.backlog, "test_runs": self._test_runs.backlog}

    def count_without_run(self, call_ids: Sequence[str]) -> int:
        with_run = 0
        for at in range(0, len(call_ids), MOST_CALL_IDS):
            _, runs = self.recorder.versions.calls_and_runs(call_ids[at : at + MOST_CALL_IDS])
            with_run += len({call_id for call_id, _ in runs})
        return len(call_ids) - with_run

    async def _list_calls_and_conversations(self) -> None:
        await together(self._list_calls(), self._list_conversations())
        self._scheduler.follows_scheduled_calls = self._call_list.cannot_filter
        self._production.no_more_calls()

    async def _list_calls(self) -> None:
        with self.failures.attempt("the list of calls", Where()):
            await self._call_list.read()

    async def _list_conversations(self) -> None:
        with self.failures.attempt(conversations.TOPIC, Where(), optional=True):
            await self._conversations.read()

    def _queue_ended(self, since: float) -> None:
        self._scheduler.add_ended(self.agents or [], since)

    async def _read_agents(self, agents: list[Agent], named_calls: Sequence[str]) -> None:
        readable = [(agent, disposition) for agent in agents if not agent.error for disposition in agent.dispositions]
        await for_each(readable, lambda pair: self._read_disposition(*pair), self._options.workers)
        # After the backfills: a production run read from here on is newer than any job that has ended.
        await together(self._read_test_runs_and_judges(), self._read_production(agents, named_calls))

    async def _read_disposition(self, agent: Agent, disposition: Disposition) -> None:
        await together(self._test_runs.fetch_list(disposition), self._read_versions_and_backfills(agent, disposition))

    async def _read_versions_and_backfills(self, agent: Agent, disposition: Disposition) -> None:
        where = disposition.where
        if disposition.listed:
            with self.failures.attempt("versions", where):
                progress = self.progress.disposition(where)
                await read_versions(self._bland, self.recorder, disposition, progress, self._options.full)
        for key, version in self.recorder.versions.under("disposition_version", key_of(*where)).items():
            if not version.missing:
                self._judges.want(where, version.body or b"")
            if last_id_in(key) == disposition.published_version_id:
                disposition.channels = shapes.definition_in(version.body or b"").channels
        with self.failures.attempt("backfills", where, optional=True):
            await self._backfills.poll(agent, disposition)

    async def _read_test_runs_and_judges(self) -> None:
        await self._test_runs.read()
        await self._judges.read(self._options.workers)

    async def _read_production(self, agents: list[Agent], named_calls: Sequence[str]) -> None:
        for agent in await self._production.read(agents, named_calls):
            for disposition in agent.dispositions:
                self._backfills.close_covered_gaps(disposition.where)

    def _note_the_scope(self, agents: list[Agent]) -> None:
        """What a narrower scope passed over has to be asked about again, and so has what a damaged file took away."""
        progress, settings = self.progress, self._options.settings
        scope = id_digest(msgspec.json.encode([settings.dispositions, settings.calls_since, *self._unread]).decode())
        if scope != progress.scope:
            progress.start_again(progress.agents.values())
        elif self._options.full:
            progress.start_again([progress.agent(agent.id) for agent in agents])
        progress.scope, progress.limits = scope, {}
        if settings.dispositions is not None:
            in_scope = [disposition.where for agent in agents for disposition in agent.dispositions]
            progress.limits["dispositions"] = [id_digest(where.disposition_id or "") for where in in_scope]
        if settings.calls_since:
            progress.limits["calls_since"] = int(self._options.calls_since)
        watched = {id_digest(agent.id) for agent in agents if not agent.denied}
        for digest, agent_progress in progress.agents.items():
            agent_progress.watched = digest in watched

        if self.recorder.erased.unknown_up_to is None:
            self.failures.succeed(_MAYBE_ERASED, Where())
        else:
            reason = f"The record of which call was erased is damaged, so all that may be it wait. {HOW_TO_REPAIR}"
            self.failures.fail(_MAYBE_ERASED, Where(), "erasure_unreadable", reason)

    def _note_what_is_complete(self, agents: list[Agent]) -> None:
        problems = self.failures.problems
        # A name in the config that matches nothing takes nothing from the agents that were found.
        troubled = {problem.where.agent_id for problem in problems if problem.code != "unknown_name"}
        for agent in agents:
            if not troubled & {agent.id, None}:
                self.progress.agent(agent.id).complete_at = self._options.now
        if not problems:
            self.progress.complete_at = self._options.now
            if self._options.full:
                self.recorder.drift.close_unseen()
