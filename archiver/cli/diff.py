import click

from archiver.cli.context import Locations, json_option, pass_locations
from archiver.cli.diff_text import tell_diff
from archiver.cli.printing import show_json
from archiver.queries.diff import diff_snapshots


@click.command("diff")
@click.argument("start", metavar="FROM")
@click.argument("end", metavar="[TO]", required=False)
@click.option(
    "--limit",
    type=click.IntRange(1, 10_000),
    default=20,
    show_default=True,
    metavar="N",
    help="The most changes to list of each kind. The summary counts them all.",
)
@json_option
@pass_locations
def command(locations: Locations, start: str, end: str | None, limit: int, as_json: bool) -> None:
    """Show what changed between two snapshots.

    FROM and TO are snapshot numbers or times in UTC. FROM may be 0, the empty
    archive, and TO defaults to the newest snapshot.
    """
    diff = diff_snapshots(locations.archive(), start, end, limit)
    (show_json if as_json else tell_diff)(diff)
