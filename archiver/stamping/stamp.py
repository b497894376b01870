"""Having the head of the log stamped, now or when it is due."""

from datetime import datetime, timedelta

from msgspec import Struct

from archiver.config import TimestampSettings
from archiver.repository import job_history
from archiver.repository.repository import Repository
from archiver.times import format_lead
from archiver.verification.timestamps import CLOCK_TOLERANCE
lazy from archiver.stamping.authority import ask_for_token


class Stamped(Struct):
    entry: int
    """The new log entry, which holds the token. It covers every entry before it."""
    snapshot: int
    time: datetime
    authority: str
    clock_warning: str | None


def is_due(repository: Repository, settings: TimestampSettings) -> bool:
    log = repository.log
    if not log.head.last_timestamp:
        return True
    # A stamp dated in the future would otherwise put off the next until the clock caught up.
    return not timedelta(0) <= repository.clock() - log.entry(log.head.last_timestamp).time < settings.every


def stamp(repository: Repository, settings: TimestampSettings) -> Stamped:
    """The token is for the entry before its own, so nothing may be committed while the authority is asked."""
    log = repository.log
    with job_history.recording_failure(log.root, job_history.TIMESTAMPS):
        token, given = ask_for_token(settings, log.document(log.head.number))
        entry = repository.commit_timestamp(token)
    warning = _clock_warning(entry.time - given.time)
    job_history.record_success(log.root, job_history.TIMESTAMPS, warning)
    return Stamped(entry.number, entry.snapshot, given.time, given.authority, warning)


def _clock_warning(ahead: timedelta) -> str | None:
    if abs(ahead) <= CLOCK_TOLERANCE:
        return None
    return f"This machine's clock is {format_lead(ahead)} the timestamp authority's. Set it right."
