"""A call's history, as text."""

from archiver.cli import event_text
from archiver.cli.event_text import fact, heading
from archiver.cli.printing import show_wrapped
from archiver.queries.events import Erased, Gap, Revision, Rubric, Run, Uncaptured
from archiver.queries.history import History
from archiver.text import plural

_HEADLINES = {
    "unfinished": "{source} run not finished",
    "result": "{source} result",
    "replaced": "{source} result REPLACED",
    "missing": "{source} result MISSING from Bland",
    "returned": "{source} result back in Bland",
}
_STYLES = {"replaced": "yellow", "missing": "red"}


def tell_history(history: History) -> None:
    show_wrapped("Call ", f"{history.call_id}, as of snapshot {history.snapshot}")
    for value_id, keys in (history.followed or {}).items():
        show_wrapped("Only ", f"{', also called '.join(keys)} (value {value_id})")
    for event in history.events:
        if isinstance(event, Run):
            _tell_run(event)
        elif isinstance(event, Revision | Uncaptured):
            event_text.tell_revision(event, with_call=False)
        elif isinstance(event, Gap):
            event_text.tell_gap(event)
        elif isinstance(event, Erased):
            heading(event.time, f"ERASED from the archive, after snapshot {event.snapshot}", "red")
            fact("By", event.erased_by)
            fact("Reason", event.reason)
            fact("Destroyed", f"{plural(event.erased_records, 'record')}, {plural(event.erased_revisions, 'revision')}")
        else:
            heading(event.time, "Call made; no result of it has been captured")
            event_text.seen(event)
    if not history.events:
        show_wrapped("", "This call has no result for that value.")


def _tell_run(run: Run) -> None:
    headline = _HEADLINES[run.change].format(source=run.source.capitalize())
    heading(run.time, f"{headline}: {run.disposition_key or run.disposition_id}", _STYLES.get(run.change, "cyan"))
    keys = [value.value_key or value.value_id for value in run.values]
    width = event_text.key_width(keys)
    for key, value in zip(keys, run.values, strict=True):
        if value.changed:
            event_text.old_beside_new(key, value.previous, value.answer, width)
        else:
            text = event_text.answer_text(value.answer)
            fact(key, f"{text} (unchanged)" if run.change == "replaced" else text, width)
        if value.rubric:
            fact("", f"by the rubric {_rubric_name(value.rubric)}", width)
    if run.status != "complete" and run.change != "missing":
        fact("Status", ": ".join(filter(None, [run.status or "unknown", run.error_code])), width)
    fact("Test run" if run.source == "test" else "Run", _run_name(run.run_id, run.version_number), width)
    if run.change == "replaced" and run.source == "production":
        fact("Replaces", _run_name(run.replaces_run_id, run.replaces_version_number), width)
    event_text.seen(run, width)


def _rubric_name(rubric: Rubric) -> str:
    if rubric.version_number is None:
        return f"{rubric.judge_version_id}, which was not captured"
    return f"{rubric.name or rubric.judge_version_id}, version {rubric.version_number}"


def _run_name(run_id: str | None, version: int | None) -> str:
    name = run_id or "without an id"
    return f"{name}, version {version}" if version else name
