"""The wording that `history`, `diff` and `compare` share. Captured text is shown only through `show_wrapped`."""

from collections.abc import Iterable
from typing import Any

from msgspec import UNSET

from archiver.cli.printing import cell_text, show, show_wrapped
from archiver.queries.diff import Section
from archiver.queries.events import Answer, Event, Gap, Revision, Uncaptured
from archiver.times import Moment

_INDENT = "    "
_LABEL_WIDTH = 10
_WIDEST_KEY = 24
_LONGEST_ON_ONE_LINE = 48


def section_title(title: str, section: Section[Any]) -> None:
    shown = f"the first {section.total - section.left_out:,} of " if section.left_out else ""
    line = f"{title} ({shown}{section.total:,})"
    show(f"\n{line}\n{'═' * len(line)}")


def heading(time: Moment | None, text: str, style: str = "cyan") -> None:
    show()
    show_wrapped(f"{cell_text(time) or 'time unknown':20}  ", text, style)


def fact(label: str, text: str, width: int = _LABEL_WIDTH) -> None:
    if len(label) > width:
        show_wrapped(_INDENT, label)
        label = ""
    show_wrapped(f"{_INDENT}{label:{width}}  ", text)


def key_width(keys: Iterable[str]) -> int:
    return max([_LABEL_WIDTH, *(len(key) for key in keys if len(key) <= _WIDEST_KEY)])


def answer_text(answer: Answer | None) -> str:
    """Values are JSON, so that "true" and true look different; whatever is not a value is in brackets."""
    if answer is None:
        return "(no result)"
    state = ": ".join(filter(None, [(answer.state or "no state").replace("_", " "), answer.error_code]))
    if answer.value is UNSET:
        return f"({state})"
    return bytes(answer.value).decode() + ("" if answer.state == "produced" else f" ({state})")


def old_beside_new(label: str, previous: Answer | None, answer: Answer | None, width: int = _LABEL_WIDTH) -> None:
    old, new = answer_text(previous), answer_text(answer)
    if len(old) + len(new) <= _LONGEST_ON_ONE_LINE:
        fact(label, f"{old} → {new}", width)
    else:
        fact(label, old, width)
        show_wrapped(f"{_INDENT}{'→':>{width + 1}} ", new)


def seen(event: Event, width: int = _LABEL_WIDTH) -> None:
    fact("Seen", f"{cell_text(event.observed_at)}, in snapshot {event.snapshot}", width)


def tell_revision(event: Revision | Uncaptured, with_call: bool) -> None:
    key = event.value_key or event.value_id
    if isinstance(event, Uncaptured):
        first, last = event.first_revision, event.last_revision
        numbers = f"Revision {first}" if first == last else f"Revisions {first} to {last}"
        heading(None, f"{numbers} of {key}: NOT CAPTURED", "red")
        bounds = {"no earlier than": event.not_before, "no later than": event.not_after}
        fact("Made", ", ".join(f"{words} {cell_text(time)}" for words, time in bounds.items() if time) or "unknown")
    else:
        heading(event.time, f"Revision {event.revision} of {key}", "yellow")
        old_beside_new("Change", event.previous, event.answer)
        email = event.created_by_email and f"<{event.created_by_email}>"
        nameless = f"user {event.created_by}" if event.created_by else "nobody that Bland names (an API key, perhaps)"
        fact("By", " ".join(filter(None, [event.created_by_name, email])) or nameless)
        fact("Reason", event.explanation or "(none given)")
        if event.missing_since:
            fact("Missing", f"from Bland since {cell_text(event.missing_since)}")
    if with_call:
        fact("Call", event.call_id)
    fact("Test run", event.test_run_id)
    if isinstance(event, Revision):
        seen(event)


def tell_gap(gap: Gap) -> None:
    closed = gap.closed_snapshot is not None
    heading(gap.time, f"Gap, {'since closed' if closed else 'STILL OPEN'}: {gap.kind}", "cyan" if closed else "red")
    fact("Detail", gap.detail or "")
    places = {
        "call": gap.call_id,
        "test run": gap.test_run_id,
        "disposition": gap.disposition_id,
        "agent": gap.agent_id,
    }
    fact("Concerns", next((f"{name} {place}" for name, place in places.items() if place), "the whole organization"))
    seen(gap)
    if closed:
        fact("Closed", f"{cell_text(gap.closed_at)}, in snapshot {gap.closed_snapshot}")
