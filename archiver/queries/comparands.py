"""What `compare` is given: a test run, or a published version of a disposition."""

import re
from typing import Literal

from msgspec import Struct

from archiver.errors import UsageError, nearest_hint
from archiver.queries.archive import Archive
from archiver.queries.events import from_row
from archiver.queries.fetch import Row, fetch

_SHORTEST_ID_START = 8
_VERSION = re.compile(r"(?:(?P<disposition>.+?)\s*[@:]\s*)?(?:v|version)?\s*(?P<number>[0-9]{1,7})", re.IGNORECASE)


class Comparand(Struct):
    kind: Literal["test_run", "version"]
    id: str
    disposition_id: str
    disposition_key: str | None
    version_number: int | None
    """Null for a test run of a draft that was never published."""


def find_comparands(archive: Archive, a: str, b: str, disposition: str | None) -> tuple[Comparand, Comparand]:
    """A bare version number is of `disposition`, or else of the other one's, or else of the only one that has both."""
    known = fetch(archive, "compare_candidates")
    if disposition is not None:
        known = _of_disposition(known, disposition)
    firsts, seconds = (_matches(known, name.strip()) for name in (a, b))
    pairs = [(one, other) for one in firsts for other in seconds if one["disposition_id"] == other["disposition_id"]]
    if not pairs:
        raise UsageError(f"{a} and {b} are of different dispositions, so they share no value. Name two of one.")
    if len(pairs) > 1:
        choices = sorted({f"{one['disposition_id']} ({one['disposition_key']})" for one, _ in pairs})
        if len(choices) == 1:
            raise UsageError(f"More than one id starts like {a} or {b}. Give the whole id.")
        raise UsageError(f"Several dispositions have {a} and {b}. Give --disposition one of: {', '.join(choices)}.")
    [(first, second)] = pairs
    if first is second:
        raise UsageError(f"{a} and {b} are the same {first['kind'].replace('_', ' ')}. Name two.")
    return from_row(Comparand, first), from_row(Comparand, second)


def _of_disposition(known: list[Row], name: str) -> list[Row]:
    wanted = name.strip().casefold()
    if found := [row for row in known if wanted in (text.casefold() for text in row["disposition_names"] if text)]:
        return found
    keys = sorted({row["disposition_key"] for row in known} - {None})
    hint = nearest_hint(wanted, keys, '`archiver sql "FROM dispositions"` lists them.')
    raise UsageError(f"No disposition with a version or a test run is called {name!r}. {hint}")


def _matches(known: list[Row], name: str) -> list[Row]:
    if version := _VERSION.fullmatch(name):
        rows = _of_disposition(known, version["disposition"]) if version["disposition"] else known
        versions = [row for row in rows if row["kind"] == "version"]
        if found := [row for row in versions if row["version_number"] == int(version["number"])]:
            return found
        raise UsageError(f'There is no version {name}. `archiver sql "FROM disposition_versions"` lists them.')
    found = [row for row in known if row["id"].lower() == name.lower()]
    if not found and len(name) >= _SHORTEST_ID_START:
        found = [row for row in known if row["id"].lower().startswith(name.lower())]
    if not found:
        raise UsageError(
            f"{name!r} is no test run or version. Name a version like call_review@2, or a test run by its id: "
            '`archiver sql "SELECT test_run_id, created_at FROM test_runs"` lists them.'
        )
    return found
