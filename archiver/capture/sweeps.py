"""Which calls to ask an agent about, and when. Time adds spans of owed calls; answers take them away."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from archiver.bland.api import MOST_CALL_IDS
from archiver.capture import spans
from archiver.capture.discovery import Agent
from archiver.capture.index import PHASE, PHASE_SHIFT, PHASES, position
from archiver.capture.progress import digest
from archiver.capture.run import REREAD_REACH, Run

Queue = Literal["new", "backfilled", "young", "rolling", "unfinished"]
RECHECKS: tuple[Queue, ...] = ("young", "unfinished", "rolling")

_MINUTE, _HOUR = 60, 3600
_RECHECK_AGES = (
    *(minutes * _MINUTE for minutes in (5, 10, 20, 40, 80, 160)),
    *(hours * _HOUR for hours in (5, 10, 18, 26, 36)),
    48 * _HOUR + 10 * _MINUTE,
)
"""A call that lacks a run is asked about again as it passes each of these ages."""
_NEWEST_ALWAYS_RECHECKED = 2 * MOST_CALL_IDS
_ORDER: dict[Queue, str] = {
    "new": "seq",
    "backfilled": "position",
    "young": "position",
    "rolling": PHASE,
    "unfinished": "seq",
}


class Batch(NamedTuple):
    sweep: "Sweep"
    call_ids: list[str]
    low: int
    high: int

    def done(self) -> None:
        self.sweep.owed = spans.remove(self.sweep.owed, self.low, self.high)


@dataclass
class Sweep:
    """One pass over one of an agent's queues."""

    run: Run
    agent: Agent
    queue: Queue
    cursor: int = 0

    @property
    def owed(self) -> spans.Spans:
        owed: spans.Spans = getattr(self.run.progress.agent(self.agent.id), self.queue)
        return owed

    @owed.setter
    def owed(self, owed: spans.Spans) -> None:
        setattr(self.run.progress.agent(self.agent.id), self.queue, owed)

    def _from_where(self) -> str:
        run, agent = self.run, digest(self.agent.id)
        # A leading + keeps SQLite to the index of the queue's own order.
        conditions = ["askable", f"(agent IS NULL OR agent = {agent})", f"+position >= {position(run.calls_since)}"]
        if self.queue != "new":
            conditions.append(f"+seq < {run.first_seq}")  # Later ones have only just been asked about.
        if self.queue == "young":
            expected = sum(d.listed and d.published_version_id is not None for d in self.agent.dispositions)
            conditions.append(f"(SELECT count(*) FROM runs WHERE call = seq AND NOT missing) < {max(1, expected)}")
        elif self.queue == "rolling":
            conditions.append(f"+position >= {position(run.now - REREAD_REACH)}")
        elif self.queue == "unfinished":
            conditions.append("seq IN (SELECT call FROM runs INDEXED BY unfinished_runs WHERE unfinished)")
        plus = "+" if self.queue == "unfinished" else ""
        order = plus + _ORDER[self.queue]
        return f"FROM calls WHERE {order} >= ? AND {order} < ? AND {' AND '.join(conditions)}"

    def batches(self, only_full: bool = False) -> Iterator[Batch]:
        """With `only_full`, a last short batch is left for when more calls have been listed."""
        order = _ORDER[self.queue]
        select = f"SELECT id, {order} {self._from_where()} ORDER BY {order} LIMIT ?"
        while True:
            rows: list[tuple[str, int]] = []
            for low, high in self.owed:
                if high > self.cursor and len(rows) < MOST_CALL_IDS:
                    rows += self.run.index.query(select, max(low, self.cursor), high, MOST_CALL_IDS - len(rows))
            last = len(rows) < MOST_CALL_IDS
            if last and only_full:
                return
            end = self.run.writer.next_seq if self.queue == "new" else spans.END
            batch = Batch(self, [call_id for call_id, _ in rows], self.cursor, end if last else rows[-1][1] + 1)
            self.cursor = batch.high
            if rows:
                yield batch
            else:
                batch.done()
            if last:
                return

    def count_owed(self) -> int:
        count = f"SELECT count(*) {self._from_where()}"
        return sum(self.run.index.query(count, low, high)[0][0] for low, high in self.owed)

    def owe_newest(self) -> None:
        """A small organization need not wait for a call's next age."""
        oldest = position(self.run.now - _RECHECK_AGES[-1])
        # Bounded, so that the search does not grow with the calls that do have their runs.
        recent = "SELECT position FROM calls ORDER BY position DESC LIMIT 1 OFFSET 5000"
        oldest = max([oldest, *(place for (place,) in self.run.index.query(recent))])
        select = f"SELECT position {self._from_where()} ORDER BY position DESC LIMIT {_NEWEST_ALWAYS_RECHECKED}"
        if rows := self.run.index.query(select, oldest, spans.END):
            self.owed = spans.add(self.owed, rows[-1][0], spans.END)


def schedule_rechecks(run: Run, agent: Agent) -> None:
    progress = run.progress.agent(agent.id)
    since, progress.scheduled_at = progress.scheduled_at, run.now
    if since is None:
        return
    if since > run.now:  # The clock stepped back, so calls may have been passed over as too old.
        progress.young = spans.add(progress.young, position(run.now - _RECHECK_AGES[-1]), spans.END)
        since = run.now
    for age in _RECHECK_AGES:
        progress.young = spans.add(progress.young, position(since - age), position(run.now - age))
    Sweep(run, agent, "young").owe_newest()

    first, last = (moment * PHASES // run.reread_period for moment in (since, run.now))
    low = first % PHASES
    high = low + min(last - first, PHASES)
    for start, stop in ((low, min(high, PHASES)), (0, high - PHASES)):
        progress.rolling = spans.add(progress.rolling, start << PHASE_SHIFT, stop << PHASE_SHIFT)
