"""Taking a snapshot: from the lock to the last commit, however the capture ends."""

import asyncio
import signal
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime

from archiver.bland.api import MOST_CALL_IDS, Bland, Where
from archiver.bland.client import Client, check_base_url
from archiver.bland.errors import BlandDownError, BlandError
from archiver.capture.discovery import Agent, DispositionsOffError, EmptyScopeError, WrongOrganizationError
from archiver.capture.index import Index
from archiver.capture.plan import find_agents, read_everything
from archiver.capture.progress import load_progress
from archiver.capture.recorder import Recorder
from archiver.capture.run import Problem, Run
from archiver.config import Config
from archiver.errors import ArchiverError
from archiver.keys import load_key
from archiver.session import Session, open_writer
from archiver.store.entries import Capture, Status
from archiver.times import utc_now

COMMIT_EVERY_SECONDS = 20.0
_TICK_SECONDS = 0.2
_STOPPERS = (BlandError, BlandDownError, DispositionsOffError, EmptyScopeError, WrongOrganizationError)
_WHOLE_CAPTURE = "anything further"


@dataclass(frozen=True)
class Outcome:
    snapshot: int
    status: Status
    counts: dict[str, int]
    problems: list[Problem]
    error: ArchiverError | None
    """What stopped a failed snapshot."""
    upkeep_failure: str | None


def take_snapshot(
    config: Config,
    api_key: str,
    full: bool = False,
    call_ids: Sequence[str] = (),
    report: Callable[[Counter[str]], None] = lambda counts: None,
    clock: Callable[[], datetime] = utc_now,
    afterwards: Callable[[Outcome], None] = lambda outcome: None,
) -> Outcome:
    """`report` is given running counts; `afterwards` is called while the lock is still held."""
    check_base_url(config.bland.base_url)
    with open_writer(config.archive, load_key(config), clock) as writer:
        session = Session(writer)
        with closing(Index(writer.log)) as index:
            try:
                outcome = asyncio.run(_Attempt(config, api_key, full, session, index).run(call_ids, report))
            except sqlite3.DatabaseError as error:
                if not isinstance(error, sqlite3.OperationalError):
                    index.discard()
                raise ArchiverError(f"The index in cache/ failed: {error}. Check the disk and run again.") from error
        afterwards(outcome)
    return outcome


@contextmanager
def _cancelled_by_signals(task: asyncio.Task[None]) -> Iterator[None]:
    """Ctrl-C and SIGTERM stop the task between two requests' answers, and never a commit."""
    loop, earlier = task.get_loop(), {}
    if threading.current_thread() is threading.main_thread():
        for stop in (signal.SIGINT, signal.SIGTERM):
            earlier[stop] = signal.signal(stop, lambda number, frame: loop.call_soon_threadsafe(task.cancel))
    try:
        yield
    finally:
        for stop, handler in earlier.items():
            signal.signal(stop, handler)


class _Attempt:
    def __init__(self, config: Config, api_key: str, full: bool, session: Session, index: Index) -> None:
        writer = session.writer
        self._session = session
        self._client = Client(config.bland, api_key)
        self._started = writer.clock()
        self._committed: Counter[str] = Counter()
        self._agents: list[Agent] | None = None
        self._run = Run(
            bland=Bland(self._client),
            writer=writer,
            index=index,
            recorder=Recorder(writer, index),
            progress=load_progress(writer.log),
            settings=config.capture,
            workers=config.bland.concurrency,
            full=full,
            now=int(self._started.timestamp()),
            first_seq=writer.next_seq,
        )

    async def run(self, call_ids: Sequence[str], report: Callable[[Counter[str]], None]) -> Outcome:
        capture = asyncio.create_task(self._capture(call_ids))
        with _cancelled_by_signals(capture):
            return await self._see_through(capture, call_ids, report)

    async def _see_through(
        self, capture: asyncio.Task[None], call_ids: Sequence[str], report: Callable[[Counter[str]], None]
    ) -> Outcome:
        run, error = self._run, None
        try:
            committed_at = time.monotonic()
            while (await asyncio.wait([capture], timeout=_TICK_SECONDS))[1]:
                report(self._counts())
                due = time.monotonic() - committed_at >= COMMIT_EVERY_SECONDS
                if due and self._agents is not None:
                    committed_at = time.monotonic()
                    self._commit("partial", ["continued"])
                    self._session.tidy(last=False)
            capture.result()
        except asyncio.CancelledError:
            run.problems.append(Problem("interrupted", "Stopped by a signal. The next snapshot goes on from here."))
        except _STOPPERS as stopper:
            error = stopper
            run.problems.append(Problem(stopper.code, str(stopper)))
            run.recorder.set_gap("failed_scope", Where(), str(stopper), _WHOLE_CAPTURE)
        else:
            run.succeed(_WHOLE_CAPTURE, Where())
            self._note_complete_agents()
        finally:
            capture.cancel()
            await asyncio.wait([capture])
            await self._client.close()
        status: Status = "failed" if error and self._agents is None else "partial" if run.problems else "complete"
        self._commit(status, sorted({problem.code for problem in run.problems}))
        counts = {name: self._counts()[name] for name in ("new", "changed", "missing", "requests")}
        if call_ids:
            chunks = (call_ids[at : at + MOST_CALL_IDS] for at in range(0, len(call_ids), MOST_CALL_IDS))
            answered = sum(len({call_id for call_id, _ in run.index.runs(chunk)[1]}) for chunk in chunks)
            counts["named_without_run"] = len(call_ids) - answered
        snapshot, failure = run.writer.log.head.snapshot, error if status == "failed" else None
        return Outcome(snapshot, status, counts, run.problems, failure, self._session.tidy())

    async def _capture(self, call_ids: Sequence[str]) -> None:
        self._agents = await find_agents(self._run)
        await read_everything(self._run, self._agents, call_ids)

    def _note_complete_agents(self) -> None:
        run = self._run
        # A name in the config that matches nothing takes nothing from the agents that were found.
        troubled = {problem.where.agent_id for problem in run.problems if problem.code != "unknown_name"}
        for agent in self._agents or []:
            if not troubled & {agent.id, None}:
                run.progress.agent(agent.id).complete_at = run.now
        if not run.problems:
            run.progress.complete_at = run.now

    def _counts(self) -> Counter[str]:
        return self._run.recorder.counts + Counter(requests=self._client.requests)

    def _commit(self, status: Status, problems: list[str]) -> None:
        run, so_far = self._run, self._counts()
        counts = so_far - self._committed + Counter({f"backlog_{name}": n for name, n in run.backlog.items()})
        run.writer.commit(Capture(status, self._started, run.full, dict(counts), problems, run.progress.stored()))
        self._committed = so_far
        try:
            run.index.commit()
        except sqlite3.Error:
            if "continued" in problems:
                raise  # The index has rolled back, and would take held records for new ones.
