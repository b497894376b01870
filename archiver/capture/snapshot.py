"""Taking a snapshot: from the lock to the last commit, however the capture ends."""

import asyncio
import logging
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime

import duckdb

from archiver.bland.api import Bland
from archiver.bland.client import Client, check_base_url
from archiver.bland.errors import BlandDownError, BlandError
from archiver.bland.where import Where
from archiver.capture import failures
from archiver.capture.discovery import DispositionsOffError, EmptyScopeError, WrongOrganizationError
from archiver.capture.failures import Problem
from archiver.capture.options import Options
from archiver.capture.plan import Plan
from archiver.config import Config
from archiver.errors import HOW_TO_REPAIR, ArchiverError, describe, is_interruption
from archiver.index.database import IndexDamagedError
from archiver.repository.keys import KeyFiles
from archiver.repository.repository import Repository
from archiver.stamping.stamp import is_due, stamp
from archiver.store.entries import Capture, Status
from archiver.times import utc_now

COMMIT_EVERY_SECONDS = 20.0
_TICK_SECONDS = 0.2
_STOPPERS = (BlandError, BlandDownError, DispositionsOffError, EmptyScopeError, WrongOrganizationError)
_UPKEEP_ERRORS = (OSError, duckdb.Error, ArchiverError)
_WHOLE_CAPTURE = "anything further"
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    snapshot: int
    status: Status
    counts: dict[str, int]
    problems: list[Problem]
    """Those of the capture, which decide the status, and then those of the archive's own files."""
    error: ArchiverError | None
    """What stopped a failed snapshot."""


def take_snapshot(
    config: Config,
    api_key: str,
    full: bool = False,
    call_ids: Sequence[str] = (),
    report: Callable[[Counter[str]], None] = lambda counts: None,
    clock: Callable[[], datetime] = utc_now,
) -> Outcome:
    """`report` is given the running counts."""
    check_base_url(config.bland.base_url)
    with Repository.open(config.archive, KeyFiles(config), clock) as repository:
        try:
            outcome = asyncio.run(_Attempt(config, api_key, full, repository).run(call_ids, report))
        except IndexDamagedError:
            repository.discard_index()
            outcome = asyncio.run(_Attempt(config, api_key, full, repository).run(call_ids, report))
        problems = outcome.problems + _stamp_if_due(repository, config, outcome)
        return replace(outcome, problems=problems + _keep_up(repository))


def _stamp_if_due(repository: Repository, config: Config, outcome: Outcome) -> list[Problem]:
    """The snapshot is committed and stands, whatever the authority does."""
    if not config.timestamps or any(problem.code == "interrupted" for problem in outcome.problems):
        return []
    try:
        if is_due(repository, config.timestamps):
            stamp(repository, config.timestamps)
    except (OSError, ArchiverError) as error:
        return [Problem("timestamp_failed", f"The snapshot is stored, but has no timestamp yet. {describe(error)}")]
    except KeyboardInterrupt:
        return [Problem("interrupted", "The snapshot is stored. A signal stopped its timestamp.")]
    return []


def _keep_up(repository: Repository) -> list[Problem]:
    """Look after the files. The snapshot is committed and stands, so what goes wrong is only reported."""
    problems = [Problem("mended", message) for message in repository.mended]
    for task in (repository.damage.scrub, repository.pack, repository.update_followers):
        try:
            logger.info("Upkeep: %s", task.__name__)
            task()
        except _UPKEEP_ERRORS as error:
            message = f"The snapshot is stored, but its upkeep failed, and the next one tries again. {describe(error)}"
            problems.append(Problem("upkeep_failed", message))
        except BaseException as error:
            if not is_interruption(error):
                raise
            problems.append(Problem("interrupted", "The snapshot is stored. A signal stopped its upkeep."))
            break
    return problems + [Problem("damaged", f"{fault} {HOW_TO_REPAIR}") for fault in repository.damage.faults.values()]


@contextmanager
def _cancelled_by_signals(task: asyncio.Task[None]) -> Iterator[None]:
    """Ctrl-C and SIGTERM stop the task between two responses, and never a commit."""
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
    """Runs a plan, and commits what it has stored: now and then while it runs, and once when it ends.

    The plan stores each response without giving way to another task, so a commit never falls inside one. Only a page
    of test rows is stored in slices, which is safe because its test run counts as read only after the last page.
    """

    def __init__(self, config: Config, api_key: str, full: bool, repository: Repository) -> None:
        repository.begin_snapshot()
        self._repository = repository
        self._full = full
        self._started = repository.clock()
        self._client = Client(config.bland, api_key)
        options = Options(config.capture, config.bland.concurrency, full, now=int(self._started.timestamp()))
        self._plan = Plan(Bland(self._client), repository, options)
        self._committed_counts: Counter[str] = Counter()

    async def run(self, call_ids: Sequence[str], report: Callable[[Counter[str]], None]) -> Outcome:
        logger.info("Capturing snapshot %d", self._repository.log.head.snapshot + 1)
        capture = asyncio.create_task(self._plan.run(call_ids))
        with _cancelled_by_signals(capture):
            stopper = await self._see_through(capture, report)
            counts = {name: self._counts()[name] for name in ("new", "changed", "missing", "requests")}
            if call_ids:
                counts["named_without_run"] = self._plan.count_without_run(call_ids)
            problems = self._plan.failures.problems
            error = stopper if self._plan.agents is None else None
            status: Status = "failed" if error else "partial" if problems else "complete"
            self._commit(status, {problem.code for problem in problems})
        return Outcome(self._repository.log.head.snapshot, status, counts, problems, error)

    async def _see_through(
        self, capture: asyncio.Task[None], report: Callable[[Counter[str]], None]
    ) -> ArchiverError | None:
        """Returns the error that stopped the whole capture, if one did."""
        plan = self._plan
        try:
            await self._commit_until_done(capture, report)
        except asyncio.CancelledError:
            message = "Stopped by a signal. The next snapshot goes on from here."
            plan.failures.problems.append(Problem("interrupted", message))
        except _STOPPERS as stopper:
            plan.failures.problems.append(Problem(stopper.code, str(stopper)))
            plan.recorder.gaps.set(failures.GAP, Where(), str(stopper), _WHOLE_CAPTURE)
            return stopper
        else:
            plan.failures.succeed(_WHOLE_CAPTURE, Where())
        finally:
            capture.cancel()
            await asyncio.gather(capture, return_exceptions=True)
            await self._client.close()
        return None

    async def _commit_until_done(self, capture: asyncio.Task[None], report: Callable[[Counter[str]], None]) -> None:
        committed_at = time.monotonic()
        while True:
            await asyncio.wait([capture], timeout=_TICK_SECONDS)
            if capture.done():
                return capture.result()
            report(self._counts())
            if self._plan.agents is not None and time.monotonic() - committed_at >= COMMIT_EVERY_SECONDS:
                committed_at = time.monotonic()
                self._commit("partial", {"continued"})
                self._repository.continue_snapshot()

    def _counts(self) -> Counter[str]:
        return self._plan.recorder.counts + Counter(requests=self._client.requests)

    def _commit(self, status: Status, codes: set[str]) -> None:
        plan, so_far = self._plan, self._counts()
        backlog = Counter({f"backlog_{name}": count for name, count in plan.backlog.items()})
        if self._repository.mended:  # On the record, since it may have been done on purpose.
            codes = codes | {"mended"}
        capture = Capture(
            status=status,
            started_at=self._started,
            full=self._full,
            counts=dict(so_far - self._committed_counts + backlog),
            problems=sorted(codes),
            progress=plan.progress.as_json(),
        )
        self._repository.commit_snapshot(capture)
        logger.info("Committed snapshot %d, %s: %s", self._repository.log.head.snapshot, status, capture.counts)
        self._committed_counts = so_far
