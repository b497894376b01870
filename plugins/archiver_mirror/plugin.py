"""A mirror in a folder, such as one on another disk."""

import click

import archiver

_HELP = """A copy of the archive in a folder, for `restore` and `repair`.

It copies only what is new, and deletes what was erased. For S3, see the s3
exporter's --mirror.
"""


def export_mirror(export: archiver.Export) -> str:
    return export.mirror(recheck=export.options["recheck"])


@archiver.hookimpl
def archiver_exporters() -> list[archiver.Exporter]:
    recheck = click.Option(["--recheck"], is_flag=True, help="Look over all of it, not only what is new.")
    return [archiver.Exporter("mirror", _HELP, export_mirror, [recheck], names_snapshots=True, selects_rows=False)]
