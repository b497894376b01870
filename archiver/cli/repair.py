import click

from archiver.cli.context import Locations, pass_locations
from archiver.cli.printing import say
from archiver.errors import CheckFailedError, PartlyDoneError
from archiver.export.plugins import open_storage
from archiver.repository.keys import KeyFiles
from archiver.repository.leftovers import SET_ASIDE
from archiver.repository.replication.repair import repair
from archiver.text import plural

_MOST_LISTED = 20


@click.command("repair")
@click.option(
    "--from", "source", required=True, metavar="COPY", help="A copy of the archive's folder, or s3://BUCKET/PREFIX."
)
@pass_locations
def command(locations: Locations, source: str) -> None:
    """Put back damaged or missing files from a backup or a mirror.

    Each is checked against its signed hash, and the damaged file is kept in the
    archive's set-aside folder. If damage remains, it exits 3, or 5 if it could
    put back nothing; another copy may have the rest.
    """
    config = locations.config_if_any()
    with open_storage(source) as storage:
        repaired = repair(locations.archive(), storage, KeyFiles(config) if config else None)
    for message in repaired.mended:
        say(message)
    if repaired.put_back:
        _say_list(f"Put back {plural(len(repaired.put_back), 'file')} from {source}:", repaired.put_back)
    if repaired.set_aside:
        _say_list(f"Damaged, but no longer needed, and moved to {SET_ASIDE}/:", repaired.set_aside)
    if repaired.faults:
        _say_list(f"Still wrong, since {source} has nothing that mends it:", repaired.faults)
        error = PartlyDoneError if repaired.put_back else CheckFailedError
        raise error("The archive is not whole yet. Run this again with another backup or mirror.")
    found = "now" if repaired.put_back or repaired.set_aside or repaired.mended else "already"
    say(f"Every log entry and record file is {found} as it was signed. `archiver verify` checks the rest.")


def _say_list(title: str, items: list[str]) -> None:
    rest = [f"and {len(items) - _MOST_LISTED:,} more"] if len(items) > _MOST_LISTED else []
    say("\n  - ".join([title, *items[:_MOST_LISTED], *rest]))
