"""The cover sheet. Of anything outside the selection it gives counts and times, never ids or text."""

import textwrap
from dataclasses import replace
from datetime import datetime

from archiver.export.job import Export
from archiver.queries.archive import Archive
from archiver.store.signing import fingerprint
from archiver.text import harmless
from archiver.times import format_time
from archiver.verification.coverage import read_coverage
from archiver.version import VERSION

_WIDTH = 100
_MOST_LISTED = 200


def cover_sheet(export: Export) -> str:
    """Reads the selected rows from the view `bundled`."""
    _choose_test_runs(export)
    sections = {
        "Audit trail of corrections to Bland dispositions": _summary(export),
        "Counts beside Bland's own totals": _totals(export.archive),
        "When the archiver was looking": _coverage(export.archive),
        "Open gaps": _gaps(export.archive),
        "Erasures": _erasures(export.archive),
    }
    return "\n".join("\n".join([title, "=" * len(title), *lines, ""]) for title, lines in sections.items())


def _time(moment: datetime | None) -> str:
    return format_time(moment) if moment else "none"


def _item(text: str) -> str:
    return textwrap.fill(harmless(text), _WIDTH, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)


def _listed(items: list[str]) -> list[str]:
    rest = [f"... and {len(items) - _MOST_LISTED:,} more."] if len(items) > _MOST_LISTED else []
    return [*map(_item, items[:_MOST_LISTED]), *rest]


def _choose_test_runs(export: Export) -> None:
    """Those of the rows; and if whole agents or dispositions were chosen, their uncorrected ones too."""
    selection, runs = export.selection, "SELECT test_run_id, agent_id, disposition_id FROM bundled"
    if selection.filters().keys() <= {"agents", "dispositions"}:
        replace(export, selection=replace(selection, table="test_runs")).rows().create_view("chosen_runs")
        runs += " UNION SELECT test_run_id, agent_id, disposition_id FROM chosen_runs"
    export.archive.execute(f"CREATE OR REPLACE TEMP TABLE bundled_runs AS SELECT DISTINCT * FROM ({runs})")


def _summary(export: Export) -> list[str]:
    archive, selection = export.archive, export.selection
    [(total, captured, erased, first, last)] = archive.sql(
        "SELECT count(*), count(*) FILTER (captured), count(*) FILTER (erased), min(created_at), max(created_at) "
        "FROM bundled"
    ).fetchall()
    start = f"from {_time(selection.since)}" if selection.since else "from the beginning"
    end = f"until before {_time(selection.until)}" if selection.until else "up to the snapshot"
    filters = [f"{name}: {value}" for name, value in selection.filters().items() if name not in ("since", "until")]
    facts = {
        "Archive": archive.id,
        "Snapshot": f"{archive.snapshot}, finished {_time(archive.snapshot_time)}",
        "Snapshot hash": archive.snapshot_hash,
        "Signed by": fingerprint(export.public_key),
        "Made with": f"archiver {VERSION}, from the archive's records",
        "Period": f"{start}, {end}",
        "Filters": "; ".join(filters) or "none",
        "Rows": f"{total:,}: {captured:,} captured, {total - captured - erased:,} not captured, {erased:,} erased",
        "First and last": f"{_time(first)}, {_time(last)}",
    }
    closing = "Times are in UTC. how-to-verify.txt says how to check this bundle, and what that proves."
    return [*(f"{name:16}{harmless(value)}" for name, value in facts.items()), "", closing]


def _totals(archive: Archive) -> list[str]:
    runs = archive.sql("""
        SELECT test_run_id, bland_rows, held_rows, erased_rows, bland_revisions, captured_revisions,
            uncaptured_revisions, erased_revisions, coalesce(selected, 0), reconciles
        FROM bundled_runs
        LEFT JOIN reconciliation USING (test_run_id)
        LEFT JOIN (SELECT test_run_id, count(*) AS selected FROM bundled GROUP BY ALL) USING (test_run_id)
        ORDER BY created_at, test_run_id
    """).fetchall()
    if not runs:
        return ["No test run is selected."]
    line = "{:36} {:>6}{:>6}{:>7} {:>7}{:>6}{:>7}{:>7} {:>7}  {}"
    verdicts = {True: "yes", False: "NO", None: "no longer in Bland"}
    return [
        "For each test run as Bland last showed it. Revisions that are held here but that Bland has since",
        "dropped count only under 'bundled'. 'Lacked' revisions are known to exist, but were not captured.",
        "",
        f"{'':37}{' test rows ':-^19} {' revisions ':-^35}",
        line.format("test run", "Bland", "held", "erased", "Bland", "held", "lacked", "erased", "bundled", "adds up"),
        *(
            line.format(harmless(run), *("" if count is None else count for count in counts), verdicts[adds_up])
            for run, *counts, adds_up in runs
        ),
    ]


def _coverage(archive: Archive) -> list[str]:
    coverage = read_coverage(archive)
    taken = ", ".join(f"{count:,} {status}" for status, count in coverage.snapshots.items()) or "none"
    outages = [f"No complete snapshot from {_time(o.start)} to {_time(o.end)}." for o in coverage.outages]
    return [f"Snapshots since {_time(coverage.first)}: {taken}.", *(_listed(outages) or ["No outage."])]


def _gaps(archive: Archive) -> list[str]:
    gaps = archive.sql("""
        SELECT kind, detail, test_run_id, call_id, observed_at, CASE
            WHEN call_id IS NOT NULL THEN EXISTS (
                FROM bundled AS b WHERE b.test_run_id = g.test_run_id AND b.call_id = g.call_id
                    AND b.value_id = coalesce(g.value_id, b.value_id)
            )
            WHEN test_run_id IS NOT NULL THEN test_run_id IN (SELECT test_run_id FROM bundled_runs)
            WHEN disposition_id IS NOT NULL THEN disposition_id IN (SELECT disposition_id FROM bundled_runs)
            ELSE agent_id IS NULL OR agent_id IN (SELECT agent_id FROM bundled_runs)
        END
        FROM gaps AS g WHERE is_open ORDER BY record_seq
    """).fetchall()
    lines = _listed(
        [
            f"{kind}, since {_time(since)}: {detail}"
            + "".join(f" {name} {value}." for name, value in (("Test run", run), ("Call", call)) if value)
            for kind, detail, run, call, since, selected in gaps
            if selected
        ]
    )
    elsewhere = sum(not gap[-1] for gap in gaps)
    return [*(lines or ["None concerns these rows."]), f"Open gaps elsewhere in the archive: {elsewhere:,}."]


def _erasures(archive: Archive) -> list[str]:
    erasures = archive.sql("SELECT erased_at, erased_records, erased_revisions FROM erasures ORDER BY 1").fetchall()
    lines = [
        f"{_time(when)}: one call's {records:,} records were erased. Revisions among them: {revisions:,}."
        for when, records, revisions in erasures
    ]
    return [*_listed(lines), "The archive records who erased each, and why."] if lines else ["None."]
