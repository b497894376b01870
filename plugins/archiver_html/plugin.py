"""One self-contained page, for someone who will never open a terminal."""

import archiver


def export_html(export: archiver.Export) -> str:
    from archiver_html.page import write_page
    from archiver_html.scope import Scope

    if export.selection.table or export.selection.query:
        raise archiver.UsageError(
            "The report always shows the audit trail, so it takes no --table or --query. "
            "Drop that option, or use `archiver export csv`."
        )
    scope = Scope(export)
    verification = export.verify()
    with export.open() as stream:
        write_page(scope, verification, stream)
    if not verification.ok:
        raise archiver.CheckFailedError(
            f"The archive failed verification. The report was written to {export.output} and says so. "
            "Run `archiver verify` for the next step."
        )
    return f"{scope.totals.revisions:,} revision{'s' * (scope.totals.revisions != 1)}"


@archiver.hookimpl
def archiver_exporters() -> list[archiver.Exporter]:
    return [archiver.Exporter("html", "An audit report: one page to open in a browser.", export_html)]
