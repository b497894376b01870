import click

from archiver.cli.context import Locations, pass_locations
from archiver.cli.printing import say
from archiver.errors import CheckFailedError, PartlyDoneError
from archiver.export.plugins import open_storage
from archiver.repository.keys import KeyFiles
from archiver.repository.leftovers import SET_ASIDE
from archiver.repository.replication.repair import repair
from archiver.text import bulleted, plural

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
        say(
            bulleted(
                f"Put back {plural(len(repaired.put_back), 'file')} from {source}:", repaired.put_back, _MOST_LISTED
            )
        )
    if repaired.set_aside:
        say(bulleted(f"Damaged, but no longer needed, and moved to {SET_ASIDE}/:", repaired.set_aside, _MOST_LISTED))
    if repaired.faults:
        say(bulleted(f"Still wrong, since {source} has nothing that mends it:", repaired.faults, _MOST_LISTED))
        error = PartlyDoneError if repaired.put_back else CheckFailedError
        raise error("The archive is not whole yet. Run this again with another backup or mirror.")
    found = "now" if repaired.put_back or repaired.set_aside or repaired.mended else "already"
    say(f"Every log entry and record file is {found} as it was signed. `archiver verify` checks the rest.")
