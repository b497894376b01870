"""The stored calls in three orders, for choosing which to ask about.

Each order gives every call a place, a whole number, so that a set of calls can be written as a few ranges.
Those ranges are kept in the log, so the orders can never change.

| Order | A call's place |
|---|---|
| `number` | The number of the first record to name it |
| `position` | Its creation time: the second in the high bits, and a tie-breaker in the low ones |
| `phase` | Its moment in the period of the rolling re-read in the high bits, and its number in the low ones |
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from archiver.index.database import Database
from archiver.index.digests import id_digest

PHASES = 1 << 20
PHASE_SHIFT = 40
_POSITION_SHIFT = 30
TIE_BREAKERS = 1 << _POSITION_SHIFT
_LAST_SECOND = 2**32
# Neighbouring calls share a phase, so a re-read fills its requests; the odd factor scatters the groups.
PHASE = f"((((number >> 7) * 648055 % {PHASES}) << {PHASE_SHIFT}) + number)"
NAMED_CALLS = "json_each(?) AS named CROSS JOIN calls ON calls.id = named.value"
Order = Literal["number", "position", "phase"]


def position(seconds: float) -> int:
    """The first place of the calls that were created in that second."""
    return (0 if seconds < 0 else _LAST_SECOND if seconds > _LAST_SECOND else int(seconds)) << _POSITION_SHIFT


@dataclass(frozen=True)
class CallFilter:
    """Calls that Bland can be asked about, and that are not known to be another agent's."""

    agent_id: str
    order: Order
    created_since: float
    stored_before: int | None = None
    """A record's number."""
    fewer_runs_than: int | None = None
    only_unfinished: bool = False


class Calls:
    def __init__(self, database: Database) -> None:
        self._database = database

    def first(self, wanted: CallFilter, start: int, end: int, limit: int) -> list[tuple[str, int]]:
        """The ids and places of the first calls in a range of places."""
        place = _place(wanted)
        select = f"SELECT id, {place} {_from_where(wanted)} ORDER BY {place} LIMIT ?"
        return self._database.rows(select, start, end, limit)

    def last_places(self, wanted: CallFilter, start: int, end: int, limit: int) -> list[int]:
        place = _place(wanted)
        select = f"SELECT {place} {_from_where(wanted)} ORDER BY {place} DESC LIMIT ?"
        return [found for (found,) in self._database.rows(select, start, end, limit)]

    def count(self, wanted: CallFilter, start: int, end: int) -> int:
        return self._number(f"SELECT count(*) {_from_where(wanted)}", start, end)

    def count_all(self) -> int:
        return self._number("SELECT count(*) FROM calls")

    def highest_number(self) -> int:
        return self._number("SELECT number FROM calls ORDER BY number DESC LIMIT 1")

    def count_listed(self, since: float, until: float = _LAST_SECOND) -> int:
        count = "SELECT count(*) FROM calls WHERE position >= ? AND position < ? AND listed"
        return self._number(count, position(since), position(until))

    def newest_listed_second(self) -> int:
        newest = self._number("SELECT position FROM calls WHERE listed ORDER BY position DESC LIMIT 1")
        return newest >> _POSITION_SHIFT

    def position_behind_the_newest(self, calls: int) -> int:
        """0 if there are no more calls than that."""
        return self._number("SELECT position FROM calls ORDER BY position DESC LIMIT 1 OFFSET ?", calls)

    def numbers(self, call_ids: Sequence[str]) -> dict[str, int]:
        return dict(self._database.rows_at_once("calls.id, number", NAMED_CALLS, json.dumps(call_ids)))

    def of_agent(self, agent_id: str, after: int, limit: int) -> list[tuple[str, int]]:
        """The ids and numbers of the calls that production runs have shown to be this agent's."""
        select = "SELECT id, number FROM calls WHERE number > ? AND agent = ? ORDER BY number LIMIT ?"
        return self._database.rows(select, after, id_digest(agent_id), limit)

    def has_runs(self, agent_id: str) -> bool:
        return bool(self._number("SELECT 1 FROM agents_with_runs WHERE agent = ?", id_digest(agent_id)))

    def _number(self, select: str, *parameters: int) -> int:
        rows = self._database.rows(select, *parameters)
        return int(rows[0][0]) if rows else 0


def _place(wanted: CallFilter) -> str:
    return PHASE if wanted.order == "phase" else wanted.order


def _from_where(wanted: CallFilter) -> str:
    # A leading + keeps SQLite from using the index of that column, and so holds it to the one that suits.
    place = f"+{_place(wanted)}" if wanted.only_unfinished else _place(wanted)
    conditions = [
        f"{place} >= ? AND {place} < ?",
        "askable",
        f"(agent IS NULL OR agent = {id_digest(wanted.agent_id)})",
        f"+position >= {position(wanted.created_since)}",
    ]
    if wanted.stored_before is not None:
        conditions.append(f"+number < {wanted.stored_before}")
    if wanted.fewer_runs_than is not None:
        conditions.append(f"(SELECT count(*) FROM runs WHERE call = number AND NOT missing) < {wanted.fewer_runs_than}")
    if wanted.only_unfinished:
        conditions.append("number IN (SELECT call FROM runs INDEXED BY unfinished_runs WHERE unfinished)")
    return f"FROM calls WHERE {' AND '.join(conditions)}"
