"""The cover sheet. Of any call outside the selection it gives counts and times, never ids or text."""

import re
import textwrap
from datetime import datetime

from archiver.export.bundle.totals import totals
from archiver.export.job import Export
from archiver.queries.archive import Archive
from archiver.store.signing import fingerprint
from archiver.text import harmless, plural
from archiver.times import format_time
from archiver.verification.coverage import Coverage
from archiver.version import VERSION

_WIDTH = 100
_MOST_LISTED = 200
_TOLD_APART = ("since", "until", "sample", "seed", "redacted")
_REDACTIONS = {
    "text": "Explanations, error messages and free-text answers read [redacted]. The records behind the rows are "
    "withheld, with their salts, so this bundle proves that each exists but not that its row says the same.",
    "reviewers": "Reviewers' names and emails are replaced with pseudonyms, and their records are withheld, so this "
    "bundle does not prove who they are. Their user ids stay.",
}


def cover_sheet(export: Export, entries: range) -> str:
    """Reads the selected rows from the view `bundled`. `entries` are those that the bundle carries."""
    archive, selection, coverage = export.archive, export.selection, export.coverage()
    is_trail = selection.table_name == "audit_trail"
    title = (
        "Audit trail of corrections to Bland dispositions" if is_trail else "Production results of Bland dispositions"
    )
    sections = {
        title: [_paragraph(coverage.headline), "", *_summary(export, is_trail, entries)],
        "Coverage": _coverage(coverage),
        "The sample": _sample(export),
        "What is redacted": _listed([_REDACTIONS[kind] for kind in selection.redact]),
        "Counts beside Bland's own totals": totals(export) if is_trail else [],
        "Open gaps in these calls": _gaps(archive, with_detail="text" not in selection.redact),
        "Legal holds in force": _holds(archive),
        "What was checked as this was made": _checked(is_trail),
    }
    return "\n".join("\n".join([name, "=" * len(name), *lines, ""]) for name, lines in sections.items() if lines)


def _time(moment: datetime | None) -> str:
    return format_time(moment) if moment else "none"


def _paragraph(text: str, first: str = "") -> str:
    """A time is never broken across lines."""
    words = re.sub(r"(?<=\d) (?=\d\d:)", "\0", harmless(text))
    wrapper = textwrap.TextWrapper(_WIDTH, first, " " * len(first), break_long_words=False, break_on_hyphens=False)
    return wrapper.fill(words).replace("\0", " ")


def _listed(items: list[str]) -> list[str]:
    rest = [f"... and {len(items) - _MOST_LISTED:,} more."] if len(items) > _MOST_LISTED else []
    return [*(_paragraph(item, "- ") for item in items[:_MOST_LISTED]), *rest]


def _summary(export: Export, is_trail: bool, entries: range) -> list[str]:
    archive, selection = export.archive, export.selection
    start = f"from {_time(selection.since)}" if selection.since else "from the beginning"
    end = f"until before {_time(selection.until)}" if selection.until else "up to the snapshot"
    filters = [f"{name}: {value}" for name, value in selection.filters().items() if name not in _TOLD_APART]
    time = "created_at" if is_trail else "call_created_at"
    [(first, last)] = archive.sql(f"""
        SELECT strftime(min({time}), '%Y-%m-%d %H:%M:%SZ'), strftime(max({time}), '%Y-%m-%d %H:%M:%SZ') FROM bundled
    """).fetchall()
    facts = {
        "Archive": archive.id,
        "Snapshot": f"{archive.snapshot}, finished {_time(archive.snapshot_time)}",
        "Snapshot hash": archive.snapshot_hash,
        "Log entries": f"{entries[0]} to {entries[-1]}; a checkpoint of any of them can be checked against this bundle",
        "Signed by": fingerprint(export.public_key),
        "Made with": f"archiver {VERSION}",
        "Period": f"{start}, {end}, by when each {'correction' if is_trail else 'call'} was made",
        "Filters": "; ".join(filters) or "none",
        "Rows": _revisions(archive) if is_trail else _results(archive),
        "First and last": f"{first}, {last}" if first else "none",
    }
    closing = "Times are in UTC. how-to-verify.txt says how to check this bundle, and what that proves."
    return [*(_paragraph(value, f"{name:16}") for name, value in facts.items()), "", closing]


def _revisions(archive: Archive) -> str:
    query = "SELECT count(*), count(*) FILTER (captured), count(*) FILTER (erased) FROM bundled"
    [(total, captured, erased)] = archive.sql(query).fetchall()
    return f"{total:,}: {captured:,} captured, {total - captured - erased:,} not captured, {erased:,} erased"


def _results(archive: Archive) -> str:
    query = "SELECT count(*), count(DISTINCT call_id), count(valid_to) FROM bundled"
    [(total, calls, replaced)] = archive.sql(query).fetchall()
    return f"{plural(total, 'result')} of {plural(calls, 'call')}; a later version has replaced {replaced:,} of them"


def _coverage(coverage: Coverage) -> list[str]:
    taken = ", ".join(f"{count:,} {status}" for status, count in coverage.snapshots.items()) or "none"
    return [
        *_listed([shortfall.text for shortfall in coverage.shortfalls]),
        *_listed([stretch.text for stretch in coverage.watched]),
        *_listed([f"Snapshots in the period: {taken}.", *coverage.notes]),
    ]


def _sample(export: Export) -> list[str]:
    selection = export.selection
    if not selection.sample:
        return []
    [(population,)] = export.population().count("*").fetchall()
    return [
        f"{'Population':16}{plural(population, 'row')}, listed in population.txt",
        f"{'Seed':16}{harmless(selection.seed or '')}",
        _paragraph(
            f"The {selection.sample:,} rows with the lowest SHA-256 of the seed, a colon and the row's identity. "
            "It is a fair draw only if the seed was chosen after this snapshot, and not by the archive's keeper.",
            f"{'Rule':16}",
        ),
    ]


def _gaps(archive: Archive, with_detail: bool) -> list[str]:
    """Coverage counts the others, whose details may name other calls."""
    gaps = archive.sql("""
        SELECT kind, observed_at, call_id, detail FROM gaps
        WHERE is_open AND call_id IN (SELECT call_id FROM bundled) ORDER BY record_seq
    """).fetchall()
    return _listed(
        [
            f"Call {call}: {kind}, since {_time(since)}." + (f" {detail}" if with_detail else "")
            for kind, since, call, detail in gaps
        ]
    )


def _holds(archive: Archive) -> list[str]:
    holds = archive.sql("SELECT name, placed_at FROM holds WHERE in_force ORDER BY record_seq").fetchall()
    return _listed([f"{name}, since {_time(placed)}." for name, placed in holds]) or ["None."]


def _checked(is_trail: bool) -> list[str]:
    rest = (
        "The rows were chosen from tables that were compared with the records. Records of calls and production runs "
        "were not opened."
        if is_trail
        else "The rows were chosen from signed tables that were not compared with the records. Records of other calls "
        "were not opened."
    )
    checked = "Every log entry, every record file's hash, and each cited record against the entry that signed it."
    return _listed([checked, f"{rest} `archiver verify` of the archive checks it all."])
