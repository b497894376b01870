"""Which calls to ask an agent about next.

Bland gives a call's production runs only when it is asked about that call by id, and gives no notice when
they change. So each agent has queues of calls to ask about:

| Queue | Calls join it | Order |
|---|---|---|
| `new` | As they are first stored | number |
| `backfilled` | When a backfill's window covers them | position |
| `young` | As they pass each of `_RECHECK_AGES`; only those that still lack a run count | position |
| `ended` | The same, for scheduled calls and conversations, whose age counts from when they ended | ended |
| `unfinished` | Each time that the queue runs empty; only those with an unfinished run count | number |
| `doubted` | When an answer about them was a surprise: see `call_doubts.py` | number |
| `nearby` | When a neighbour changed for no known reason: see `search.py` | position |
| `rolling` | Once in each `reread_days`, at their own phase | phase |

The first two are always worked off. The others are rechecks, which share a budget.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from archiver.bland.api import MOST_CALL_IDS
from archiver.capture.agents import Agent
from archiver.capture.options import REREAD_REACH, Options
from archiver.capture.progress import Progress
from archiver.capture.queues import Queue, QueueName, Request, in_shared_requests, in_turns
from archiver.index.calls import PHASE_SHIFT, PHASES, CallFilter, Calls, position
from archiver.ranges import EVERYTHING, NO_END

RECHECKS: tuple[QueueName, ...] = ("unfinished", "young", "ended", "doubted", "rolling")

_MINUTE, _HOUR = 60, 3600
LONGEST_WAIT_FOR_A_RUN = 48 * _HOUR + 10 * _MINUTE
_RECHECK_AGES = (
    *(minutes * _MINUTE for minutes in (5, 10, 20, 40, 80, 160)),
    *(hours * _HOUR for hours in (5, 10, 18, 26, 36)),
    LONGEST_WAIT_FOR_A_RUN,
)
_NEWEST_ALWAYS_RECHECKED = 2 * MOST_CALL_IDS
_NEWEST_SEARCHED = 5000
"""So that the search for those does not grow with the calls that do have their runs."""


class Scheduler:
    def __init__(self, calls: Calls, progress: Progress, options: Options, first_seq: int) -> None:
        """Records from `first_seq` on are stored by this capture."""
        self.first_seq = first_seq
        self.asked: dict[str, set[str]] = defaultdict(set)
        """By agent, the calls that this capture has sampled or rechecked."""
        self.follows_scheduled_calls = False
        """Set when the list cannot tell which calls have completed, so that they count as unfinished."""
        self._calls = calls
        self._progress = progress
        self._options = options
        self._unfinished: list[Queue] = []

    def queue(self, agent: Agent, name: QueueName) -> Queue:
        return Queue(agent, name, self._progress.agent(agent.id), self._calls, self._filter(agent, name))

    def _filter(self, agent: Agent, name: QueueName) -> CallFilter:
        since = self._options.calls_since
        within_reach = max(since, self._options.now - REREAD_REACH)
        # Calls that this capture stored have only just been asked about.
        older = CallFilter(agent.id, "position", since, expected=agent.expected, stored_before=self.first_seq)
        match name:
            case "new":
                return CallFilter(agent.id, "number", since)
            case "backfilled":
                return older
            case "young":
                return replace(older, condition="young")
            case "ended":
                return replace(older, order="ended", condition="ended")
            case "unfinished":
                return replace(
                    older, order="number", condition="not over" if self.follows_scheduled_calls else "unfinished"
                )
            case "doubted":
                return replace(older, order="number", condition="doubted")
            case "nearby":
                return replace(older, created_since=within_reach)
            case "rolling":
                return replace(older, order="phase", created_since=within_reach)

    def add_backfill(self, agent: Agent, start: float, end: float) -> None:
        """Queue the calls that were created in a window."""
        self.queue(agent, "backfilled").add(position(start), position(end))

    def add_ended(self, agents: Sequence[Agent], since: float) -> None:
        """Queue the scheduled calls and conversations that ended from this time on."""
        for agent in agents:
            self.queue(agent, "ended").add(position(since), NO_END)

    def add_due_rechecks(self, agent: Agent) -> None:
        """Queue what has come due since this was last done."""
        progress, now = self._progress.agent(agent.id), self._options.now
        since, progress.scheduled_at = progress.scheduled_at, now
        if since is None:
            return
        for queue in (self.queue(agent, "young"), self.queue(agent, "ended")):
            if since > now:  # The clock stepped back, so calls may have been passed over as too old.
                queue.add(position(now - LONGEST_WAIT_FOR_A_RUN), NO_END)
            for age in _RECHECK_AGES:
                queue.add(position(since - age), position(now - age))
            self._add_newest(queue)
        self._add_phases(self.queue(agent, "rolling"), min(since, now), now)

    def _add_newest(self, queue: Queue) -> None:
        """A small organization need not wait for a call's next age."""
        oldest = position(self._options.now - LONGEST_WAIT_FOR_A_RUN)
        oldest = max(oldest, self._calls.place_behind_the_newest(queue.wanted.order, _NEWEST_SEARCHED))
        lacking = replace(queue.wanted, condition="lacking")
        if places := self._calls.last_places(lacking, oldest, NO_END, _NEWEST_ALWAYS_RECHECKED):
            queue.add(min(places), NO_END)

    def _add_phases(self, rolling: Queue, since: int, now: int) -> None:
        """The phases go round once in each period, like a clock's hand. Queue those that the hand has passed."""
        before, after = (moment * PHASES // self._options.reread_period for moment in (since, now))
        start = before % PHASES
        end = start + min(after - before, PHASES)
        rolling.add(start << PHASE_SHIFT, min(end, PHASES) << PHASE_SHIFT)
        if end > PHASES:
            rolling.add(0, (end - PHASES) << PHASE_SHIFT)

    def rechecks(
        self, agents: Sequence[Agent], names: Sequence[QueueName], can_ask: Callable[[Agent], bool]
    ) -> Iterator[Request]:
        """One pass through these queues. Call `end_rechecks` after the last."""

        def requests_of(agent: Agent) -> Iterator[Request]:
            queues = [self.queue(agent, name) for name in names]
            for queue in queues:
                if queue.name == "unfinished":
                    queue.waiting = queue.waiting or EVERYTHING
                    self._unfinished.append(queue)
            requests = in_shared_requests(self._rotated(queues), self.asked[agent.id])
            return takewhile(lambda _: can_ask(agent), requests)

        return in_turns([requests_of(agent) for agent in self._rotated(list(agents))])

    def _rotated[T](self, things: list[T]) -> list[T]:
        """Where the budget does not reach round, each gets to go first."""
        first = self._progress.captures % max(1, len(things))
        return things[first:] + things[:first]

    def end_rechecks(self, agents: Sequence[Agent]) -> int:
        """Returns how many calls are still waiting, other than doubted ones."""
        names: list[QueueName] = [name for name in RECHECKS if name != "doubted"]
        backlog = sum(self.queue(agent, name).count() for agent in agents for name in [*names, "nearby"])
        for queue in self._unfinished:
            if queue.cursor == NO_END:
                queue.waiting = []  # It starts again next time, which takes in any group that failed.
        return backlog
