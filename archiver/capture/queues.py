"""An agent's queues of calls to ask about, and how they are cut into requests.

A queue is stored as a few ranges of places in its order, which `archiver.index.calls` defines. A range is
added when its calls come due, and removed once Bland has responded for them. The ranges are part of the
snapshot's log entry, so they commit with the records that answered them: a failed request or a kill leaves its
calls in the queue, and no call is ever skipped. No schedule is kept for each call, so an entry stays small.
"""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

from archiver import ranges
from archiver.bland.api import MOST_CALL_IDS
from archiver.capture.agents import Agent
from archiver.capture.progress import AgentProgress
from archiver.index.calls import CallFilter, Calls
from archiver.ranges import NO_END, Ranges

QueueName = Literal["new", "backfilled", "young", "ended", "unfinished", "doubted", "nearby", "rolling"]
MOST_RANGES = 64


@dataclass(frozen=True)
class CallGroup:
    """All the calls that a queue has between two places. They fit in one request."""

    queue: Queue
    call_ids: list[str]
    places: Ranges
    """As they were waiting when the group was made. A response may add others between them, which stay."""

    def mark_answered(self) -> None:
        for start, end in self.places:
            self.queue.waiting = ranges.remove(self.queue.waiting, start, end)


class Request(NamedTuple):
    agent: Agent
    groups: list[CallGroup]

    @property
    def call_ids(self) -> list[str]:
        return [call_id for group in self.groups for call_id in group.call_ids]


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
        setattr(self._progress, self.name, ranges.at_most(waiting, MOST_RANGES))

    def add(self, start: int, end: int) -> None:
        self.waiting = ranges.add(self.waiting, start, end)

    def count(self) -> int:
        return sum(self._calls.count(self.wanted, start, end) for start, end in self.waiting)

    def next_group(self, only_full: bool = False, skip: Container[str] = ()) -> CallGroup | None:
        """With `only_full`, a last short group is left for when more calls have been listed."""
        found = list(islice((call for call in self._calls_ahead() if call[0] not in skip), MOST_CALL_IDS))
        if len(found) == MOST_CALL_IDS:
            _, last_place = found[-1]
            group_end = last_place + 1
        elif only_full:
            return None
        elif self.name == "new":  # Not over the numbers of calls that are yet to be stored.
            group_end = max(self.cursor, self._calls.highest_number() + 1)
        else:
            group_end = NO_END
        group = CallGroup(self, [call_id for call_id, _ in found], ranges.within(self.waiting, self.cursor, group_end))
        self.cursor = group_end
        if not found:
            group.mark_answered()
            return None
        return group

    def requests(self) -> Iterator[Request]:
        return (Request(self.agent, [group]) for group in iter(self.next_group, None))

    def _calls_ahead(self) -> Iterator[tuple[str, int]]:
        """Their ids and places."""
        for start, end in self.waiting:
            start = max(start, self.cursor)
            while start < end:
                found = self._calls.first(self.wanted, start, end, MOST_CALL_IDS)
                yield from found
                start = found[-1][1] + 1 if len(found) == MOST_CALL_IDS else end


def in_shared_requests(queues: list[Queue], asked: set[str]) -> Iterator[Request]:
    """One agent's queues take turns, and their short groups share a request.

    Calls in `asked` are passed over and the others join it, since two responses about one could arrive out of order.
    """
    while queues:
        groups = []
        for queue in queues:
            if group := queue.next_group(skip=asked):
                asked.update(group.call_ids)
                groups.append(group)
        queues = [group.queue for group in groups]
        requests: list[Request] = []
        for group in sorted(groups, key=lambda group: len(group.call_ids)):
            if not requests or len(requests[-1].call_ids) + len(group.call_ids) > MOST_CALL_IDS:
                requests.append(Request(group.queue.agent, []))
            requests[-1].groups.append(group)
        yield from requests


def in_turns(sources: list[Iterator[Request]]) -> Iterator[Request]:
    """One request from each in turn, so that none starves the others of the budget."""
    while sources:
        for source in list(sources):
            if request := next(source, None):
                yield request
            else:
                sources.remove(source)
