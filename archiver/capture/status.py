"""How fresh the archive is, and what it is known to lack."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from msgspec import Struct

from archiver.capture.progress import load_progress
from archiver.index.digests import id_digest
from archiver.queries.archive import Archive
from archiver.store.damage import read_known_damage
from archiver.store.log import Log

_MOST_GAPS_LISTED = 100
_CLOCK_SLACK = timedelta(minutes=5)


class AgentStatus(Struct):
    agent_id: str
    name: str | None
    last_complete: datetime | None


class Status(Struct):
    snapshot: int
    status: str | None
    finished_at: datetime | None
    last_complete: datetime | None
    """The oldest of the agents' last complete captures."""
    age_seconds: int | None
    stale: bool | None
    agents: list[AgentStatus]
    backlog: dict[str, int]
    open_gaps: dict[str, int]
    gaps: list[dict[str, Any]]
    """The newest of each kind."""
    damage: list[str]
    """What is wrong with each file that is known to be damaged."""


def read_status(root: Path, now: datetime, max_age: timedelta | None) -> Status:
    log = Log(root)
    entry, progress = log.snapshot_entry(log.head.snapshot), load_progress(log)
    with Archive(root, entry.snapshot or None, despite_damage=True) as archive:
        names = archive.sql("SELECT agent_id, name FROM agents ORDER BY name, agent_id").fetchall()
        found = archive.sql(f"""
            SELECT count(*) OVER (PARTITION BY kind) AS n, * EXCLUDE (is_open, closed_snapshot, closed_at, record_seq)
            FROM gaps WHERE is_open
            QUALIFY row_number() OVER (PARTITION BY kind ORDER BY record_seq DESC) <= {_MOST_GAPS_LISTED}
            ORDER BY kind, record_seq DESC
        """)
        rows = found.fetchall()
        gaps = [dict(zip(found.columns[1:], row[1:], strict=True)) for row in rows]
    agents = [
        AgentStatus(agent_id, name, _time(known.complete_at))
        for agent_id, name in names
        if (known := progress.agents.get(id_digest(agent_id))) and known.watched
    ]
    times = [agent.last_complete for agent in agents] or [_time(progress.complete_at)]
    last_complete = None if None in times else min(filter(None, times))
    age = now - last_complete if last_complete else None
    counts = entry.capture.counts if entry.capture else {}
    return Status(
        snapshot=entry.snapshot,
        status=entry.capture.status if entry.capture else None,
        finished_at=entry.time if entry.capture else None,
        last_complete=last_complete,
        age_seconds=None if age is None else int(age.total_seconds()),
        # A capture dated in the future would otherwise hide an outage until the clock caught up.
        stale=None if max_age is None else age is None or not -_CLOCK_SLACK <= age <= max_age,
        agents=agents,
        backlog={name: counts.get(f"backlog_{name}", 0) for name in ("calls", "test_runs")},
        open_gaps={row[1]: row[0] for row in rows},
        gaps=gaps,
        damage=sorted({*read_known_damage(log.root).values(), *map(str, archive.lacking)}),
    )


def _time(seconds: int | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
