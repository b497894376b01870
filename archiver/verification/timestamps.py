"""The verdict on outside timestamps: by when each part of the log existed, beside what its entries claim.

A timestamp entry holds a token for the hash of the entry before it, which in turn has the hash of the one before that.
So everything before it existed by the token's time. And it, with everything after it, contains the token, and so was
written no earlier than that time. Only the authority's clock is trusted for either.
"""

from bisect import bisect_left
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path
from shlex import quote

import msgspec
from msgspec import Struct

from archiver.config import Config
from archiver.store.entries import Entry, entry_path
from archiver.store.log import Log
from archiver.text import plural
from archiver.times import format_duration, format_time
from archiver.verification.obstacles import checking
from archiver.verification.report import Verdict
lazy from archiver.verification.timestamp_tokens import BadTokenError, check_token, read_certificates

CLOCK_TOLERANCE = timedelta(minutes=5)
_MOST_NOTED = 5


class StampedPart(Struct):
    """The entries that one token is the first to cover."""

    first_entry: int
    last_entry: int
    snapshot: int
    """The newest snapshot that it covers."""
    claimed_from: datetime
    claimed_until: datetime
    written_after: datetime | None
    """The time of the token before, which these entries contain."""
    existed_by: datetime
    authority: str
    lag_seconds: int
    """How much later than it claims the earliest of them can have been written."""


def check_timestamps(entries: Iterable[Entry], certificates: Path | None) -> Verdict:
    """`entries` are in order, and each is known to have the hash of its neighbour. Some may be left out.

    Without `certificates` nobody asked for this check, so the tokens are only counted.
    """
    verdict = Verdict()
    if certificates is None:
        return _without_certificates(entries, verdict)
    roots = read_certificates(certificates)
    parts: list[StampedPart] = []
    contradictions: list[str] = []
    waiting: _Waiting | None = None
    for entry in entries:
        if waiting and entry.number != waiting.last.number + 1:
            waiting = None  # Nothing shows that the next token covers them.
        if entry.timestamp:
            try:
                stamp = check_token(entry.timestamp.token, entry.previous or "", roots)
            except BadTokenError as error:
                verdict.fail(f"The token in {entry_path(entry.number)} {error}")
            else:
                if waiting:
                    parts.append(waiting.stamped(stamp.time, stamp.authority))
                    contradictions += waiting.contradictions(existed_by=stamp.time)
                waiting = _Waiting(entry, written_after=stamp.time)
        waiting = waiting or _Waiting(entry, written_after=None)
        waiting.add(entry)
    contradictions += waiting.contradictions(existed_by=None) if waiting else []
    return _conclude(verdict, parts, contradictions, waiting)


def check_log_timestamps(root: Path, head: Entry, certificates: Path | None) -> Verdict:
    """For an archive whose chain holds, up to `head`."""
    obstacle = Verdict()
    with checking(obstacle):
        entries = Log(root).up_to(head.number).entries() if head.last_timestamp else []
        return check_timestamps(entries, certificates)
    return obstacle.conclude("")


def certificates_to_trust(given: Path | None, config: Config | None) -> Path | None:
    """A file that was given and cannot be read is refused now, before any slow check."""
    if given is None:
        return config.timestamps.certificates if config and config.timestamps else None
    read_certificates(given)
    return given


def covering_timestamp(log: Log, number: int) -> Entry | None:
    """The first timestamp entry after entry `number`. The entries between the two link its token to that one."""
    if log.head.last_timestamp <= number:
        return None
    later = range(number + 1, log.head.last_timestamp + 1)
    return log.entry(later[bisect_left(later, True, key=lambda n: log.entry(n).last_timestamp > number)])


def openssl_line(entry: Entry, token_path: str, entry_before_path: str | None = None) -> str:
    """Checks a timestamp entry's token, saved as a file. `-attime` lets it pass after the certificate has expired."""
    assert entry.timestamp and entry.previous
    stamped_at = int(check_token(entry.timestamp.token, entry.previous, roots=None).time.timestamp())
    subject = f"-data {quote(entry_before_path)}" if entry_before_path else f"-digest {entry.previous}"
    return f"openssl ts -verify -in {quote(token_path)} {subject} -attime {stamped_at} -CAfile tsa-root.pem"


class _Waiting:
    """Neighbouring entries that no token has covered yet."""

    def __init__(self, first: Entry, written_after: datetime | None) -> None:
        self.first = self.last = self.earliest = self.latest = first
        self.written_after = written_after

    def add(self, entry: Entry) -> None:
        self.last = entry
        self.earliest = min(self.earliest, entry, key=lambda one: one.time)
        self.latest = max(self.latest, entry, key=lambda one: one.time)

    def stamped(self, existed_by: datetime, authority: str) -> StampedPart:
        return StampedPart(
            first_entry=self.first.number,
            last_entry=self.last.number,
            snapshot=self.last.snapshot,
            claimed_from=self.earliest.time,
            claimed_until=self.latest.time,
            written_after=self.written_after,
            existed_by=existed_by,
            authority=authority,
            lag_seconds=max(0, int((existed_by - self.earliest.time).total_seconds())),
        )

    def contradictions(self, existed_by: datetime | None) -> list[str]:
        found = []
        if self.written_after and (early := self.written_after - self.earliest.time) > CLOCK_TOLERANCE:
            found.append(f"{_claim(self.earliest)}, but was written at least {format_duration(early)} later.")
        if existed_by and (late := self.latest.time - existed_by) > CLOCK_TOLERANCE:
            found.append(f"{_claim(self.latest)}, but existed {format_duration(late)} before that.")
        return found


def _claim(entry: Entry) -> str:
    return f"Entry {entry.number} claims {format_time(entry.time)}"


def _without_certificates(entries: Iterable[Entry], verdict: Verdict) -> Verdict:
    verdict.result = "not checked"
    if count := sum(entry.timestamp is not None for entry in entries):
        found = f"There is no certificate to check {plural(count, 'timestamp')} against"
        return verdict.conclude(f"{found}. Give --timestamp-certificates. Times rest on the signer's clock alone.")
    return verdict.conclude("No outside timestamp, so times rest on the signer's clock alone.")


def _conclude(verdict: Verdict, parts: list[StampedPart], contradictions: list[str], rest: _Waiting | None) -> Verdict:
    verdict.facts = {"parts": msgspec.to_builtins(parts), "contradictions": contradictions}
    if verdict.faults:
        verdict.notes.append("If an earlier authority made these, add its root to the certificates.")
    if not parts:
        if not verdict.faults:
            verdict.could_not_check("No timestamp covers these entries. `archiver timestamp` gets one.")
        return verdict.conclude("")
    verdict.notes += contradictions[:_MOST_NOTED]
    by_lag = sorted(parts, key=lambda part: part.lag_seconds, reverse=True)
    verdict.notes += [_in_words(part) for part in sorted(by_lag[:_MOST_NOTED], key=lambda part: part.first_entry)]
    if unlisted := by_lag[_MOST_NOTED:]:
        verdict.notes.append(f"And {len(unlisted):,} more, none with a longer lag: --json lists them all.")
    newest = parts[-1]
    if rest and (unstamped := rest.last.snapshot - newest.snapshot):
        verdict.notes.append(f"No timestamp covers the {plural(unstamped, 'snapshot')} since then.")
    summary = (
        f"By {plural(len(parts), 'valid timestamp')}, the log up to snapshot {newest.snapshot} existed at "
        f"{format_time(newest.existed_by)}. The longest lag behind a claimed time is {_lag(by_lag[0])}."
    )
    if contradictions and not verdict.faults:
        # An honest clock can be wrong too, and the log cannot be changed, so this is told and is no failure.
        verdict.result = "reported"
        summary = f"The authority contradicts the log's times: its clock was wrong, or it was backdated. {summary}"
    return verdict.conclude(summary)


def _lag(part: StampedPart) -> str:
    return format_duration(timedelta(seconds=part.lag_seconds))


def _in_words(part: StampedPart) -> str:
    first, last = part.first_entry, part.last_entry
    entries = f"Entry {first}" if first == last else f"Entries {first} to {last}"
    return (
        f"{entries} existed by {format_time(part.existed_by)}, {_lag(part)} after the earliest time claimed there, "
        f"{format_time(part.claimed_from)}."
    )
