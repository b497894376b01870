"""CSV that a spreadsheet opens as it is meant, and never runs."""

import click

import archiver


def export_csv(export: archiver.Export) -> str:
    bom = export.options["bom"]
    rows = export.rows()
    with export.open() as stream:
        count = archiver.write_csv(rows, stream, bom=export.output != "-" if bom is None else bom)
    return archiver.plural(count, "row")


@archiver.hookimpl
def archiver_exporters() -> list[archiver.Exporter]:
    bom = click.Option(
        ["--bom/--no-bom"], default=None, help="Start with the mark that Excel needs.  [default: in a file]"
    )
    return [archiver.Exporter("csv", "CSV that is safe to open in a spreadsheet.", export_csv, [bom])]
