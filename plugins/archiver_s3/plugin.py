"""Amazon S3 and stores like it: signed exports, an off-site mirror, and the way back from one."""

from pathlib import Path
from typing import TextIO

import click

import archiver
from archiver_s3.location import open_bucket
from archiver_s3.settings import OPTIONS, Settings, read_settings

_HELP = """A signed export, or with --mirror a copy of the archive, in S3.

TARGET is s3://BUCKET/PREFIX. Credentials, the region and AWS_ENDPOINT_URL are
found as the AWS command line finds them.
"""


def export_s3(export: archiver.Export) -> str:
    settings = read_settings(export)
    with open_bucket(export.output, settings) as bucket:
        from archiver_s3.mirror import mirror
        from archiver_s3.trail import publish

        return mirror(export.archive.path, bucket) if settings.mirror else publish(export, bucket)


@click.command("restore")
@click.argument("source", metavar="s3://BUCKET/PREFIX")
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--signers", type=click.Path(path_type=Path), metavar="FILE", help="Trust only these keys.  [default: the config's]"
)
@click.option(
    "--against", type=click.File(errors="replace"), metavar="CHECKPOINT", help="A checkpoint that the log must hold."
)
@click.option(
    "--up-to", type=click.IntRange(min=0), metavar="ENTRY", help="Stop at this log entry, short of later damage."
)
@click.pass_obj
def restore_command(
    locations: archiver.Locations,
    source: str,
    directory: Path,
    signers: Path | None,
    against: TextIO | None,
    up_to: int | None,
) -> None:
    """Download a mirror from S3, verify it, and rebuild its tables.

    DIR must be new or empty. Exits 5, leaving nothing in DIR, if a check fails,
    and 3 if the mirror's newest entries could not be restored.
    """
    # A new machine may have no config yet, but one that was named has to exist.
    has_config = locations.config_path.exists() or locations.config_path != Path("archive.toml")
    config = locations.config_if_any() if has_config else None
    trusted = archiver.read_signers(signers) if signers else archiver.configured_signers(config)
    directory = directory.resolve()
    with open_bucket(source, Settings()) as bucket:
        from archiver_s3.restore import make_usable, restore

        restored = restore(bucket, directory, trusted, against.read() if against else None, up_to)
    click.echo("\n".join([*restored.findings, make_usable(directory, config)]), err=True)
    if restored.shortfall:
        raise archiver.PartlyDoneError(restored.shortfall)


@archiver.hookimpl
def archiver_exporters() -> list[archiver.Exporter]:
    return [archiver.Exporter("s3", _HELP, export_s3, OPTIONS, names_snapshots=True)]


@archiver.hookimpl
def archiver_commands() -> list[click.Command]:
    return [restore_command]
