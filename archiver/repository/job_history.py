"""When each job last succeeded, and how often it has failed since. `status` shows it.

A job is anything that is meant to be done again and again: a scheduled export, a timestamp, a full `verify`.
These notes are for monitoring. They are not signed, and a lost one reads as "has never succeeded".
"""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from archiver.errors import ArchiverError, LockedError, describe
from archiver.repository.staging import Staging
from archiver.store import files
from archiver.store.log import newest_number
from archiver.times import utc_now

FOLDER = "jobs"
VERIFY, TIMESTAMPS = "verify", "timestamps"
SNAPSHOT = "snapshot"
"""Only the failures that left no entry in the log, which has the rest."""
_LONGEST_PROBLEM = 600
logger = logging.getLogger(__name__)


class ExportLabel(Struct, frozen=True):
    """For a reader who does not have the config that schedules an export."""

    name: str
    config: str


class History(Struct, frozen=True):
    last_success: datetime | None = None
    last_attempt: datetime | None = None
    failures_in_a_row: int = 0
    problem: str | None = None
    """Why the last attempt failed, or what it left undone although it succeeded."""
    export: ExportLabel | None = None


def read_history(root: Path, job: str) -> History:
    with suppress(FileNotFoundError, NotADirectoryError, msgspec.DecodeError, UnicodeDecodeError):
        return msgspec.json.decode((root / FOLDER / f"{job}.json").read_bytes(), type=History)
    return History()


def recorded_jobs(root: Path) -> list[str]:
    return [name.removesuffix(".json") for name in files.names_in(root / FOLDER) if name.endswith(".json")]


def record_success(root: Path, job: str, problem: str | None = None, export: ExportLabel | None = None) -> None:
    now = utc_now()
    with _as_far_as_possible(job):
        _write(root, job, History(now, now, 0, problem, export))


def record_failure(root: Path, job: str, problem: str, export: ExportLabel | None = None) -> None:
    with _as_far_as_possible(job):
        before = read_history(root, job)
        failures = before.failures_in_a_row + 1
        _write(root, job, History(before.last_success, utc_now(), failures, problem[:_LONGEST_PROBLEM], export))


@contextmanager
def recording_failure(root: Path, job: str) -> Iterator[None]:
    """Record the error that ends the block, and raise it. Having to wait for a lock is no failure."""
    try:
        yield
    except LockedError:
        raise
    except Exception as error:
        record_failure(root, job, describe(error))
        raise


@contextmanager
def recording(root: Path, job: str) -> Iterator[None]:
    """The block is one attempt, which succeeded unless it raises."""
    with recording_failure(root, job):
        yield
    record_success(root, job)


def forget(root: Path, job: str) -> None:
    with _as_far_as_possible(job):
        (root / FOLDER / f"{job}.json").unlink(missing_ok=True)


def _write(root: Path, job: str, history: History) -> None:
    if newest_number(root) is not None:
        with closing(Staging(root.resolve())) as staging:
            staging.publish_over(staging.write(msgspec.json.encode(history)), f"{FOLDER}/{job}.json")


@contextmanager
def _as_far_as_possible(job: str) -> Iterator[None]:
    """Someone who may only read can still verify, and a full disk must not hide the job's own result."""
    try:
        yield
    except (OSError, ArchiverError) as error:
        logger.info("The outcome of %s was not recorded. %s", job, describe(error))
