import click

from archiver.cli.compare_text import tell_comparison
from archiver.cli.context import Locations, at_option, json_option, pass_locations
from archiver.cli.printing import show_json
from archiver.queries.archive import open_archive
from archiver.queries.compare import compare

_MEMORY = "256MB"


@click.command("compare")
@click.argument("a")
@click.argument("b")
@click.option("--disposition", metavar="NAME", help="Whose version numbers they are: an id, key or name.")
@click.option(
    "--limit",
    type=click.IntRange(0, 10_000),
    default=20,
    show_default=True,
    metavar="N",
    help="The most answers to list as regressed, and as needing review. The counts are of all.",
)
@at_option
@json_option
@pass_locations
def command(
    locations: Locations, a: str, b: str, disposition: str | None, limit: int, at: str | None, as_json: bool
) -> None:
    """Compare two test runs or versions on the calls that they share.

    A is the older and B the newer. Each is a test run's id, or a version of a
    disposition: call_review@2, or just 2 where that is clear.
    """
    with open_archive(locations.archive(), at, memory=_MEMORY) as archive:
        comparison = compare(archive, a, b, disposition=disposition, limit=limit)
    (show_json if as_json else tell_comparison)(comparison)
