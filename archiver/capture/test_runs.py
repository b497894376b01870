"""Choosing which test runs to read.

Bland lists a disposition's newest 100 with their counts of corrections, which tell which have changed.
Older ones are fetched by id, in rotation. And each is read again once in `reread_days`, whatever its count says.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from archiver.bland import shapes
from archiver.bland.api import MOST_TEST_RUNS, Bland
from archiver.bland.errors import NotFoundError
from archiver.bland.where import Where
from archiver.capture.agents import Disposition
from archiver.capture.failures import Failures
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


@dataclass
class TestRuns:
    """Call `fetch_list` for each disposition, and then `read`."""

    bland: Bland
    recorder: Recorder
    failures: Failures
    progress: Progress
    options: Options
    backlog: int = 0
    """The test runs whose turn had come, but that did not fit in this snapshot."""
    _listings: list[_Listing] = field(default_factory=list)

    async def fetch_list(self, disposition: Disposition) -> None:
        where = disposition.where
        if not (disposition.listed or self.options.full or self._has_anything_left(where)):
            return
        with self.failures.attempt("test runs", where):
            try:
                self._store_list(where, await self.bland.test_runs(where))
            except NotFoundError as error:
                if disposition.listed or not error.denies("disposition", "agent"):
                    raise
                self._mark_disposition_gone(where)

    async def read(self) -> None:
        listed = {where: fields for listing in self._listings for where, fields in listing.listed.items()}
        polled = self._next_in_rotation([where for listing in self._listings for where in listing.unlisted])
        rereads = [self._due_for_reread(listing) for listing in self._listings]
        due = {where for chosen, _ in rereads for where in chosen}

        async def read_one(where: Where) -> None:
            with self.failures.attempt(_TOPIC, where):
                fields = listed.get(where) or await self._poll(where)
                thorough = where in due or self.failures.is_outstanding(_TOPIC, where)
                if fields and (thorough or not is_read(self.recorder.versions, where)):
                    await RowReader(self.bland, self.recorder, where, self.options.workers, thorough).read(fields)

        await for_each(dict.fromkeys([*listed, *polled, *sorted(due)]), read_one, self._readers(listed.values()))
        if polled:
            self.progress.unlisted_cursor = _place(polled[-1])
        # One that failed has an open gap, which gets it read again.
        for listing, (_, reread_to) in zip(self._listings, rereads, strict=True):
            self.progress.disposition(listing.disposition).reread_to = reread_to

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
        listing = _Listing(disposition, {disposition._replace(test_run_id=fields.id): fields for fields in found})
        for key, version in stored.items():
            test_run = disposition._replace(test_run_id=last_id_in(key))
            if test_run not in listing.listed:
                (listing.missing if version.missing else listing.unlisted).append(test_run)
        self._listings.append(listing)

    async def _poll(self, where: Where) -> shapes.TestRun | None:
        try:
            body = await self.bland.test_run(where)
        except NotFoundError as error:
            if not error.denies("test run"):
                raise
            self._mark_test_run_gone(where)
            return None
        disposition = where._replace(test_run_id=None)
        found = self.recorder.store_children("test_run", [body], shapes.TestRun, disposition, whole=False)
        return found[0] if found else None

    def _has_anything_left(self, disposition: Where) -> bool:
        """Whether a deleted disposition still has something that is not marked missing."""
        return any(
            not stored.missing
            for kind in ("test_run", "disposition_version")
            for stored in self.recorder.versions.under(kind, key_of(*disposition)).values()
        )

    def _mark_disposition_gone(self, disposition: Where) -> None:
        versions = self.recorder.versions
        for key in versions.under("test_run", key_of(*disposition)):
            self._mark_test_run_gone(disposition._replace(test_run_id=last_id_in(key)))
        for kind in ("disposition_version", "backfill"):
            self.recorder.mark_missing(versions.under(kind, key_of(*disposition)).values())
        self.failures.forget(disposition)

    def _mark_test_run_gone(self, where: Where) -> None:
        versions = self.recorder.versions
        self.recorder.mark_missing([versions.get("test_run", key_of(*where))])
        for kind in ("test_row", "annotation"):
            self.recorder.mark_missing(versions.under(kind, key_of(where.test_run_id)).values())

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
        every = [*listing.listed, *listing.unlisted, *listing.missing]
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
