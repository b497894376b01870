"""Calls about which Bland's answer was a surprise, and which are asked about again before it is believed.

Call-runs has no count to check an answer by, and leaves out a call that has no run, so a short answer looks like a
true one. A doubted call therefore passes through *stages*, each of which comes due less often than the one before.
A call whose run has gone starts at the first stage, and one that has merely shown no run at the last.

It leaves the last stage only after a *sound* capture: one in which Bland showed runs, and dropped none. So for as long
as Bland keeps answering with nothing, the calls stay in the backlog, and are asked about every third capture.
Whether a call in a stage's ranges is still in doubt is a matter for the index, so one that gets its run just drops out.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from archiver import ranges
from archiver.capture.agents import Agent
from archiver.capture.options import DAY, Options
from archiver.capture.production_responses import Findings
from archiver.capture.progress import AgentProgress, Progress
from archiver.capture.queues import MOST_RANGES
from archiver.capture.scheduler import LONGEST_WAIT_FOR_A_RUN, Scheduler
from archiver.index.calls import Calls
from archiver.ranges import Ranges

# A stage's number is how many captures apart it comes due.
_FIRST, _LAST = 1, 3
_AWAITING_VERDICT = 0
_LONGEST_DOUBT = 2 * DAY
"""Where no capture is ever sound: all of an agent's calls may really be gone."""


class CallDoubts:
    def __init__(self, scheduler: Scheduler, calls: Calls, progress: Progress, options: Options) -> None:
        self._scheduler = scheduler
        self._calls = calls
        self._progress = progress
        self._now = options.now
        self._shown: Counter[str] = Counter()
        self._dropped: Counter[str] = Counter()

    def queue_due(self, agent: Agent) -> None:
        """Call before the agent is asked anything, so that what this capture doubts waits for a later one."""
        progress = self._progress.agent(agent.id)
        if progress.doubted:
            return
        _add(progress, _LAST, progress.doubts.pop(_AWAITING_VERDICT, []))
        queue = self._scheduler.queue(agent, "doubted")
        for stage in range(_LAST, _FIRST - 1, -1):
            if self._progress.captures % stage == 0:
                due = progress.doubts.pop(stage, [])
                _add(progress, _AWAITING_VERDICT if stage == _LAST else stage + 1, due)
                for start, end in due:
                    queue.add(start, end)

    def note(self, agent: Agent, findings: Findings, is_recheck: bool) -> None:
        """A recheck that shows no run is no surprise: it is what the last answer said."""
        progress = self._progress.agent(agent.id)
        self._shown[agent.id] += findings.shown
        self._dropped[agent.id] += len(findings.dropped)
        if findings.dropped:
            _add(progress, _FIRST, ranges.of(self._calls.numbers(findings.dropped).values()))
        if findings.without_run and not is_recheck:
            numbers = self._calls.numbers(findings.without_run).values()
            _add(progress, _LAST, [(min(numbers), max(numbers) + 1)] if numbers else [])

    def end(self, agents: Sequence[Agent]) -> int:
        """Let go of what is settled. Returns how many calls are still in doubt."""
        return sum(map(self._end, agents))

    def _end(self, agent: Agent) -> int:
        progress, is_sound = self._progress.agent(agent.id), self._was_sound(agent)
        is_overdue = abs(self._now - (progress.doubting_since or self._now)) > _LONGEST_DOUBT
        if _AWAITING_VERDICT in progress.doubts and not progress.doubted and (is_sound or is_overdue):
            del progress.doubts[_AWAITING_VERDICT]
            progress.doubting_since = None

        wanted = replace(self._scheduler.queue(agent, "doubted").wanted, stored_before=None)
        left = list(progress.doubted)
        for stage, numbers in list(progress.doubts.items()):
            progress.doubts[stage] = [
                (start, end) for start, end in numbers if self._calls.first(wanted, start, end, 1)
            ]
            left = ranges.union(left + progress.doubts[stage])
            if not progress.doubts[stage]:
                del progress.doubts[stage]
        progress.doubting_since = (progress.doubting_since or self._now) if left else None
        if is_sound:
            wanted = replace(wanted, awaited_since=self._now - LONGEST_WAIT_FOR_A_RUN)
        return sum(self._calls.count(wanted, start, end) for start, end in left)

    def _was_sound(self, agent: Agent) -> bool:
        if self._calls.has_runs(agent.id):
            return self._shown[agent.id] > 0 and not self._dropped[agent.id]
        return self._shown.total() > 0 and not self._dropped.total()


def _add(progress: AgentProgress, stage: int, numbers: Ranges) -> None:
    if numbers:
        progress.doubts[stage] = ranges.at_most(ranges.union(progress.doubts.get(stage, []) + numbers), MOST_RANGES)
