"""The part of a trail's cover sheet that sets each test run's counts beside Bland's own."""

from dataclasses import replace

from archiver.export.job import Export
from archiver.text import harmless

_LINE = "{:36} {:>6}{:>7}{:>6}  {:>6}{:>7}{:>7}{:>6}{:>8}  {}"
_ADDS_UP = {True: "yes", False: "NO", None: "no longer in Bland"}


def totals(export: Export) -> list[str]:
    """Reads the selected rows from the view `bundled`."""
    chosen = f"({_test_runs(export)}) LEFT JOIN reconciliation USING (test_run_id)"
    runs = export.archive.sql(f"""
        SELECT test_run_id, bland_rows, held_rows, kept_out_rows, bland_revisions, captured_revisions,
            uncaptured_revisions, kept_out_revisions, coalesce(selected, 0), reconciles,
            coalesce(sum(erased_revisions) OVER (), 0), coalesce(sum(expired_revisions) OVER (), 0)
        FROM {chosen}
        LEFT JOIN (SELECT test_run_id, count(*) AS selected FROM bundled GROUP BY ALL) USING (test_run_id)
        ORDER BY created_at, test_run_id
    """).fetchall()
    if not runs:
        return ["No test run is selected."]
    erased, expired = runs[0][-2:]
    return [
        "For each test run as Bland last showed it. 'Lacked' revisions are known to exist, but were not",
        "captured. 'Gone' are those of erased or expired calls. Revisions that are stored here but that Bland",
        "has since dropped count only under 'bundled'.",
        "",
        f"{'':37}{' test rows ':-^19}  {' revisions ':-^34}",
        _LINE.format("test run", "Bland", "stored", "gone", "Bland", "stored", "lacked", "gone", "bundled", "adds up"),
        *(
            _LINE.format(harmless(run), *("" if count is None else count for count in counts), _ADDS_UP[adds_up])
            for run, *counts, adds_up, _, _ in runs
        ),
        "",
        f"Of their stored revisions, {erased:,} have been erased and {expired:,} have expired.",
    ]


def _test_runs(export: Export) -> str:
    """Those of the rows; and if whole agents or dispositions were chosen, their uncorrected ones too."""
    selection, runs = export.selection, "SELECT DISTINCT test_run_id FROM bundled"
    if not selection.filters().keys() <= {"agents", "dispositions", "redacted"}:
        return runs
    replace(export, selection=replace(selection, table="test_runs", redact=())).rows().create_view("chosen_runs")
    return f"{runs} UNION SELECT test_run_id FROM chosen_runs"
