import click

from archiver.cli.context import Locations, pass_locations
from archiver.cli.printing import say
from archiver.errors import HOW_TO_REPAIR, CheckFailedError
from archiver.repository.keys import KeyFiles
from archiver.repository.repository import Repository


@click.command("rebuild")
@pass_locations
def command(locations: Locations) -> None:
    """Derive the tables and archive.duckdb again from the records.

    Run it after moving the archive. Without the signing key the new tables are
    unsigned: queries use them, and exports go back to the records.
    """
    config = locations.config_if_any()
    keys = KeyFiles(config) if config else None
    with Repository.open(locations.archive(), keys, accept_shortened_log=True) as repository:
        repository.rebuild_followers()
        head, damage, is_signed = repository.log.head, repository.damage.faults, repository.has_key
    for message in repository.mended:
        say(message)
    if damage:
        raise CheckFailedError(
            f"{' '.join(damage.values())} No table file was discarded, and snapshots go on. {HOW_TO_REPAIR}"
        )
    say(f"Rebuilt the tables from {head.records.end - 1:,} records, up to snapshot {head.snapshot}.")
    if not is_signed:
        say("They are unsigned, since the archive's key is not at hand.")
