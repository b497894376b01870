"""Backfills, which score old calls again."""

from datetime import datetime, timedelta

from archiver.demo import shapes
from archiver.demo.organization.calls import Calls
from archiver.demo.organization.state import atomic
from archiver.demo.shapes import timestamp

BACKFILL_REACH = timedelta(days=400)


class Backfills(Calls):
    @atomic
    def start_backfill(
        self, disposition_id: str, start: datetime | None, end: datetime | None, version_id: str | None = None
    ) -> str:
        """Queue the agent's calls in a window, ends included. With no window, all those within reach."""
        job_id, reach = self.content.uuid(), self.now - BACKFILL_REACH
        earliest, latest = max(start or reach, reach), end or self.now
        call_ids = [
            call_id
            for call_id, created in self._call_times.items()
            if self.owners[call_id] == self.owners[disposition_id] and earliest <= created <= latest
            if call_id not in self.not_completed
        ]
        window = {"start": timestamp(start), "end": timestamp(end)} if start and end else None
        version = self._version(disposition_id, version_id)
        self.backfills[job_id] = shapes.backfill(job_id, version, window, len(call_ids), self.now)
        self.owners[job_id] = disposition_id
        self._awaiting_backfill[job_id] = call_ids
        return job_id

    @atomic
    def advance_backfill(self, job_id: str, count: int | None = None) -> list[str]:
        """Replace the runs of the next calls, or of all that remain, and return those calls' ids."""
        job, waiting = self.backfills[job_id], self._awaiting_backfill[job_id]
        version = self._version(self.owners[job_id], job["versionId"])
        taken = waiting[:count]
        del waiting[:count]
        rescored = [call_id for call_id in taken if call_id in self.calls]
        for call_id in rescored:
            self._start_run(call_id, version, "complete", self.now)
        job["completedSize"] += len(rescored)
        job["failedSize"] += len(taken) - len(rescored)
        job["progress"] = round(1 - len(waiting) / max(job["resolvedSize"], 1), 3)
        if not waiting and job["completedAt"] is None:
            job.update(status="complete", completedAt=timestamp(self.now))
        return rescored

    @atomic
    def fail_backfill(self, job_id: str, code: str, message: str) -> None:
        self._awaiting_backfill[job_id].clear()
        ended = timestamp(self.now)
        self.backfills[job_id].update(status="failed", errorCode=code, errorMessage=message, completedAt=ended)
