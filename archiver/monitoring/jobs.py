"""Each recurring part of the work, with its last success and its failures since."""

from collections import Counter
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from archiver.config import Config
from archiver.export.schedule import export_histories
from archiver.queries.archive import Archive
from archiver.repository import job_history
from archiver.repository.job_history import History
from archiver.store.log import Log

Kind = Literal["capture", "export", "timestamps", "verify"]
_KINDS_WITH_AN_AGE_LIMIT = ("capture", "export")
_CLOCK_SLACK = timedelta(minutes=5)


class Job(Struct):
    kind: Kind
    name: str
    last_success: datetime | None
    last_attempt: datetime | None
    failures_in_a_row: int
    problem: str | None
    stale: bool | None
    """None if no limit applies."""


def read_jobs(log: Log, config: Config | None, capture: History, now: datetime, max_age: timedelta | None) -> list[Job]:
    def job(kind: Kind, name: str, history: History) -> Job:
        stale = None
        if max_age is not None and kind in _KINDS_WITH_AN_AGE_LIMIT:
            # A success dated in the future would otherwise hide an outage until the clock caught up.
            stale = not (history.last_success and -_CLOCK_SLACK <= now - history.last_success <= max_age)
        failures = history.failures_in_a_row
        return Job(kind, name, history.last_success, history.last_attempt, failures, history.problem, stale)

    root = log.root
    jobs, uses = [job("capture", "capture", capture)], Counter[str]()
    for name, history in export_histories(root, config):
        uses[name] += 1  # Prometheus refuses two series with the same labels.
        jobs.append(job("export", name if uses[name] == 1 else f"{name} ({uses[name]})", history))
    timestamps = job_history.read_history(root, job_history.TIMESTAMPS)
    if log.head.last_timestamp and not timestamps.last_success:  # As after a restore, until the next one is due.
        timestamps = replace(timestamps, last_success=log.entry(log.head.last_timestamp).time)
    is_stamped = bool(config.timestamps) if config else timestamps != History()
    if is_stamped:
        jobs.append(job("timestamps", "timestamps", timestamps))
    return [*jobs, job("verify", "verify", job_history.read_history(root, job_history.VERIFY))]


def capture_history(archive: Archive, last_complete: datetime | None) -> History:
    """The log has the snapshots that fell short. Those that could not even commit are noted beside it."""
    [(logged_failures,)] = archive.sql("""
        SELECT count(*) FROM snapshots
        WHERE snapshot > (SELECT coalesce(max(snapshot), 0) FROM snapshots WHERE status = 'complete')
            AND NOT contains(coalesce(problems, ''), 'continued')
    """).fetchall()
    unlogged = job_history.read_history(archive.path, job_history.SNAPSHOT)
    entry = archive.log.snapshot_entry(archive.snapshot)
    last_attempt, problem = entry.time if entry.capture else None, None
    if logged_failures and entry.capture:
        problem = f"Snapshot {entry.snapshot} is {entry.capture.status} ({', '.join(entry.capture.problems)})."
    if unlogged.last_attempt and (not last_attempt or unlogged.last_attempt >= last_attempt):
        last_attempt, problem = unlogged.last_attempt, unlogged.problem
    return History(last_complete, last_attempt, logged_failures + unlogged.failures_in_a_row, problem)
