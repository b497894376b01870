"""The bundle for an auditor: a BagIt folder with the rows, a cover sheet, and proof of each row."""

from pathlib import Path

import click

import archiver


def export_bundle(export: archiver.Export) -> str:
    count = archiver.write_bundle(export, export.options.get("checkpoint"))
    return archiver.plural(count, "revision" if export.selection.table_name == "audit_trail" else "result")


@archiver.hookimpl
def archiver_exporters() -> list[archiver.Exporter]:
    about = "A signed folder for an auditor: the trail or production results, with proof of each row."
    checkpoint = click.Option(
        ["--checkpoint"],
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Carry the log entries that link the bundle to the auditor's checkpoints.",
    )
    return [archiver.Exporter("bundle", about, export_bundle, [checkpoint], redacts=True)]


@archiver.hookimpl
def archiver_verify(
    path: Path, signers: list[archiver.Signer] | None, against: str | None, certificates: Path | None
) -> archiver.Report | None:
    return archiver.verify_bundle(path, signers, against, certificates)
