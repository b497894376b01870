from datetime import datetime

import click

from archiver.capture.status import read_status
from archiver.cli.context import Locations, json_option, pass_locations
from archiver.cli.printing import show, show_json, show_table, show_wrapped
from archiver.errors import HOW_TO_REPAIR, CheckFailedError
from archiver.text import plural
from archiver.times import format_duration, format_time, parse_duration, utc_now

_GAPS_SHOWN_PER_KIND = 3


@click.command("status")
@click.option("--max-age", metavar="AGE", help="Exit 5 if an agent's last complete capture is older, e.g. 2h.")
@json_option
@pass_locations
def command(locations: Locations, max_age: str | None, as_json: bool) -> None:
    """Show how fresh the archive is, and its open gaps."""

    now = utc_now()
    status = read_status(locations.archive(), now, None if max_age is None else parse_duration(max_age))

    def when(moment: datetime | None) -> str:
        return f"{format_time(moment)} ({format_duration(now - moment)} ago)" if moment else "never"

    if as_json:
        show_json(status)
    elif not status.snapshot:
        show("No snapshot has been taken. Run `archiver snapshot`.")
    else:
        show(f"Snapshot {status.snapshot} is {status.status}, finished {when(status.finished_at)}.\n")
        rows = [(agent.name or agent.agent_id, when(agent.last_complete)) for agent in status.agents]
        if rows:
            show_table(["agent", "last complete capture"], rows)
            show()
        calls, test_runs = (plural(status.backlog["calls"], "call"), plural(status.backlog["test_runs"], "test run"))
        show(f"Recheck backlog: {calls}, {test_runs}." if any(status.backlog.values()) else "No recheck backlog.")
        show("Open gaps:" if status.gaps else "No open gaps.")
        for kind, count in status.open_gaps.items():
            show(f"  {kind}: {count:,}")
            for gap in [gap for gap in status.gaps if gap["kind"] == kind][:_GAPS_SHOWN_PER_KIND]:
                about = next(
                    (
                        f" ({n[:-3].replace('_', ' ')} {gap[n]})"
                        for n in ("call_id", "test_run_id", "disposition_id", "agent_id")
                        if gap[n]
                    ),
                    "",
                )
                show_wrapped("    - ", gap["detail"] + about)
        if status.gaps:
            show('All of them: archiver sql "FROM gaps WHERE is_open"')
    if status.damage and not as_json:
        show("\n  - ".join(["Damage, found when it was last looked for:", *status.damage]) + f"\n{HOW_TO_REPAIR}")
    if status.stale:
        raise CheckFailedError(
            f"The archive is stale: its last complete capture was {when(status.last_complete)}, and the limit is "
            f"{max_age}. Check the cron job and `archiver snapshots`."
        )
