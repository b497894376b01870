"""One self-contained page, for someone who will never open a terminal."""

import archiver
lazy from archiver_html.page import damage_page, write_page


def export_html(export: archiver.Export) -> str:
    if export.selection.table or export.selection.query:
        raise archiver.UsageError(
            "The report always shows the audit trail, so it takes no --table or --query. "
            "Drop that option, or use `archiver export csv`."
        )
    verification = export.verify(corrections_only=True)
    try:
        corrections = write_page(export, verification)
    except Exception:
        if verification.outcome != "failed":
            raise
        # Altered records can break a query in any way, and an earlier green page must not outlive them.
        with export.open() as stream:
            stream.write(damage_page([fault for verdict in verification.verdicts.values() for fault in verdict.faults]))
    try:
        verification.raise_unless_ok()
    except archiver.ArchiverError as error:
        raise type(error)(f"{error} The report was written to {export.output}, and says so.") from None
    return archiver.plural(corrections, "revision")


def damage_notice(fault: str) -> bytes:
    return damage_page([fault])


@archiver.hookimpl
def archiver_exporters() -> list[archiver.Exporter]:
    about = "An audit report: one page to open in a browser."
    return [archiver.Exporter("html", about, export_html, damage_notice=damage_notice, redacts=True)]
