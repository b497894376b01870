"""JSON Lines, with values nested as JSON."""

import archiver


def export_jsonl(export: archiver.Export) -> str:
    rows = export.rows()
    with export.open() as stream:
        return f"{archiver.write_jsonl(rows, stream):,} rows"


@archiver.hookimpl
def archiver_exporters() -> list[archiver.Exporter]:
    return [archiver.Exporter("jsonl", "One JSON object a line, with values nested as JSON.", export_jsonl)]
