"""A Delta Lake table that follows the archive. Only a run of it needs deltalake."""

from importlib.util import find_spec

import archiver
lazy from archiver_delta.update import bring_level

_HELP = """A Delta Lake table that follows the archive, for a warehouse.

TARGET is a folder or s3://BUCKET/PREFIX. The first run writes the table, and
later ones change only what differs. What was erased is deleted from its files.
"""


def export_delta(export: archiver.Export) -> str:
    if export.selection.after_snapshot is not None:
        raise archiver.UsageError(
            "A Delta table finds what is new by itself. Drop --after-snapshot (in archive.toml, `incremental`)."
        )
    if not find_spec("deltalake"):
        raise archiver.UsageError(
            "The delta exporter needs deltalake, which is not installed. In archiver's environment, run "
            "`pip install 'deltalake>=1.8,<2'`, or from a checkout `pip install '.[delta]'`."
        )
    return bring_level(export)


@archiver.hookimpl
def archiver_exporters() -> list[archiver.Exporter]:
    return [archiver.Exporter("delta", _HELP, export_delta, names_snapshots=True, redacts=True)]
