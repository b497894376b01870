import click

from archiver.cli.context import Locations, pass_locations
from archiver.cli.printing import show
from archiver.repository.keys import KeyFiles
from archiver.store.log import Log
from archiver.verification.checkpoint import make_checkpoint


@click.command("checkpoint")
@pass_locations
def command(locations: Locations) -> None:
    """Print a signed statement of the head, to keep elsewhere.

    Save it in a file. Later, `archiver verify --against FILE` shows whether
    snapshots were dropped, or history was rewritten by someone with the key.
    """
    config = locations.config()
    log = Log(config.archive)
    show(make_checkpoint(log, KeyFiles(config).current(log.head)).decode().rstrip())
