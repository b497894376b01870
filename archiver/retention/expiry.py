"""Destroying the calls that are past the retention period.

Ages go by Bland's clock at both ends. A call is as old as the newest of Bland's times among its records, and
today is no later than the newest time that Bland has shown, so a host clock that is ahead expires nothing early.
"""

import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import partial

import msgspec

from archiver import ranges
from archiver.bland.dates import bland_times
from archiver.errors import HOW_TO_REPAIR, CheckFailedError, UsageError
from archiver.index.database import IndexDamagedError
from archiver.ranges import Ranges
from archiver.repository.repository import Repository
from archiver.retention.attribution import Attribution, refuse_call_ids_in
from archiver.retention.call_records import CallRecords, find_call_records
from archiver.retention.holds import Holds
from archiver.retention.search import Progress, Search
from archiver.store.entries import expiry_key
from archiver.store.records import Draft

_CALLS_AT_ONCE = 20_000
_KEEP = re.compile(r"0*([1-9][0-9]{0,4}) ?(?:(y|yrs?|years?)|d|days?)")
_LONGEST_YEARS = 200


class Expiry(msgspec.Struct):
    """What an expiry does or would do."""

    keep: str
    today: datetime | None = None
    """None if the archive has none of Bland's times."""
    cutoff: datetime | None = None
    expired: bool = False
    calls: int = 0
    records: dict[str, int] = {}
    """Versions of each kind that go."""
    held_calls: int = 0
    held: dict[str, int] = {}
    """How many calls that are old enough each hold keeps."""
    kept_by_newer_records: int = 0
    """Calls from before the cut-off with a later result, test run or correction."""
    calls_in_damaged_files: int = 0
    entry: int | None = None
    entry_hash: str | None = None


def cutoff_of(keep: str, today: datetime) -> datetime:
    parts = _KEEP.fullmatch(keep.strip().lower())
    if not parts or int(parts[1]) > _LONGEST_YEARS * (1 if parts[2] else 365):
        raise UsageError(f'`retention.keep` is {keep!r}. Write it in whole years or days, like "6y" or "180d".')
    if not parts[2]:
        return today - timedelta(days=int(parts[1]))
    is_leap_day = (today.month, today.day) == (2, 29)
    return today.replace(year=today.year - int(parts[1]), day=28 if is_leap_day else today.day)


def expire(
    repository: Repository, keep: str, as_of: datetime | None, who: Attribution, for_real: bool, progress: Progress
) -> Expiry:
    """`as_of` stands in for Bland's newest time, for an organization that no longer makes calls."""
    now = repository.clock()
    cutoff_of(keep, now)
    if as_of and as_of > now:
        raise UsageError("--as-of is in the future by this machine's clock. Give today's date or an earlier one.")
    try:
        plan = _Plan(repository, keep, as_of, who, progress)
    except IndexDamagedError:
        repository.discard_index()
        plan = _Plan(repository, keep, as_of, who, progress)
    summary = plan.summary
    summary.expired = for_real
    if for_real and plan.stubs:
        entry = repository.erase([plan.record(who)], partial(progress, "Writing record files again"))
        summary.entry, summary.entry_hash = entry.number, repository.log.hash(entry.number)
    return summary


class _Plan:
    def __init__(
        self, repository: Repository, keep: str, as_of: datetime | None, who: Attribution, progress: Progress
    ) -> None:
        self._repository = repository
        self._search = Search(repository.log, repository.index, progress)
        if repository.followers.unread():
            fault = next(iter(repository.damage.faults.values()), "A record file is damaged.")
            raise CheckFailedError(f"{fault} It may show any call to be recent, so nothing expired. {HOW_TO_REPAIR}")
        self._holds = Holds(self._search)
        refuse_call_ids_in(who, self._search)
        self._test_run_times: dict[str, float] = {}
        self._rows: Counter[tuple[str, int]] = Counter()
        self._revisions: Counter[tuple[str, int]] = Counter()
        """Both by test run and snapshot."""
        self.stubs: Ranges = []
        self.summary = Expiry(keep, today=as_of or self._blands_today())
        if self.summary.today:
            self.summary.cutoff = cutoff = cutoff_of(keep, self.summary.today)
            for call_ids in repository.index.places.calls_not_created_since(cutoff.timestamp(), _CALLS_AT_ONCE):
                self._consider(call_ids, cutoff.timestamp())

    def record(self, who: Attribution) -> Draft:
        summary = self.summary
        assert summary.cutoff
        test_runs = [
            {"test_run_id": key[0], "snapshot": key[1], "rows": self._rows[key], "revisions": self._revisions[key]}
            for key in sorted(self._rows.keys() | self._revisions.keys())
        ]
        body = {
            "expired_by": who.by,
            "login": who.login,
            "keep": summary.keep,
            "cutoff": summary.cutoff,
            "calls": summary.calls,
            "held_calls": summary.held_calls,
            "test_runs": test_runs,
            "record_ranges": self.stubs,
        }
        return Draft("expiry", expiry_key(summary.cutoff, self._repository.next_seq), msgspec.json.encode(body))

    def _blands_today(self) -> datetime | None:
        """A time in this machine's future is passed over, so that one wrong record cannot age the archive."""
        places, now = self._repository.index.places, self._repository.clock().timestamp()
        seqs = [places.newest_call(not_after=now), places.last_stored("annotation"), places.last_stored("test_run")]
        records = filter(None, map(self._repository.read, filter(None, seqs)))
        times = [seconds for record in records for seconds in bland_times(record.body) if 0 < seconds <= now]
        return datetime.fromtimestamp(int(max(times)), UTC) if times else None

    def _consider(self, call_ids: list[str], cutoff: float) -> None:
        summary, calls = self.summary, find_call_records(self._search, call_ids)
        self._learn_test_run_times(calls)
        self._holds.refuse_if_unreadable()
        in_damaged_files = self._search.calls_in_damaged_files(call_ids)
        if self._search.unknown_damage():  # The index failed on the way.
            in_damaged_files = set(call_ids)
        summary.calls_in_damaged_files += len(in_damaged_files)
        going = {}
        for call_id, call in calls.items():
            if call_id in in_damaged_files or not call.records:
                continue
            times = self._times(call)
            if max(times) >= cutoff:
                summary.kept_by_newer_records += min(times) < cutoff
            elif names := self._holds.on(call):
                summary.held_calls += 1
                summary.held = dict(Counter(summary.held) + Counter(names))
            else:
                going[call_id] = call
        self._add(going)

    def _add(self, going: dict[str, CallRecords]) -> None:
        kinds: dict[int, str] = {}
        others = {id_ for call in going.values() for item in call.unreadable for id_ in item.ids} - going.keys()
        staying = {call.call_id for call in find_call_records(self._search, others).values() if call.is_known}
        for call in going.values():
            items = [item for item in call.unreadable if not item.ids & staying]
            kinds |= {record.seq: record.kind for item in items for record in item.records}
            kinds |= {record.seq: record.kind for record in call.records}
            for first, last in call.versions("test_row"):
                self._rows[first.context["test_run_id"], first.snapshot] += not last.missing
            for _, first, last, uncaptured in call.revisions():
                if not last.missing:
                    self._revisions[first.context["test_run_id"], first.snapshot] += 1 + len(uncaptured)
        self.summary.calls += len(going)
        self.summary.records = dict(Counter(self.summary.records) + Counter(kinds.values()))
        self.stubs = ranges.union([*self.stubs, *ranges.of(kinds)])

    def _learn_test_run_times(self, calls: dict[str, CallRecords]) -> None:
        rows = (record for call in calls.values() for record in call.records if record.kind == "test_row")
        unknown = {row.context["test_run_id"] for row in rows} - self._test_run_times.keys()
        for test_run_id, record in self._search.newest_versions("test_run", unknown).items():
            if times := bland_times(record.body):
                self._test_run_times[test_run_id] = times[0]

    def _times(self, call: CallRecords) -> list[float]:
        """A result or correction with no readable time counts from when it was stored, as it can be no newer."""
        times = []
        for record in call.records:
            if record.kind == "test_row":  # A row has no time but its test run's.
                times.append(self._test_run_times.get(record.context["test_run_id"], record.observed))
            elif record.kind in ("production_run", "annotation"):
                times += record.times or [record.observed]
            else:
                times += record.times
        return times or [record.observed for record in call.records]
