"""Choosing which test runs to read.

Bland lists a disposition's newest 100 with their counts of corrections, which tell which have changed.
Older ones are fetched by id, in rotation. And each is read again once in `reread_days`, whatever its count says.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from archiver.bland import shapes
from archiver.bland.api import MOST_TEST_RUNS, Bland
from archiver.bland.errors import BlandError, NotFoundError
from archiver.bland.where import Where
from archiver.capture.agents import Disposition
from archiver.capture.doubts import UNCONFIRMED
from archiver.capture.failures import Failures
from archiver.capture.judges import Judges
from archiver.capture.options import Options
from archiver.capture.progress import Progress
from archiver.capture.record_keys import key_of, last_id_in
from archiver.capture.recorder import Recorder
from archiver.capture.rows import RowReader, is_read
from archiver.capture.tasks import for_each
from archiver.index.digests import id_digest

_MOST_POLLED_BY_ID = 100
_MOST_REREAD_PER_DISPOSITION = 25
_MOST_CELLS_IN_FLIGHT = 25_000
_TOPIC = "the test run"


@dataclass
class _Listing:
    """One disposition's test runs."""

    disposition: Where
    listed: dict[Where, shapes.TestRun]
    unlisted: list[Where] = field(default_factory=list)
    missing: list[Where] = field(default_factory=list)
    is_deleted: bool = False

    @property
    def every(self) -> list[Where]:
        return [*self.listed, *self.unlisted, *self.missing]


@dataclass
class TestRuns:
    """Call `fetch_list` for each disposition, and then `read`."""

    bland: Bland
    recorder: Recorder
    failures: Failures
    progress: Progress
    options: Options
    judges: Judges
    backlog: int = 0
    """The test runs whose turn had come, but that did not fit in this snapshot."""
    _listings: list[_Listing] = field(default_factory=list)

    async def fetch_list(self, disposition: Disposition) -> None:
        """A deleted disposition has no list, but its test runs may stay readable by id."""
        where = disposition.where
        if not (disposition.listed or self.options.full or self._has_versions_left(where)):
            self._add_listing(where, None)
            return
        with self.failures.attempt("test runs", where):
            try:
                self._store_list(where, await self.bland.test_runs(where))
            except NotFoundError as error:
                if disposition.listed or not error.denies("disposition", "agent"):
                    raise
                self.recorder.mark_missing(self.recorder.versions.under("disposition_version", key_of(*where)).values())
                self.recorder.doubts.forget(where)
                self.failures.forget(where)
                self._add_listing(where, None)

    async def read(self) -> None:
        listed = {where: fields for listing in self._listings for where, fields in listing.listed.items()}
        deleted = {listing.disposition for listing in self._listings if listing.is_deleted}
        polled = self._next_in_rotation([where for listing in self._listings for where in self._may_change(listing)])
        rereads = [self._due_for_reread(listing) for listing in self._listings]
        due = {where for chosen, _ in rereads for where in chosen}
        due |= {where for listing in self._listings for where in self._in_doubt(listing)}

        async def read_one(where: Where) -> None:
            with self.failures.attempt(_TOPIC, where):
                fields = listed.get(where) or await self._poll(where, where._replace(test_run_id=None) in deleted)
                if where in listed:
                    self.recorder.mark_doubtfully_missing("test_run", where, [])
                thorough = where in due or self.failures.is_outstanding(_TOPIC, where)
                if fields and (thorough or not is_read(self.recorder.versions, where)):
                    await RowReader(self.bland, self.recorder, where, self.options.workers, thorough).read(fields)

        await for_each(dict.fromkeys([*listed, *polled, *sorted(due)]), read_one, self._readers(listed.values()))
        if polled:
            self.progress.unlisted_cursor = _place(polled[-1])
        # One that failed has an open gap, which gets it read again.
        for listing, (_, reread_to) in zip(self._listings, rereads, strict=True):
            progress = self.progress.disposition(listing.disposition)
            progress.reread_to, progress.deleted = reread_to, listing.is_deleted

    def _store_list(self, disposition: Where, bodies: list[bytes]) -> None:
        recorder = self.recorder
        stored = recorder.versions.under("test_run", key_of(*disposition))
        found = recorder.store_children("test_run", bodies, shapes.TestRun, disposition, whole=False)
        if len(found) == len(bodies):
            recorder.gaps.close_mended("test_run", disposition)
        if len(bodies) < MOST_TEST_RUNS:
            recorder.gaps.set("capped_list", disposition, None, "test runs")
        elif found and key_of(*disposition, found[-1].id) not in stored:
            detail = f"Bland lists only the newest {MOST_TEST_RUNS} test runs. Older ones may never have been seen."
            recorder.gaps.set("capped_list", disposition, detail, "test runs")
        for body in bodies:
            self.judges.want(disposition, body)
        listing = self._add_listing(disposition, found)
        is_short = len(bodies) == len(found) < MOST_TEST_RUNS and bool(listing.unlisted)
        detail = "Bland's list of test runs left out some that it showed before, so it may lack new ones too."
        recorder.gaps.set(UNCONFIRMED, disposition, detail if is_short else None, "test runs")

    def _add_listing(self, disposition: Where, found: list[shapes.TestRun] | None) -> _Listing:
        listed = {disposition._replace(test_run_id=fields.id): fields for fields in found or []}
        listing = _Listing(disposition, listed, is_deleted=found is None)
        for key, version in self.recorder.versions.under("test_run", key_of(*disposition)).items():
            test_run = disposition._replace(test_run_id=last_id_in(key))
            if test_run not in listed:
                (listing.missing if version.missing else listing.unlisted).append(test_run)
        self._listings.append(listing)
        return listing

    def _in_doubt(self, listing: _Listing) -> list[Where]:
        """When a disposition goes or comes back, each test run that it does not list is asked about by id."""
        if listing.is_deleted != self.progress.disposition(listing.disposition).deleted:
            return listing.unlisted + listing.missing
        failed = [where for where in listing.missing if self.failures.is_outstanding(_TOPIC, where)]
        return failed + [where for where in listing.every if self.recorder.doubts.is_due(where)]

    def _may_change(self, listing: _Listing) -> list[Where]:
        """Of the unlisted ones. Nobody corrects those of a deleted disposition."""
        versions = self.recorder.versions
        return [where for where in listing.unlisted if not (listing.is_deleted and is_read(versions, where))]

    async def _poll(self, where: Where, is_owner_deleted: bool) -> shapes.TestRun | None:
        recorder = self.recorder
        try:
            body = await self.bland.test_run(where)
        except NotFoundError as error:
            if not (error.denies("test run") or (is_owner_deleted and error.denies("disposition", "agent"))):
                raise
            self._mark_test_run_gone(where, is_owner_deleted)
            return None
        disposition = where._replace(test_run_id=None)
        found = recorder.store_children("test_run", [body], shapes.TestRun, disposition, whole=False)
        if not found:
            raise BlandError("Bland's answer is no test run.")
        recorder.mark_doubtfully_missing("test_run", where, [])
        self.judges.want(disposition, body)
        return found[0]

    def _has_versions_left(self, disposition: Where) -> bool:
        """They are marked missing once Bland denies a disposition that has left the list."""
        versions = self.recorder.versions.under("disposition_version", key_of(*disposition))
        return not all(stored.missing for stored in versions.values())

    def _mark_test_run_gone(self, where: Where, is_owner_deleted: bool) -> None:
        recorder = self.recorder
        stored = recorder.versions.get("test_run", key_of(*where))
        if stored and not stored.missing:
            recorder.doubts.forget(where)
        if is_owner_deleted:  # That is doubted already, and if it returns, so do its test runs.
            recorder.mark_missing([stored])
        else:
            recorder.mark_doubtfully_missing("test_run", where, [stored])
        for kind in ("test_row", "annotation"):
            recorder.mark_missing(recorder.versions.under(kind, key_of(where.test_run_id)).values())

    def _readers(self, test_runs: Iterable[shapes.TestRun]) -> int:
        """Fewer at once where they are large: a page of rows with 50 values each runs to tens of megabytes."""
        cells = max((test_run.counted("totalValueCount") or 1 for test_run in test_runs), default=1)
        return max(1, min(self.options.workers, _MOST_CELLS_IN_FLIGHT // max(cells, 1)))

    def _next_in_rotation(self, unlisted: list[Where]) -> list[Where]:
        """A fixed order, resumed where it stopped, takes the least recently checked first."""
        ordered = sorted(unlisted, key=lambda where: (_place(where) <= self.progress.unlisted_cursor, _place(where)))
        if not self.options.full:
            self.backlog += max(0, len(ordered) - _MOST_POLLED_BY_ID)
        return ordered[:_MOST_POLLED_BY_ID]

    def _due_for_reread(self, listing: _Listing) -> tuple[list[Where], int]:
        """Each test run has its own moment in the period. Also returns the time up to which these cover."""
        now, period = self.options.now, self.options.reread_period
        every = listing.every
        since = self.progress.disposition(listing.disposition).reread_to
        if self.options.full:
            return every, now
        if since is None:
            return [], now
        first = max(since, now - period) + 1
        next_moments = sorted((first + (_place(where) - first) % period, where) for where in every)
        due = [(moment, where) for moment, where in next_moments if moment <= now]
        reread_to = now if len(due) <= _MOST_REREAD_PER_DISPOSITION else due[_MOST_REREAD_PER_DISPOSITION - 1][0]
        self.backlog += sum(moment > reread_to for moment, _ in due)
        return [where for moment, where in due if moment <= reread_to], reread_to


def _place(test_run: Where) -> int:
    """A number that is as good as random, and always the same."""
    return id_digest(key_of(*test_run))
