"""Looking for change that Bland gives no notice of, such as a backfill that began and ended between two snapshots.

Each capture asks each agent about one request's worth of calls, evenly spaced among those of the last 400 days, at an
offset that differs every time. A backfill that covers 2% of them in a row cannot fall between two for long. Wherever a
settled result turns out to have changed, the calls on both sides join the `nearby` queue, and so on outwards until a
stretch comes back unchanged.
"""

from dataclasses import dataclass, replace
from functools import cached_property

from archiver.bland.api import MOST_CALL_IDS
from archiver.capture.agents import Agent
from archiver.capture.options import REREAD_REACH, Options
from archiver.capture.production_responses import Findings
from archiver.capture.progress import Progress
from archiver.capture.scheduler import LONGEST_WAIT_FOR_A_RUN, Scheduler
from archiver.index.calls import CallFilter, Calls, position
from archiver.ranges import NO_END

_CANDIDATES = 20 * MOST_CALL_IDS
"""The sample is drawn from this many, so that it costs the same however many calls there are."""
_GOLDEN_RATIO = 0.618034
"""Its multiples leave the smallest holes between one offset and the next."""
_OWN_NEIGHBOURS = 20
"""Among other agents' unclaimed calls, a hundred neighbours may hold none of this agent's."""


@dataclass
class Search:
    scheduler: Scheduler
    calls: Calls
    progress: Progress
    options: Options

    def sample(self, agent: Agent) -> list[str]:
        """Up to half are unclaimed calls, since a backfill also scores calls that never had a run."""
        own = self._candidates(agent.id)
        can_backfill = any(disposition.published_version_id for disposition in agent.dispositions)
        unclaimed = self._unclaimed if can_backfill else []
        of_unclaimed = min(len(unclaimed), max(MOST_CALL_IDS // 2, MOST_CALL_IDS - len(own)))
        return self._evenly(own, MOST_CALL_IDS - of_unclaimed) + self._evenly(unclaimed, of_unclaimed)

    @cached_property
    def _unclaimed(self) -> list[str]:
        return self._candidates(None)

    def _candidates(self, agent_id: str | None) -> list[str]:
        since = max(self.options.calls_since, self.options.now - REREAD_REACH)
        return self.calls.spread_over_time(agent_id, since, self.scheduler.first_seq, _CANDIDATES)

    def _evenly(self, call_ids: list[str], count: int) -> list[str]:
        if len(call_ids) <= count:
            return call_ids
        offset = self.progress.captures * _GOLDEN_RATIO % 1
        return [call_ids[int((step + offset) * len(call_ids) / count)] for step in range(count)]

    def widen(self, agent: Agent, findings: Findings) -> None:
        """Queue the neighbours of each change that nothing explains."""
        queue, places = self.scheduler.queue(agent, "nearby"), self._unexplained(agent, findings)
        while places:
            reach = self._reach_after(queue.wanted, places[0])
            last = max(place for place in places if place < reach)
            queue.add(self._reach_before(queue.wanted, places[0]), self._reach_after(queue.wanted, last))
            places = [place for place in places if place > last]

    def _unexplained(self, agent: Agent, findings: Findings) -> list[int]:
        if not findings.replaced and not findings.added:
            return []
        places = self.calls.positions(findings.replaced + findings.added)
        settled = position(self.options.now - LONGEST_WAIT_FOR_A_RUN)
        changed = [places[call_id] for call_id in findings.replaced]
        changed += [places[call_id] for call_id in findings.added if places[call_id] < settled]
        windows = [(position(start), position(end)) for start, end in agent.backfilling]
        return sorted(place for place in changed if not any(start <= place < end for start, end in windows))

    def _reach_before(self, wanted: CallFilter, place: int) -> int:
        neighbours = self.calls.last_places(wanted, 0, place, MOST_CALL_IDS)
        neighbours += self.calls.last_places(replace(wanted, condition="claimed"), 0, place, _OWN_NEIGHBOURS)
        return min(neighbours, default=place)

    def _reach_after(self, wanted: CallFilter, place: int) -> int:
        neighbours = self.calls.first(wanted, place + 1, NO_END, MOST_CALL_IDS)
        neighbours += self.calls.first(replace(wanted, condition="claimed"), place + 1, NO_END, _OWN_NEIGHBOURS)
        return max((found for _, found in neighbours), default=place) + 1
