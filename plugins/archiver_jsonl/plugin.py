"""JSON Lines, with values nested as JSON."""

import archiver


def export_jsonl(export: archiver.Export) -> str:
    rows = export.rows()
    with export.open() as stream:
        return archiver.plural(archiver.write_jsonl(rows, stream), "row")


@archiver.hookimpl
def archiver_exporters() -> list[archiver.Exporter]:
    return [archiver.Exporter("jsonl", "One JSON object a line, with values nested as JSON.", export_jsonl)]
