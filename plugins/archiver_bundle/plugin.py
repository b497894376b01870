"""The bundle for an auditor: a BagIt folder with the trail, a cover sheet, and proof of each revision."""

from pathlib import Path

import archiver


def export_bundle(export: archiver.Export) -> str:
    return archiver.plural(archiver.write_bundle(export), "revision")


@archiver.hookimpl
def archiver_exporters() -> list[archiver.Exporter]:
    about = "A signed folder for an auditor: the trail, with proof of each row."
    return [archiver.Exporter("bundle", about, export_bundle, trust="records")]


@archiver.hookimpl
def archiver_verify(path: Path, signers: list[archiver.Signer] | None) -> archiver.Report | None:
    return archiver.verify_bundle(path, signers)
