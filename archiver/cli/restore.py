import os
from pathlib import Path

import click

from archiver.cli.context import Locations, pass_locations
from archiver.cli.printing import say
from archiver.cli.progress import showing_progress
from archiver.config import Config
from archiver.errors import PartlyDoneError
from archiver.export.plugins import open_storage
from archiver.repository.keys import KeyFiles, configured_signers
from archiver.repository.replication import workspace
from archiver.repository.replication.restore import Restored, restore
from archiver.store.signers import read_signers
from archiver.store.signing import fingerprint
from archiver.text import bulleted
from archiver.text_files import read_text
from archiver.verification import checkpoint


@click.command("restore")
@click.argument("source", metavar="MIRROR")
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--signers", type=click.Path(path_type=Path), metavar="FILE", help="Trust only these keys.  [default: the config's]"
)
@click.option(
    "--against", type=click.Path(path_type=Path), metavar="CHECKPOINT", help="A checkpoint that the log must hold."
)
@click.option(
    "--up-to", type=click.IntRange(min=0), metavar="ENTRY", help="Stop at this log entry, short of later damage."
)
@pass_locations
def command(
    locations: Locations, source: str, directory: Path, signers: Path | None, against: Path | None, up_to: int | None
) -> None:
    """Make an archive from a mirror, verify it, and build its tables.

    MIRROR is s3://BUCKET/PREFIX or a folder. DIR must be new or empty, or left by
    a restore that was cut short, which then goes on. Exits 5, leaving nothing in
    DIR, if a check fails, and 3 if the mirror's newest entries could not be
    restored or there is no key to check the signer against.
    """
    # A new machine may have no config yet, but one that was named has to exist.
    has_config = locations.config_path.exists() or locations.config_path != Path("archive.toml")
    config = locations.config_if_any() if has_config else None
    trusted = read_signers(signers) if signers else configured_signers(config)
    checkpoints = read_text(against, checkpoint.MOST_BYTES, "replace") if against else None
    if checkpoints is not None:
        checkpoint.read_checkpoints(checkpoints)  # A garbled one is refused before anything is fetched.
    directory = directory.resolve()
    try:
        with showing_progress(), open_storage(source) as storage:
            restored = restore(storage, directory, KeyFiles(config) if config else None, trusted, checkpoints, up_to)
    except BaseException:
        if os.access(directory / workspace.FOLDER, os.F_OK):
            say(f"What was fetched stays in {directory / workspace.FOLDER}. The same command goes on from there.")
        raise

    head = restored.log.head
    say(f"Restored snapshot {head.snapshot} (log entry {head.number}) to {directory}.")
    for name in ("chain", "signer", "checkpoint") if against else ("chain", "signer"):
        say(restored.report.verdicts[name].summary)
    if restored.is_behind_the_mirror:
        say("The mirror holds files from after that entry, so mirror this archive to a new prefix or folder.")
    say(_how_to_go_on(restored, config))
    if restored.shortfall:
        raise PartlyDoneError(restored.shortfall)
    restored.report.raise_unless_ok()


def _how_to_go_on(restored: Restored, config: Config | None) -> str:
    log, steps = restored.log, []
    if not config:
        steps.append(f"Write an archive.toml whose `archive` is {log.root}.")
    elif config.archive.resolve() != log.root:
        steps.append(f"Set `archive` in {config.path} to {log.root}.")
    if not restored.has_key:
        steps.append(
            f"Point `signing_key` at the key {fingerprint(log.head.key)}, which no mirror holds. "
            "If it is lost, run `archiver rotate-key --lost`."
        )
    return (
        bulleted("Unless this was a drill, to go on taking snapshots from this copy:", steps)
        if steps
        else "`archiver snapshot` goes on from here."
    )
