"""Which calls to ask an agent about next.

Bland gives a call's production runs only when it is asked about that call by id, and gives no notice when
they change. So each agent has five queues of calls to ask about:

| Queue | Calls join it | Order |
|---|---|---|
| `new` | As they are first stored | number |
| `backfilled` | When a backfill's window covers them | position |
| `young` | As they pass each of `_RECHECK_AGES`; only those that still lack a run count | position |
| `unfinished` | Each time that the queue runs empty; only those with an unfinished run count | number |
| `rolling` | Once in each `reread_days`, at their own phase | phase |

A queue is stored as a few ranges of places in its order, which `archiver.index.calls` defines. A range is
added when its calls come due, and removed once Bland has responded for them. The ranges are part of the
snapshot's log entry, so they commit with the records that answered them: a failed request or a kill leaves its
calls in the queue, and no call is ever skipped. No schedule is kept for each call, so an entry stays small.

The first two queues are always worked off. The other three are rechecks, which share a budget.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

from archiver import ranges
from archiver.bland.api import MOST_CALL_IDS
from archiver.capture.agents import Agent
from archiver.capture.options import REREAD_REACH, Options
from archiver.capture.progress import AgentProgress, Progress
from archiver.index.calls import PHASE_SHIFT, PHASES, CallFilter, Calls, position
from archiver.ranges import EVERYTHING, NO_END, Ranges

QueueName = Literal["new", "backfilled", "young", "unfinished", "rolling"]
_RECHECKS: tuple[QueueName, ...] = ("young", "unfinished", "rolling")

_MINUTE, _HOUR = 60, 3600
_RECHECK_AGES = (
    *(minutes * _MINUTE for minutes in (5, 10, 20, 40, 80, 160)),
    *(hours * _HOUR for hours in (5, 10, 18, 26, 36)),
    48 * _HOUR + 10 * _MINUTE,
)
_NEWEST_ALWAYS_RECHECKED = 2 * MOST_CALL_IDS
_NEWEST_SEARCHED = 5000
"""So that the search for those does not grow with the calls that do have their runs."""
_MOST_RANGES = 64


@dataclass(frozen=True)
class CallGroup:
    """The calls of one request: all that a queue has between two places."""

    queue: "Queue"
    call_ids: list[str]
    start: int
    end: int

    def mark_answered(self) -> None:
        self.queue.waiting = ranges.remove(self.queue.waiting, self.start, self.end)


class Queue:
    """One pass through one of an agent's queues. A group that is not marked answered waits for the next pass."""

    def __init__(
        self, agent: Agent, name: QueueName, progress: AgentProgress, calls: Calls, wanted: CallFilter
    ) -> None:
        self.agent = agent
        self.name = name
        self.wanted = wanted
        self.cursor = 0
        """The place up to which this pass has handed out groups. It only moves forward, so every pass ends."""
        self._progress = progress
        self._calls = calls

    @property
    def waiting(self) -> Ranges:
        waiting: Ranges = getattr(self._progress, self.name)
        return waiting

    @waiting.setter
    def waiting(self, waiting: Ranges) -> None:
        setattr(self._progress, self.name, ranges.at_most(waiting, _MOST_RANGES))

    def add(self, start: int, end: int) -> None:
        self.waiting = ranges.add(self.waiting, start, end)

    def count(self) -> int:
        return sum(self._calls.count(self.wanted, start, end) for start, end in self.waiting)

    def next_group(self, only_full: bool = False) -> CallGroup | None:
        """With `only_full`, a last short group is left for when more calls have been listed."""
        found: list[tuple[str, int]] = []
        for start, end in self.waiting:
            if end > self.cursor and len(found) < MOST_CALL_IDS:
                found += self._calls.first(self.wanted, max(start, self.cursor), end, MOST_CALL_IDS - len(found))
        if len(found) == MOST_CALL_IDS:
            _, last_place = found[-1]
            group_end = last_place + 1
        elif only_full:
            return None
        else:  # The last group reaches to the end, except over the numbers of calls that are yet to be stored.
            group_end = max(self.cursor, self._calls.highest_number() + 1) if self.name == "new" else NO_END
        group = CallGroup(self, [call_id for call_id, _ in found], self.cursor, group_end)
        self.cursor = group_end
        if not found:
            group.mark_answered()
            return None
        return group

    def groups(self) -> Iterator[CallGroup]:
        return iter(self.next_group, None)


class Scheduler:
    def __init__(self, calls: Calls, progress: Progress, options: Options, first_seq: int, snapshot: int) -> None:
        """Records from `first_seq` on are stored by this capture, which is to be that snapshot."""
        self._calls = calls
        self._progress = progress
        self._options = options
        self._first_seq = first_seq
        self._snapshot = snapshot
        self._recheck_queues: list[Queue] = []

    def queue(self, agent: Agent, name: QueueName) -> Queue:
        return Queue(agent, name, self._progress.agent(agent.id), self._calls, self._filter(agent, name))

    def _filter(self, agent: Agent, name: QueueName) -> CallFilter:
        since = self._options.calls_since
        if name == "new":
            return CallFilter(agent.id, "number", since)
        # Calls that this capture stored have only just been asked about.
        older = CallFilter(agent.id, "position", since, stored_before=self._first_seq)
        if name == "young":
            published = sum(d.listed and d.published_version_id is not None for d in agent.dispositions)
            return replace(older, fewer_runs_than=max(1, published))
        if name == "unfinished":
            return replace(older, order="number", only_unfinished=True)
        if name == "rolling":
            return replace(older, order="phase", created_since=max(since, self._options.now - REREAD_REACH))
        return older

    def add_backfill(self, agent: Agent, start: float, end: float) -> None:
        """Queue the calls that were created in a window."""
        self.queue(agent, "backfilled").add(position(start), position(end))

    def add_due_rechecks(self, agent: Agent) -> None:
        """Queue what has come due since this was last done."""
        progress, now = self._progress.agent(agent.id), self._options.now
        since, progress.scheduled_at = progress.scheduled_at, now
        if since is None:
            return
        young = self.queue(agent, "young")
        if since > now:  # The clock stepped back, so calls may have been passed over as too old.
            young.add(position(now - _RECHECK_AGES[-1]), NO_END)
            since = now
        for age in _RECHECK_AGES:
            young.add(position(since - age), position(now - age))
        self._add_newest(young)
        self._add_phases(self.queue(agent, "rolling"), since, now)

    def _add_newest(self, young: Queue) -> None:
        """A small organization need not wait for a call's next age."""
        oldest = position(self._options.now - _RECHECK_AGES[-1])
        oldest = max(oldest, self._calls.position_behind_the_newest(_NEWEST_SEARCHED))
        if places := self._calls.last_places(young.wanted, oldest, NO_END, _NEWEST_ALWAYS_RECHECKED):
            young.add(min(places), NO_END)

    def _add_phases(self, rolling: Queue, since: int, now: int) -> None:
        """The phases go round once in each period, like a clock's hand. Queue those that the hand has passed."""
        before, after = (moment * PHASES // self._options.reread_period for moment in (since, now))
        start = before % PHASES
        end = start + min(after - before, PHASES)
        rolling.add(start << PHASE_SHIFT, min(end, PHASES) << PHASE_SHIFT)
        if end > PHASES:
            rolling.add(0, (end - PHASES) << PHASE_SHIFT)

    def rechecks(self, agents: Sequence[Agent], can_ask: Callable[[Agent], bool]) -> Iterator[CallGroup]:
        """As many groups as the budget allows. Call `end_rechecks` once they have been asked about."""
        queues = self._recheck_queues = [self.queue(agent, name) for agent in agents for name in _RECHECKS]
        for queue in queues:
            if queue.name == "unfinished" and not queue.waiting:
                queue.waiting = EVERYTHING
        first = self._snapshot % max(1, len(queues))  # With more queues than budget, each gets to go first.
        return islice(_in_turns(queues[first:] + queues[:first], can_ask), self._options.settings.recheck_requests)

    def end_rechecks(self) -> int:
        """Returns the backlog: how many calls are still waiting."""
        backlog = sum(queue.count() for queue in self._recheck_queues)
        for queue in self._recheck_queues:
            if queue.name == "unfinished" and queue.cursor == NO_END:
                queue.waiting = []  # It starts again next time, which takes in any group that failed.
        return backlog


def _in_turns(queues: list[Queue], can_ask: Callable[[Agent], bool]) -> Iterator[CallGroup]:
    """One group from each queue in turn, so that none starves the others of the budget."""
    asked: set[tuple[str, str]] = set()
    while queues:
        for queue in list(queues):
            group = queue.next_group() if can_ask(queue.agent) else None
            if not group:
                queues.remove(queue)
                continue
            # No call twice, since two responses about it could arrive out of order.
            call_ids = [call_id for call_id in group.call_ids if (queue.agent.id, call_id) not in asked]
            asked.update((queue.agent.id, call_id) for call_id in call_ids)
            if call_ids:
                yield replace(group, call_ids=call_ids)
            else:
                group.mark_answered()
