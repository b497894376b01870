"""The state of the whole job: how fresh each part is, and what the archive is known to lack.

To add a part, give `Status` a field, and show it in cli/status.py and in metrics.py. The JSON follows by itself.
"""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from msgspec import Struct

from archiver.capture.progress import Progress, load_progress
from archiver.config import Config
from archiver.index.digests import id_digest
from archiver.monitoring.jobs import Job, capture_history, read_jobs
from archiver.queries.archive import Archive
from archiver.repository.writer_lock import locked_since
from archiver.store.damage import read_known_damage
from archiver.store.log import Log
from archiver.verification.coverage import Coverage, read_coverage

_MOST_GAPS_LISTED = 100


class AgentStatus(Struct):
    agent_id: str
    name: str | None
    last_complete: datetime | None


class Hold(Struct):
    name: str
    reason: str
    placed_at: datetime
    placed_by: str


class Status(Struct):
    archive: str
    read_at: datetime
    snapshot: int
    status: str | None
    finished_at: datetime | None
    last_complete: datetime | None
    """The oldest of the agents' last complete captures."""
    age_seconds: int | None
    stale: bool | None
    """Whether any job is. None if no limit was given."""
    jobs: list[Job]
    locked_since: datetime | None
    agents: list[AgentStatus]
    coverage: Coverage | None
    """None if damage has left the tables short of rows."""
    on_every_channel: list[str]
    """The keys of the dispositions that name no channels, and so also run where results cannot be read."""
    holds: list[Hold]
    """Those in force."""
    backlog: dict[str, int]
    open_gaps: dict[str, int]
    gaps: list[dict[str, Any]]
    """The newest of each kind."""
    damage: list[str]
    """What is wrong with each file that is known to be damaged."""


def read_status(root: Path, config: Config | None, now: datetime, max_age: timedelta | None) -> Status:
    log = Log(root)
    entry, progress = log.snapshot_entry(log.head.snapshot), load_progress(log)
    with Archive(root, entry.snapshot or None, despite_damage=True) as archive:
        agents = _watched_agents(archive, progress)
        times = [agent.last_complete for agent in agents] or [_time(progress.complete_at)]
        last_complete = None if None in times else min(filter(None, times))
        jobs = read_jobs(log, config, capture_history(archive, last_complete), now, max_age)
        open_gaps, gaps = _open_gaps(archive)
        coverage = None if archive.lacking else read_coverage(archive, now=now)
        on_every_channel = _on_every_channel(archive)
        holds = archive.sql("SELECT name, reason, placed_at, placed_by FROM holds WHERE in_force ORDER BY 1").fetchall()
    counts = entry.capture.counts if entry.capture else {}
    return Status(
        archive=str(log.root),
        read_at=now,
        snapshot=entry.snapshot,
        status=entry.capture.status if entry.capture else None,
        finished_at=entry.time if entry.capture else None,
        last_complete=last_complete,
        age_seconds=int((now - last_complete).total_seconds()) if last_complete else None,
        stale=None if max_age is None else any(job.stale for job in jobs),
        jobs=jobs,
        locked_since=locked_since(log.root),
        agents=agents,
        coverage=coverage,
        on_every_channel=on_every_channel,
        holds=[Hold(*hold) for hold in holds],
        backlog={name: counts.get(f"backlog_{name}", 0) for name in ("calls", "test_runs")},
        open_gaps=open_gaps,
        gaps=gaps,
        damage=sorted({*read_known_damage(log.root).values(), *map(str, archive.lacking)}),
    )


def _watched_agents(archive: Archive, progress: Progress) -> list[AgentStatus]:
    return [
        AgentStatus(agent_id, name, _time(known.complete_at))
        for agent_id, name in archive.sql("SELECT agent_id, name FROM agents ORDER BY name, agent_id").fetchall()
        if (known := progress.agents.get(id_digest(agent_id))) and known.watched
    ]


def _on_every_channel(archive: Archive) -> list[str]:
    found = archive.sql("""
        SELECT DISTINCT coalesce(d.key, d.disposition_id)
        FROM dispositions AS d JOIN disposition_versions AS v ON v.version_id = d.published_version_id
        WHERE d.missing_since IS NULL AND d.state IS DISTINCT FROM 'disabled' AND (v.definition ->> 'channels') IS NULL
        ORDER BY 1
    """)
    return [key for (key,) in found.fetchall()]


def _open_gaps(archive: Archive) -> tuple[dict[str, int], list[dict[str, Any]]]:
    """How many there are of each kind, and the newest."""
    found = archive.sql(f"""
        SELECT count(*) OVER (PARTITION BY kind) AS n, * EXCLUDE (is_open, closed_snapshot, closed_at, record_seq)
        FROM gaps WHERE is_open
        QUALIFY row_number() OVER (PARTITION BY kind ORDER BY record_seq DESC) <= {_MOST_GAPS_LISTED}
        ORDER BY kind, record_seq DESC
    """)
    gaps = [dict(zip(found.columns, row, strict=True)) for row in found.fetchall()]
    return {gap["kind"]: gap.pop("n") for gap in gaps}, gaps


def _time(seconds: int | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
