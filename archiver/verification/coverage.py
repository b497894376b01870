"""When the archiver was looking, and what it knows that it lacks."""

from datetime import datetime

from msgspec import Struct

from archiver.queries.archive import Archive


class Outage(Struct):
    start: datetime
    end: datetime


class Coverage(Struct):
    snapshots: dict[str, int]
    """How many of each status."""
    first: datetime | None
    last_complete: datetime | None
    outages: list[Outage]
    """Stretches with no complete snapshot, longer than both an hour and three times the usual interval."""
    open_gaps: dict[str, int]


def read_coverage(archive: Archive) -> Coverage:
    outages = archive.sql("""
        WITH looks AS (
            SELECT lag(finished_at) OVER (ORDER BY snapshot) AS start, finished_at AS stop
            FROM snapshots
            WHERE status = 'complete' OR snapshot IN (1, (SELECT max(snapshot) FROM snapshots))
        ), usual AS (
            SELECT quantile_disc(seconds, 0.5) AS seconds
            FROM (SELECT epoch(finished_at - lag(finished_at) OVER (ORDER BY snapshot)) AS seconds FROM snapshots)
        )
        SELECT start, stop FROM looks, usual
        WHERE epoch(stop) - epoch(start) > greatest(3600, 3 * usual.seconds) ORDER BY start
    """).fetchall()
    [(first, last_complete)] = archive.sql(
        "SELECT min(started_at), max(finished_at) FILTER (status = 'complete') FROM snapshots"
    ).fetchall()
    return Coverage(
        snapshots=dict(archive.sql("SELECT status, count(*) FROM snapshots GROUP BY 1 ORDER BY 1").fetchall()),
        first=first,
        last_complete=last_complete,
        outages=[Outage(*outage) for outage in outages],
        open_gaps=dict(archive.sql("SELECT kind, count(*) FROM gaps WHERE is_open GROUP BY 1 ORDER BY 1").fetchall()),
    )
