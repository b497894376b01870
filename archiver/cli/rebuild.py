import click

from archiver.cli.context import Locations, pass_locations
from archiver.cli.printing import say
from archiver.keys import load_key
from archiver.session import rebuild


@click.command("rebuild")
@pass_locations
def command(locations: Locations) -> None:
    """Derive the tables and archive.duckdb again from the records.

    Run it after moving the archive. Without the signing key the new tables are
    unsigned: queries use them, and exports go back to the records.
    """
    config = locations.config_if_any()
    key = load_key(config) if config and config.signing_key.exists() else None
    log = rebuild(locations.archive(), key)
    say(f"Rebuilt the tables from {log.head.records.end - 1:,} records, up to snapshot {log.head.snapshot}.")
