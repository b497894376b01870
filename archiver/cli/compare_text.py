"""A comparison of two test runs or versions, as text."""

from archiver.cli import event_text
from archiver.cli.printing import show, show_table, show_wrapped
from archiver.queries.comparands import Comparand
from archiver.queries.compare import Comparison, Difference, ValueCounts
from archiver.queries.diff import Section
from archiver.text import plural

_COLUMNS = ("value", "fixed", "regressed", "still wrong", "still right", "needs review", "unchanged", "B's lead")
_REASONS = {"only_in_a": "only A has it", "only_in_b": "only B has it", "type_changed": "its type changed"}


def tell_comparison(comparison: Comparison) -> None:
    show_wrapped("A  ", _name(comparison.a), "cyan")
    show_wrapped("B  ", _name(comparison.b), "cyan")
    show(f"Both answered {plural(comparison.shared_calls, 'call')}, as of snapshot {comparison.snapshot}.\n")
    show_table(_COLUMNS, [_row(value) for value in comparison.values])
    for value in comparison.not_compared:
        show_wrapped("Not compared: ", f"{value.value_key or value.value_id}, since {_REASONS[value.reason]}.")
    show()
    show_wrapped("", comparison.caution)
    show_wrapped("", _what_lead_means(comparison.needs_review.total))
    _list("Regressed", comparison.regressed)
    _list("Changed, and needing review", comparison.needs_review)


def _name(side: Comparand) -> str:
    version = "a draft" if side.version_number is None else f"version {side.version_number}"
    name = f"{version} of {side.disposition_key or side.disposition_id}"
    return f"test run {side.id}, {name}" if side.kind == "test_run" else name


def _row(value: ValueCounts) -> tuple[object, ...]:
    name = value.value_key or value.value_id
    if value.previous_key != value.value_key:
        name += f" (was {value.previous_key})"
    counts = (value.fixed, value.regressed, value.still_wrong, value.still_right, value.needs_review, value.unchanged)
    return name, *counts, f"{value.lead_low:+} to {value.lead_high:+}"


def _what_lead_means(needs_review: int) -> str:
    unsettled = f" and for the {plural(needs_review, 'changed answer')} that nobody settled" if needs_review else ""
    return f"B's lead is in right answers, allowing for chance{unsettled}. A range that includes 0 settles nothing."


def _list(title: str, section: Section[Difference]) -> None:
    if not section.items:
        return
    event_text.section_title(title, section)
    for item in section.items:
        show()
        show_wrapped("Call ", item.call_id, "cyan")
        key = item.value_key or item.value_id
        event_text.old_beside_new(key, item.a, item.b, event_text.key_width([key]))
    if section.left_out:
        show(f"\n{section.left_out:,} more. Raise --limit to list them.")
