"""The difference between two snapshots, as text."""

from itertools import groupby
from typing import Any

from archiver.cli import event_text
from archiver.cli.printing import cell_text, show, show_table, show_wrapped
from archiver.queries.diff import Diff, Point, Section, ValueChange

_WORDS = {
    "uncaptured": "NOT CAPTURED",
    "erased_later": "erased since, and left out here",
    "expired_later": "expired since, and left out here",
}


def tell_diff(diff: Diff) -> None:
    show(f"From {_point(diff.start)}\nTo   {_point(diff.end)}\n")
    for thing, counts in diff.summary.items():
        changes = ", ".join(f"{count:,} {_WORDS.get(change, change)}" for change, count in counts.items())
        show_wrapped(f"{thing.replace('_', ' ').capitalize():17}", changes, "cyan")
    if not diff.summary.keys() - {"snapshots"}:
        show("No change was captured.")

    if _open("Corrections", diff.revisions):
        for revision in diff.revisions.items:
            event_text.tell_revision(revision, with_call=True)
        _close(diff, diff.revisions, "audit_trail")
    if _open("Production values replaced", diff.production_changes):
        _tell_values(diff.production_changes.items)
        _close(diff, diff.production_changes, "production_changes")
    if _open("Test results rewritten", diff.test_changes):
        _tell_values(diff.test_changes.items)
        _close(diff, diff.test_changes, "test_results_history")
    if _open("Gone missing from Bland", diff.missing):
        show()
        rows = []
        for gone in diff.missing.items:
            what = gone.thing.removesuffix("s").replace("_", " ")
            rows.append((gone.snapshot, f"{what} of call" if gone.within else what, gone.id))
        show_table(["snapshot", "what", "id"], rows)
        _close(diff, diff.missing, "records", " AND missing")
    if _open("Gaps opened", diff.gaps):
        for gap in diff.gaps.items:
            event_text.tell_gap(gap)
        _close(diff, diff.gaps, "gaps")


def _point(point: Point) -> str:
    return f"snapshot {point.snapshot}, {cell_text(point.finished_at)}" if point.snapshot else "the empty archive"


def _open(title: str, section: Section[Any]) -> bool:
    if section.total:
        event_text.section_title(title, section)
    return bool(section.total)


def _close(diff: Diff, section: Section[Any], table: str, condition: str = "") -> None:
    if section.left_out:
        query = f"FROM {table} WHERE snapshot > {diff.start.snapshot}{condition}"
        show(f"\n{section.left_out:,} more. Raise --limit, or get them all with:")
        show(f'  archiver sql --at {diff.end.snapshot} --format csv \\\n    "{query}"')


def _tell_values(changes: list[ValueChange]) -> None:
    width = event_text.key_width(change.value_key or change.value_id for change in changes)
    for (call_id, run), group in groupby(changes, key=lambda change: (change.call_id, _run_name(change))):
        show()
        show_wrapped("Call ", call_id, "cyan")
        show_wrapped("  ", run)
        for change in group:
            event_text.old_beside_new(change.value_key or change.value_id, change.previous, change.answer, width)


def _run_name(change: ValueChange) -> str:
    versions = " → ".join(map(str, dict.fromkeys([change.old_version_number, change.new_version_number])))
    run = f"test run {change.test_run_id}" if change.test_run_id else f"version {versions}"
    return f"{change.disposition_key or change.disposition_id}, {run}, seen in snapshot {change.snapshot}"
