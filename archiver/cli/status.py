from datetime import datetime, timedelta
from typing import Any

import click

from archiver.cli.context import Locations, json_option, pass_locations
from archiver.cli.printing import show, show_json, show_table, show_wrapped
from archiver.errors import HOW_TO_REPAIR, CheckFailedError, UsageError
from archiver.monitoring.jobs import Job
from archiver.monitoring.status import Status, read_status
from archiver.text import bulleted, plural
from archiver.times import format_duration, format_time, parse_duration, utc_now
lazy from archiver.monitoring.metrics import as_metrics

_GAPS_SHOWN_PER_KIND = 3
_SHORTFALLS_SHOWN = 10
_LONG_TO_HOLD_THE_LOCK = timedelta(hours=1)


@click.command("status")
@click.option(
    "--max-age", metavar="AGE", help="Exit 5 if capture or a scheduled export has not succeeded within this, e.g. 2h."
)
@json_option
@click.option("--prometheus", is_flag=True, help="Print metrics for node_exporter's textfile collector.")
@pass_locations
def command(locations: Locations, max_age: str | None, as_json: bool, prometheus: bool) -> None:
    """Show when each job last succeeded, and what the archive lacks."""
    if as_json and prometheus:
        raise UsageError("Give either --json or --prometheus.")
    limit = None if max_age is None else parse_duration(max_age)
    status = read_status(locations.archive(), locations.config_if_any(), utc_now(), limit)
    if prometheus:
        show(as_metrics(status).removesuffix("\n"))
    elif as_json:
        show_json(status)
    else:
        _show_all(status)
    if status.stale:
        raise CheckFailedError(_why_stale(status, str(max_age)))


def _show_all(status: Status) -> None:
    _show_snapshot(status)
    _show_jobs(status)
    _show_agents(status)
    _show_coverage(status)
    _show_channels(status)
    _show_backlog(status)
    _show_gaps(status)
    _show_holds(status)
    _show_damage(status)


def _when(moment: datetime | None, status: Status) -> str:
    if moment is None:
        return "never"
    if moment - status.read_at > timedelta(minutes=1):
        return f"{format_time(moment)} (in the future: check the clock)"
    return f"{format_time(moment)} ({format_duration(status.read_at - moment)} ago)"


def _title(job: Job) -> str:
    return f"export {job.name!r}" if job.kind == "export" else job.name


def _show_snapshot(status: Status) -> None:
    if status.snapshot:
        show(f"Snapshot {status.snapshot} is {status.status}, finished {_when(status.finished_at, status)}.")
    else:
        show("No snapshot has been taken. Run `archiver snapshot`.")
    if status.locked_since:
        show(_about_the_lock(status.locked_since, status))
    show()


def _about_the_lock(since: datetime, status: Status) -> str:
    said = f"A writer has held the lock since {_when(since, status)}."
    if status.read_at - since < _LONG_TO_HOLD_THE_LOCK:
        return said
    return (
        f"{said} That is too long for a routine snapshot, and no other can start. "
        f"If it is stuck, stop it, which is safe: `fuser {status.archive}/lock` finds it."
    )


def _show_jobs(status: Status) -> None:
    rows = [(_title(job), _when(job.last_success, status), job.failures_in_a_row) for job in status.jobs]
    show_table(["job", "last success", "failures in a row"], rows)
    for job in status.jobs:
        if job.problem:
            show_wrapped("  - ", f"{_title(job)}: {job.problem}")
    show()


def _show_agents(status: Status) -> None:
    if rows := [(agent.name or agent.agent_id, _when(agent.last_complete, status)) for agent in status.agents]:
        show_table(["agent", "last complete capture"], rows)
        show()


def _show_coverage(status: Status) -> None:
    if not status.coverage:
        show("Coverage: could not check, because of the damage below.")
        return
    headline = status.coverage.headline
    show_wrapped("Coverage: ", headline)
    found = [shortfall.text for shortfall in status.coverage.shortfalls if shortfall.text not in headline]
    for text in found[:_SHORTFALLS_SHOWN]:
        show_wrapped("  - ", text)
    if rest := found[_SHORTFALLS_SHOWN:]:
        show(f'And {len(rest):,} more: archiver sql "FROM coverage"')


def _show_channels(status: Status) -> None:
    if keys := status.on_every_channel:
        which = repr(keys[0]) if len(keys) == 1 else f"{len(keys):,} dispositions"
        show_wrapped(
            "Channels: ",
            f"API chat is not covered, since Bland gives no list of it, and {which} would run there too. "
            "RCS, WhatsApp and iMessage are covered only as far as Bland lists them with SMS.",
        )


def _show_holds(status: Status) -> None:
    if status.holds:
        show("Holds in force:")
    for hold in status.holds:
        show_wrapped("  - ", f"{hold.name}, placed {format_time(hold.placed_at)} by {hold.placed_by}: {hold.reason}")


def _show_backlog(status: Status) -> None:
    calls, test_runs = plural(status.backlog["calls"], "call"), plural(status.backlog["test_runs"], "test run")
    show(f"Recheck backlog: {calls}, {test_runs}." if any(status.backlog.values()) else "No recheck backlog.")


def _show_gaps(status: Status) -> None:
    show("Open gaps:" if status.gaps else "No open gaps.")
    for kind, count in status.open_gaps.items():
        show(f"  {kind}: {count:,}")
        for gap in [gap for gap in status.gaps if gap["kind"] == kind][:_GAPS_SHOWN_PER_KIND]:
            show_wrapped("    - ", gap["detail"] + _subject(gap))
    if status.gaps:
        show('All of them: archiver sql "FROM gaps WHERE is_open"')


def _subject(gap: dict[str, Any]) -> str:
    for column in ("call_id", "test_run_id", "disposition_id", "agent_id"):
        if gap[column]:
            return f" ({column.removesuffix('_id').replace('_', ' ')} {gap[column]})"
    return ""


def _show_damage(status: Status) -> None:
    if status.damage:
        show(bulleted("Damage, found when it was last looked for:", status.damage) + f"\n{HOW_TO_REPAIR}")
    else:
        show("No known damage.")


def _why_stale(status: Status, max_age: str) -> str:
    lines = []
    for job in status.jobs:
        if job.stale:
            last = f"last succeeded {_when(job.last_success, status)}" if job.last_success else "has never succeeded"
            failures = f", and has failed {plural(job.failures_in_a_row, 'time')}" if job.failures_in_a_row else ""
            lines.append(f"The {_title(job)} {last}{failures}. {job.problem or 'Check that the cron job runs.'}")
    if status.locked_since:
        lines.append(_about_the_lock(status.locked_since, status))
    return bulleted(f"The archive is stale: the limit is {max_age}.", lines)
