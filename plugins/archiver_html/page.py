"""Putting the page together from its template, style, script and sections."""

import base64
import hashlib
from importlib.resources import files
from string import Template
from typing import IO

import archiver
from archiver_html import charts, coverage, trail, verdicts
from archiver_html.markup import Html, day, join, tag, time
from archiver_html.scope import Scope


def write_page(scope: Scope, verification: archiver.Report, stream: IO[bytes]) -> None:
    template, style, script = (
        files("archiver_html").joinpath(f"report.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js")
    )
    covered = archiver.read_coverage(scope.archive)
    slots = {
        "policy": Html(
            f"default-src 'none'; style-src {_allowed(style)}; script-src {_allowed(script)}; "
            "base-uri 'none'; form-action 'none'"
        ),
        "style": Html(style),
        "script": Html(script),
        "title": f"{'' if verification.ok else 'VERIFICATION FAILED: '}Audit report, snapshot {scope.archive.snapshot}",
        "outcome": "verified" if verification.ok else "unverified",
        "alarm": verdicts.alarm(verification),
        "headline": verdicts.headline(verification, covered),
        "facts": _facts(scope),
        "figures": _figures(scope, covered),
        "checks": verdicts.checks(verification),
        "timeline": coverage.timeline(scope, covered),
        "outages": coverage.outages(covered),
        "gaps": coverage.gaps(scope),
        "erasures": coverage.erasures(scope),
        "over_time": charts.over_time(scope),
        "rates": charts.rates(scope),
        "revisions": f"{scope.totals.revisions:,}",
        "archive": scope.archive.id,
        "version": archiver.VERSION,
    }
    escaped = {name: join(content) for name, content in slots.items()}
    before, after = (Template(part).substitute(escaped).encode() for part in template.split("$trail_data\n"))
    stream.write(before)
    for block in trail.data_blocks(scope):
        stream.write(block.encode())
    stream.write(after)


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _period(scope: Scope) -> str:
    since, until, totals = scope.selection.since, scope.selection.until, scope.totals
    if since and until:
        return f"From {time(since)} up to, but not including, {time(until)}"
    if since:
        return f"From {time(since)} up to the snapshot"
    if until:
        return f"Everything before {time(until)}"
    dates = f" (corrections from {day(totals.first)} to {day(totals.last)})" if totals.first and totals.last else ""
    return f"Up to the snapshot{dates}"


def _facts(scope: Scope) -> Html:
    archive, chosen = scope.archive, scope.selection
    named = {"agent": chosen.agents, "disposition": chosen.dispositions, "call": chosen.calls}
    filters = [f"Only {thing}{'s' * (len(names) > 1)} {', '.join(names)}" for thing, names in named.items() if names]
    if chosen.after_snapshot:
        filters.append(f"Only what was captured or changed after snapshot {chosen.after_snapshot}")
    facts = {
        "Period": _period(scope),
        "Filters": join(tag("div", line) for line in filters) or "None: every agent, disposition and call archived",
        "Snapshot": "None has been taken",
    }
    if archive.snapshot:
        [(status,)] = scope.fetch("SELECT status FROM snapshots WHERE snapshot = ?", archive.snapshot)
        facts["Snapshot"] = join(
            f"Number {archive.snapshot}, taken {time(archive.snapshot_time)} UTC ",
            None if status == "complete" else tag("span.badge.unsure", status.title()),
        )
        if any(bound and bound > archive.snapshot_time for bound in (chosen.since, chosen.until)):
            facts["Period"] = join(facts["Period"], " ", tag("span.badge.unsure", "Reaches past the snapshot"))
        facts["Snapshot hash"] = tag("code", archive.snapshot_hash)
    return tag("dl.facts", (join(tag("dt", name), tag("dd", value)) for name, value in facts.items()))


def _figures(scope: Scope, covered: archiver.Coverage) -> Html:
    totals, ever = scope.totals, " at any time" * scope.by_period
    # A number, its label for one and for many, its section, and whether any at all deserves attention.
    figures = [
        (totals.revisions, "correction", "corrections", "trail", False),
        (totals.calls, "call corrected", "calls corrected", "trail", False),
        (totals.reviewers, "reviewer", "reviewers", "trail", False),
        (totals.uncaptured, "not captured", "not captured", "trail", True),
        (totals.missing, "missing from Bland", "missing from Bland", "trail", True),
        (scope.count("shown_erasures"), "call erased", "calls erased", "erasures", True),
        (len(covered.outages), f"outage{ever}", f"outages{ever}", "outages", True),
        (scope.count("shown_gaps WHERE is_open"), "open gap", "open gaps", "gaps", True),
    ]
    links = (
        tag("a.unsure" if warns and n else "a", tag("b", f"{n:,}"), " ", one if n == 1 else many, href=f"#{section}")
        for n, one, many, section, warns in figures
    )
    return tag("div.figures", links)
