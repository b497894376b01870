"""The bundle for an auditor: a BagIt folder with the trail, a cover sheet, and proof of each revision."""

from __future__ import annotations

from pathlib import Path

import archiver


def export_bundle(export: archiver.Export) -> str:
    from archiver_bundle.writing import write_bundle

    return archiver.plural(write_bundle(export), "revision")


@archiver.hookimpl
def archiver_exporters() -> list[archiver.Exporter]:
    about = "A signed folder for an auditor: the trail, with proof of each row."
    return [archiver.Exporter("bundle", about, export_bundle, trust="records")]


@archiver.hookimpl
def archiver_verify(path: Path, signers: list[archiver.Signer] | None) -> archiver.Report | None:
    from archiver_bundle import layout
    from archiver_bundle.checking import verify_bundle

    is_bundle = any((path / name).exists() for name in (layout.DECLARATION, layout.MANIFEST))
    return verify_bundle(path, signers) if is_bundle else None
