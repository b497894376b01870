import os

import click

from archiver.cli.context import Locations, pass_locations
from archiver.cli.printing import say
from archiver.config import load_config
from archiver.errors import UsageError
from archiver.repository.creation import initialize, write_default_config


@click.command("init")
@pass_locations
def command(locations: Locations) -> None:
    """Write archive.toml, a signing key and an empty archive.

    Whatever exists already is kept. It asks nothing and uses no network.
    """
    if locations.given_archive:
        raise UsageError("init takes the archive's place from the config. Set `archive` there, and omit --archive.")
    wrote_config = write_default_config(locations.config_path)
    config = load_config(locations.config_path)
    made = list(initialize(config))
    if wrote_config:
        made.append(config.path)
    for what, path in (("config", config.path), ("signing key", config.signing_key), ("archive", config.archive)):
        say(f"{'Made' if path in made else 'Kept'} the {what}: {os.path.relpath(path)}")
    say("Next: back up the signing key, set BLAND_API_KEY, and run `archiver doctor`, then `archiver snapshot`.")
