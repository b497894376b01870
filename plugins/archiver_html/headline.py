"""What the top of the page says. It is green only if the archive is intact, covered and lacks nothing."""

from typing import NamedTuple

import archiver
from archiver import plural
from archiver_html.coverage import Listing
from archiver_html.scope import Scope


class Point(NamedTuple):
    text: str
    section: str


class Headline(NamedTuple):
    tone: str
    title: str
    points: list[Point]


_LACKS = {
    "outage": "outages",
    "gap": "open gaps",
    "uncaptured revisions": "uncaptured corrections",
    "backlog": "calls still to be checked",
    "erasure": "erased calls",
    "expiry": "expired calls",
}


def headline(scope: Scope, verification: archiver.Report, coverage: archiver.Coverage, holds: Listing) -> Headline:
    if verification.outcome == "failed":
        advice = "Anything below may be wrong or incomplete. Ask whoever keeps the archive to explain the faults."
        return Headline("bad", "The archive failed verification", [Point(advice, "checks")])
    points = [Point(coverage.headline, "coverage"), _integrity(verification), *_also(scope, coverage, holds)]
    kinds = list(dict.fromkeys(shortfall.kind for shortfall in coverage.shortfalls))
    if "not covered" in kinds:
        return Headline("unsure", "Partly not covered" if coverage.watched else "Not covered", points)
    if not verification.ok:
        return Headline("unsure", "The archive could not be fully checked", points)
    if kinds:
        return Headline("unsure", f"Intact, but with {_listed([_LACKS.get(kind, kind) for kind in kinds])}", points)
    if scope.rates_lack_calls:
        return Headline("unsure", "Intact, but the rates lack calls that were destroyed", points)
    return Headline("good", "Intact, covered, and not known to lack anything", points)


def _integrity(verification: archiver.Report) -> Point:
    unmade = [name for name, verdict in verification.verdicts.items() if verdict.result == "could not check"]
    if unmade == ["signer"]:
        text = "The records are intact, but who signed them could not be checked: anyone could have made this archive."
    elif unmade:
        text = f"No fault was found, but {plural(len(unmade), 'check')} could not be made."
    else:
        text = "The records are intact and signed with the expected key. No outside checkpoint was compared."
    return Point(text, "checks")


def _also(scope: Scope, coverage: archiver.Coverage, holds: Listing) -> list[Point]:
    """What a reader should know at once, though it leaves no hole in the period."""
    points = []
    if failed := coverage.snapshots.get("failed"):
        points.append(Point(f"{plural(failed, 'snapshot')} failed.", "coverage"))
    if missing := scope.totals.missing:
        points.append(Point(f"Bland no longer returns {plural(missing, 'correction')}.", "trail"))
    if scope.rates_lack_calls:
        points.append(Point("Erasure or expiry changed the correction rates.", "rates"))
    if holds.total:
        points.append(Point(f"{plural(holds.total, 'legal hold is', 'legal holds are')} in force.", "holds"))
    if scope.selection.sample:
        drawn = f"{scope.totals.revisions:,} of {plural(scope.population, 'correction')}"
        points.append(Point(f"This is a sample: {drawn}.", "trail"))
    return points


def _listed(things: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(things[:-1]), things[-1]]))
