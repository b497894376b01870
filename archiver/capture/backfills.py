"""Following backfills, which replace production results without any other sign."""

from urllib.parse import unquote

from archiver.bland import shapes
from archiver.bland.api import Where
from archiver.bland.errors import NotFoundError
from archiver.capture import spans
from archiver.capture.discovery import Disposition
from archiver.capture.index import position, seconds_of
from archiver.capture.progress import digest
from archiver.capture.recorder import key_of
from archiver.capture.run import DAY, Run

_REREAD_WHILE_RUNNING = 3600
_GAP = "backfill_window_unknown"


async def poll_backfills(run: Run, disposition: Disposition) -> None:
    where = disposition.where
    with run.scope("backfills", where, optional=True):
        held = run.held("backfill", shapes.Backfill, where)
        unfinished = {job.id: job for job, missing in held if not missing and job.status not in shapes.FINISHED}
        ended = {job.id for job, missing in held if job.status in shapes.FINISHED}

        def store(body: bytes) -> None:
            for job, _ in run.store_children("backfill", [body], shapes.Backfill, where, whole=False):
                unfinished.pop(job.id, None)
                if job.id not in ended or job.status not in shapes.FINISHED:
                    _schedule(run, where, job, job.status in shapes.FINISHED)

        for version_id in _versions_to_poll(run, disposition):
            if body := await run.bland.newest_backfill(where, version_id):
                store(body)
        for job in [job for job, _ in held] if run.full else list(unfinished.values()):
            try:
                store(await run.bland.backfill(where, job.id))
            except NotFoundError as error:
                if not error.reason:
                    raise
                run.recorder.mark_missing(filter(None, [run.index.get("backfill", key_of(*where, job.id))]))
                if job.id in unfinished:
                    _schedule(run, where, job, ended=True)


def _versions_to_poll(run: Run, disposition: Disposition) -> list[str]:
    """The published version, and the others one at a time; all of them at first sight."""
    published = [disposition.published_version_id] if disposition.published_version_id else []
    keys = run.index.under("disposition_version", key_of(*disposition.where))
    others = [version for key in keys if (version := unquote(key.rpartition("/")[2])) not in published]
    progress = run.progress.disposition(key_of(*disposition.where))
    turn, progress.versions_polled = progress.versions_polled, progress.versions_polled + 1
    return published + (others if run.full or not turn or not others else [others[turn % len(others)]])


def _schedule(run: Run, where: Where, job: shapes.Backfill, ended: bool) -> None:
    read_at = run.progress.disposition(key_of(*where)).backfills_read_at
    window = _window(job)
    if window is None:
        detail = (
            f"Backfill {job.id} does not say which calls it scored. "
            "`archiver snapshot --full` finds them, as in time does the rolling re-read."
        )
        run.recorder.set_gap(_GAP, where, detail, job.id)
        return
    run.recorder.set_gap(_GAP, where, None, job.id)
    last = read_at.get(digest(job.id))
    if ended:
        read_at.pop(digest(job.id), None)
    elif job.status == "queued" or (last is not None and 0 <= run.now - last < _REREAD_WHILE_RUNNING):
        return
    else:
        read_at[digest(job.id)] = run.now
    agent = run.progress.agent(where.agent_id or "")
    agent.backfilled = spans.add(agent.backfilled, *window)


def _window(job: shapes.Backfill) -> tuple[int, int] | None:
    window = job.window if isinstance(job.window, dict) else {}
    start, end = seconds_of(window.get("start")), seconds_of(window.get("end"))
    if start is None or end is None or end < start:
        return None
    only_a_date = len(window["end"]) <= len("2026-01-31")
    return position(start), position(end + (DAY if only_a_date else 1))


def close_covered_gaps(run: Run, disposition: Where) -> None:
    """Call when the agent owes no re-read: a job that ended before the last whole pass is covered by it."""
    for job, missing in run.held("backfill", shapes.Backfill, disposition):
        if run.recorder.has_gap(_GAP, disposition, job.id) and (missing or job.status in shapes.FINISHED):
            held = run.index.get("backfill", key_of(*disposition, job.id))
            assert held
            if run.full or run.writer.read(held.seq).observed_at / 1e6 + run.reread_period < run.now:
                run.recorder.set_gap(_GAP, disposition, None, job.id)
