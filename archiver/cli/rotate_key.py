from pathlib import Path

import click

from archiver.cli.context import Locations, pass_locations
from archiver.cli.printing import say
from archiver.repository.rotation import rotate_key
from archiver.store.signing import fingerprint


@click.command("rotate-key")
@click.option("--lost", is_flag=True, help="The old key is gone, so it cannot endorse the new one.")
@click.option(
    "--new-key",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Your own OpenSSH Ed25519 key.  [default: a new one is made]",
)
@pass_locations
def command(locations: Locations, lost: bool, new_key: Path | None) -> None:
    """Replace the signing key with a new one.

    The old key is kept beside the new, and its public key stays in the signers
    file, so its entries still verify.
    """
    config = locations.config()
    rotated = rotate_key(config, lost, new_key)
    for message in rotated.mended:
        say(message)
    say(f"The archive is now signed with {fingerprint(rotated.public_key)}.")
    if rotated.retired_key_path:
        say(f"The old key is kept in {rotated.retired_key_path}, in case another archive uses it.")
    if rotated.is_installed:
        say(f"Next: back up {config.signing_key}, and give your auditors the new {config.signers}.")
    else:
        say(f"{config.signing_key} cannot be written, so it still has the old key.")
        say(f"Next, before any snapshot: put {new_key} in its place, or point `signing_key` at it.")
        say(f"Then give your auditors the new {config.signers}.")
