import click

from archiver.cli.context import Locations, pass_locations
from archiver.cli.printing import say
from archiver.lifecycle import rotate_key
from archiver.store.signing import fingerprint


@click.command("rotate-key")
@click.option("--lost", is_flag=True, help="The old key is gone, so it cannot endorse the new one.")
@pass_locations
def command(locations: Locations, lost: bool) -> None:
    """Replace the signing key with a new one.

    The old public key stays in the signers file, so its entries still verify.
    """
    config = locations.config()
    key = rotate_key(config, lost)
    say(f"The archive is now signed with {fingerprint(key.public_key)}.")
    say(f"Next: back up {config.signing_key}, and give your auditors the new {config.signers}.")
