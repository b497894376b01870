"""Following backfills, which replace production results without any other sign."""

from dataclasses import dataclass

from archiver.bland import shapes
from archiver.bland.api import Bland
from archiver.bland.errors import NotFoundError
from archiver.bland.vocabulary import FINISHED
from archiver.bland.where import Where
from archiver.capture.agents import Agent, Disposition
from archiver.capture.options import DAY, Options
from archiver.capture.progress import Progress
from archiver.capture.record_keys import key_of, last_id_in
from archiver.capture.recorder import Recorder
from archiver.capture.scheduler import Scheduler
from archiver.index.digests import id_digest
from archiver.times import seconds_of

_REREAD_WHILE_RUNNING = 3600
_GAP = "backfill_window_unknown"


@dataclass
class Backfills:
    """A job's window is queued hourly while it runs, and once more when it is first seen to have ended."""

    bland: Bland
    recorder: Recorder
    scheduler: Scheduler
    progress: Progress
    options: Options

    async def poll(self, agent: Agent, disposition: Disposition) -> None:
        """A deleted disposition shows no new job, but those that are known stay readable by id."""
        where = disposition.where
        known = self.recorder.stored_children("backfill", shapes.Backfill, where)
        unfinished = {job.id: job for job, stored in known if not stored.missing and job.status not in FINISHED}
        ended_before = {job.id for job, _ in known if job.status in FINISHED}

        def store(body: bytes) -> None:
            for job in self.recorder.store_children("backfill", [body], shapes.Backfill, where, whole=False):
                unfinished.pop(job.id, None)
                if job.id not in ended_before or job.status not in FINISHED:
                    self._queue_window(agent, where, job, ended=job.status in FINISHED)

        for version_id in self._versions_to_poll(disposition) if disposition.listed else []:
            if body := await self.bland.active_backfill(where, version_id):
                store(body)
        has_come_back = disposition.listed and self.progress.disposition(where).deleted
        follows_all = self.options.full or has_come_back or self.recorder.doubts.is_due(where, "backfill")
        followed_by_id = [job for job, _ in known] if follows_all else list(unfinished.values())
        denied = []
        for job in followed_by_id:
            try:
                store(await self.bland.backfill(where, job.id))
            except NotFoundError as error:
                if not error.reason:
                    raise
                denied.append(self.recorder.versions.get("backfill", key_of(*where, job.id)))
                if job.id in unfinished:
                    self._queue_window(agent, where, job, ended=True)
        if denied or follows_all:
            self.recorder.mark_doubtfully_missing("backfill", where, denied)

    def close_covered_gaps(self, disposition: Where) -> None:
        """Call when the agent's rolling queue is empty: a job that ended a whole period ago is covered by then."""
        gaps, options = self.recorder.gaps, self.options
        for job, stored in self.recorder.stored_children("backfill", shapes.Backfill, disposition):
            if gaps.is_open(_GAP, disposition, job.id) and (stored.missing or job.status in FINISHED):
                ended_by = self.recorder.time_of(stored)
                if options.full or (ended_by is not None and ended_by + options.reread_period < options.now):
                    gaps.set(_GAP, disposition, None, job.id)

    def _versions_to_poll(self, disposition: Disposition) -> list[str]:
        """The published version, and the others one at a time; all of them at first sight."""
        published = [disposition.published_version_id] if disposition.published_version_id else []
        keys = self.recorder.versions.under("disposition_version", key_of(*disposition.where))
        others = [version for version in map(last_id_in, keys) if version not in published]
        progress = self.progress.disposition(disposition.where)
        turn = progress.versions_polled
        progress.versions_polled += 1
        if self.options.full or turn == 0 or not others:
            return published + others
        return [*published, others[turn % len(others)]]

    def _queue_window(self, agent: Agent, disposition: Where, job: shapes.Backfill, ended: bool) -> None:
        window = _window(job)
        if window is None:
            detail = (
                f"Backfill {job.id} does not say which calls it scored. "
                "`archiver snapshot --full` finds them, as in time does the rolling re-read."
            )
            self.recorder.gaps.set(_GAP, disposition, detail, job.id)
            return
        self.recorder.gaps.set(_GAP, disposition, None, job.id)
        if not ended:
            agent.backfilling.append(window)
        now, read_at = self.options.now, self.progress.disposition(disposition).backfills_read_at
        last = read_at.get(id_digest(job.id))
        if ended:
            read_at.pop(id_digest(job.id), None)
        elif job.status == "queued" or (last is not None and 0 <= now - last < _REREAD_WHILE_RUNNING):
            return
        else:
            read_at[id_digest(job.id)] = now
        self.scheduler.add_backfill(agent, *window)


def _window(job: shapes.Backfill) -> tuple[float, float] | None:
    """From its first second up to, and not including, the one after its last."""
    window = job.window if isinstance(job.window, dict) else {}
    start, end = seconds_of(window.get("start")), seconds_of(window.get("end"))
    if start is None or end is None or end < start:
        return None
    only_a_date = len(window["end"]) <= len("2026-01-31")
    return start, end + (DAY if only_a_date else 1)
