"""Asking call-runs about a batch of calls, so that one call which Bland cannot serve costs only itself.

Bland refuses a whole batch for one such call, and an answer can be too large. But a failure may as well be an outage,
which splitting would only add to. So a batch that fails is followed by one *control* request about a call that has been
answered before. Only if that works is the batch split in halves until the *refused* calls stand alone. Each of those
becomes a gap, is left out of every other request, and is tried again alone, less and less often.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from random import Random

from archiver.bland.api import MOST_CALL_IDS, Bland
from archiver.bland.errors import BlandError, KeyRejectedError, NotFoundError, RateLimitedError
from archiver.bland.where import Where
from archiver.capture.agents import Agent
from archiver.capture.failures import Failures, Problem
from archiver.capture.options import Options
from archiver.capture.production_responses import Findings, store_response
from archiver.capture.progress import Progress, Retry
from archiver.capture.recorder import Recorder
from archiver.capture.tasks import for_each
from archiver.index.calls import Calls
from archiver.text import plural

TOPIC = "production runs"
_GAP = "refused_call"
_GAP_TOPIC = "call-runs"
_NO_SUCH_CALL = "00000000-0000-4000-8000-000000000000"
_MOST_FAILURES_IN_A_ROW = 3
_MOST_FAILURES_IN_SPLITTING = 300
"""In one capture. What is left over waits for the next, which is spared the calls that were found."""
_MOST_FAILURES_WITHOUT_PROOF = 40
"""For an agent that has never answered about a real call. Ten refused calls in a row take about 25."""
_CALLS_MARKED_AT_ONCE = 1000

OnFindings = Callable[[Findings], None]


@dataclass
class CallRuns:
    bland: Bland
    recorder: Recorder
    failures: Failures
    calls: Calls
    progress: Progress
    options: Options
    _failures_in_a_row: Counter[str] = field(default_factory=Counter)
    _failures_in_splitting: Counter[str] = field(default_factory=Counter)
    _proven: set[str] = field(default_factory=set)
    """The agents that have answered about a real call in this capture."""
    _turn_to_split: dict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))
    _newly_refused: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self._refused = {where.call_id or "": where for where, _ in self.recorder.gaps.open_of(_GAP)}

    def can_ask(self, agent: Agent) -> bool:
        is_given_up = self._failures_in_a_row[agent.id] >= _MOST_FAILURES_IN_A_ROW
        return not is_given_up and not self.progress.agent(agent.id).gone

    async def ask(self, agent: Agent, call_ids: Sequence[str], on_findings: OnFindings) -> bool:
        """True if each call is now answered for and stored, or is a gap."""
        if not self.can_ask(agent):
            return False
        batch = [call_id for call_id in call_ids if call_id not in self._refused]
        error = await self._try(agent, batch, on_findings) if batch else None
        if error is None:
            return True
        if agent.denied and isinstance(error, NotFoundError) and error.denies("agent"):
            self._mark_agent_gone(agent)
            return False
        is_batch_at_fault = not isinstance(error, RateLimitedError) and await self._control_works(agent, batch)
        if is_batch_at_fault:
            # Until the agent is proven, this may still be an outage, so only one of its batches is split at a time.
            async with nullcontext() if agent.id in self._proven else self._turn_to_split[agent.id]:
                if await self._find_refused(agent, batch, error, on_findings):
                    return True
        if not (is_batch_at_fault and agent.id in self._proven):
            self._failures_in_a_row[agent.id] += 1
        self.failures.fail(TOPIC, Where(agent.id), error.code, error)
        return False

    async def probe_deleted(self, agent: Agent, on_findings: OnFindings) -> None:
        """Results on past calls may outlive their agent, so ask before marking them missing."""
        await self.ask(agent, self._answered_before(agent, but_not=[])[:1] or [_NO_SUCH_CALL], on_findings)

    async def retry_refused(self, agent: Agent, named: Sequence[str], on_findings: OnFindings) -> list[str]:
        """Returns the calls that Bland answers for again."""
        progress, turn, now = self.progress.agent(agent.id), self.progress.captures, self.options.now
        refused = [call_id for call_id, where in self._refused.items() if where.agent_id == agent.id]
        retry = progress.refused = (progress.refused or Retry()) if refused else None
        if not retry or not self.can_ask(agent):
            return []
        is_due = self.options.full or retry.is_due(turn, now)
        most = len(refused) if self.options.full else self.options.settings.recheck_requests // 4 + 1
        chosen = Random(turn).sample(refused, min(most, len(refused))) if is_due else []
        answered = []

        async def retry_one(call_id: str) -> None:
            if not await self._try(agent, [call_id], on_findings, attempts=1):
                self.recorder.gaps.set(_GAP, self._refused.pop(call_id), None, _GAP_TOPIC)
                answered.append(call_id)

        await for_each(dict.fromkeys([*chosen, *set(refused).intersection(named)]), retry_one, self.options.workers)
        if answered:
            retry.tries = 0
        if is_due:
            retry.put_off(turn, now)
        return answered

    def report_refused(self) -> None:
        """The snapshot that finds them is partial. Later ones are not, or one bad call would fail the job for ever."""
        for agent_id, count in self._newly_refused.items():
            message = f"Bland refuses to answer for {plural(count, 'call')}. They are gaps, and are tried again later."
            self.failures.problems.append(Problem(_GAP, message, Where(agent_id)))
            retry = self.progress.agent(agent_id).refused = Retry()
            retry.put_off(self.progress.captures, self.options.now)

    async def _try(
        self, agent: Agent, call_ids: list[str], on_findings: OnFindings | None, attempts: int | None = None
    ) -> BlandError | None:
        """Without `on_findings`, the response is not stored."""
        try:
            bodies = await self.bland.production_runs(agent.id, call_ids, attempts)
        except KeyRejectedError:
            raise
        except BlandError as error:
            return error
        if call_ids != [_NO_SUCH_CALL]:
            self._proven.add(agent.id)
            self._failures_in_a_row[agent.id] = 0
        if on_findings:
            on_findings(store_response(self.recorder, agent, self.options.settings.dispositions, call_ids, bodies))
        return None

    def _answered_before(self, agent: Agent, but_not: list[str]) -> list[str]:
        known = self.calls.with_runs(agent.id, 2 * MOST_CALL_IDS)
        return [call_id for call_id in known if call_id not in but_not and call_id not in self._refused]

    async def _control_works(self, agent: Agent, batch: list[str]) -> bool:
        """The control differs from one capture to the next, since it may itself have come to be refused."""
        candidates = self._answered_before(agent, but_not=batch) or [_NO_SUCH_CALL]
        control = Random(self.progress.captures).choice(candidates)
        return await self._try(agent, [control], None, attempts=2) is None

    async def _find_refused(self, agent: Agent, batch: list[str], error: BlandError, on_findings: OnFindings) -> bool:
        """True if it got to the end of the batch."""
        failed, suspects = [(batch, error)], []
        while failed and self._may_split(agent):
            call_ids, error = failed.pop()
            if len(call_ids) == 1:
                suspects.append((call_ids[0], error))
                continue
            for half in (call_ids[len(call_ids) // 2 :], call_ids[: len(call_ids) // 2]):
                # A passing fault costs a larger part only one more split, so only a lone call gets a second try.
                if refusal := await self._try(agent, half, on_findings, attempts=1 if len(half) > 1 else 2):
                    self._failures_in_splitting[agent.id] += 1
                    failed.append((half, refusal))
        if agent.id not in self._proven:
            return False
        for call_id, refusal in suspects:
            self._newly_refused[agent.id] += call_id not in self._refused
            where = self._refused.setdefault(call_id, Where(agent.id, call_id=call_id))
            self.recorder.gaps.set(_GAP, where, f"Bland refuses any request about this call. {refusal}", _GAP_TOPIC)
        return not failed

    def _may_split(self, agent: Agent) -> bool:
        if agent.id not in self._proven and self._failures_in_splitting[agent.id] >= _MOST_FAILURES_WITHOUT_PROOF:
            return False
        return self._failures_in_splitting.total() < _MOST_FAILURES_IN_SPLITTING

    def _mark_agent_gone(self, agent: Agent) -> None:
        after = 0
        while calls := self.calls.of_agent(agent.id, after, _CALLS_MARKED_AT_ONCE):
            _, runs = self.recorder.versions.calls_and_runs([call_id for call_id, _ in calls])
            self.recorder.mark_missing(runs.values())
            _, after = calls[-1]
        self.progress.agent(agent.id).gone = True
        self.failures.forget(Where(agent.id))
        self.recorder.doubts.forget(Where(agent.id))
