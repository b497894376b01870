"""The stored calls in four orders, for choosing which to ask about.

Each order gives every call a place, a whole number, so that a set of calls can be written as a few ranges.
Those ranges are kept in the log, so the orders can never change.

| Order | A call's place |
|---|---|
| `number` | The number of the first record to name it |
| `position` | Its creation time: the second in the high bits, and a tie-breaker in the low ones |
| `phase` | Its moment in the period of the rolling re-read in the high bits, and its number in the low ones |
| `ended` | As `position`, but by when it was seen to have completed, or when a conversation was last updated |

Only conversations have a place in `ended`, and calls that were once listed as not completed. While they are, it is
`NOT_YET`. A call's `agent` is the digest of its agent's id; a call with none is *unclaimed*, and may be any agent's.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from archiver.index.database import Database
from archiver.index.digests import id_digest

PHASES = 1 << 20
PHASE_SHIFT = 40
_POSITION_SHIFT = 30
TIE_BREAKERS = 1 << _POSITION_SHIFT
_LAST_SECOND = 2**32
# Neighbouring calls share a phase, so a re-read fills its requests; the odd factor scatters the groups.
PHASE = f"((((number >> 7) * 648055 % {PHASES}) << {PHASE_SHIFT}) + number)"
# The factor is about PHASES over the golden ratio, so the first calls in this order lie evenly among them all.
SHUFFLED = f"(number * 648055 % {PHASES})"
NOT_YET = -1
_HAS_RUN = "EXISTS (SELECT 1 FROM runs WHERE call = number AND NOT missing)"
_HAS_MISSING_RUN = "EXISTS (SELECT 1 FROM runs WHERE call = number AND missing)"
NAMED_CALLS = "json_each(?) AS named CROSS JOIN calls ON calls.id = named.value"
Order = Literal["number", "position", "phase", "ended"]


def position(seconds: float) -> int:
    """The first place of the calls that were created in that second."""
    return (0 if seconds < 0 else _LAST_SECOND if seconds > _LAST_SECOND else int(seconds)) << _POSITION_SHIFT


def second_of(place: int) -> int:
    return place >> _POSITION_SHIFT


class Expected(NamedTuple):
    """The ids of the dispositions that score an agent's new calls."""

    voice: tuple[str, ...] = ()
    text: tuple[str, ...] = ()


Condition = Literal["any", "unclaimed", "claimed", "lacking", "young", "ended", "unfinished", "not over", "doubted"]


@dataclass(frozen=True)
class CallFilter:
    """Calls that Bland can be asked about, and that are not known to be another agent's."""

    agent_id: str
    order: Order
    created_since: float
    condition: Condition = "any"
    expected: Expected = Expected()  # noqa: RUF009
    stored_before: int | None = None
    """A record's number."""
    awaited_since: float | None = None
    """Leaves out calls from this time on that have never had a run, of which none is yet to be expected."""


class Calls:
    def __init__(self, database: Database) -> None:
        self._database = database

    def first(self, wanted: CallFilter, start: int, end: int, limit: int) -> list[tuple[str, int]]:
        """The ids and places of the first calls in a range of places."""
        place = _place(wanted)
        selection = f"(SELECT id, {place} AS place {_from_where(wanted)} ORDER BY {place} LIMIT ?)"
        found = self._database.rows_at_once("place, id", selection, start, end, limit)
        return [(call_id, at) for at, call_id in sorted(found)]

    def scattered(self, wanted: CallFilter, start: int, end: int, limit: int) -> list[str]:
        """Ids from all over a range of places."""
        select = f"SELECT id {_from_where(wanted)} ORDER BY {SHUFFLED} LIMIT ?"
        return [call_id for (call_id,) in self._database.rows(select, start, end, limit)]

    def spread_over_time(self, agent_id: str | None, since: float, stored_before: int, limit: int) -> list[str]:
        """An even selection of an agent's calls, or with none of the unclaimed calls, oldest first."""
        selection = f"""(
            SELECT id, position FROM calls INDEXED BY calls_by_agent
            WHERE agent IS ? AND askable AND position >= ? AND number < ? AND ended IS NOT {NOT_YET}
            ORDER BY {SHUFFLED} LIMIT ?
        )"""
        parameters = agent_id and id_digest(agent_id), position(since), stored_before, limit
        return [call_id for _, call_id in sorted(self._database.rows_at_once("position, id", selection, *parameters))]

    def with_runs(self, agent_id: str, limit: int) -> list[str]:
        select = f"SELECT id FROM calls INDEXED BY calls_by_agent WHERE agent = ? AND {_HAS_RUN} LIMIT ?"
        return [call_id for (call_id,) in self._database.rows(select, id_digest(agent_id), limit)]

    def not_completed(self) -> list[tuple[str, int]]:
        """Their ids, and the numbers of their records."""
        return self._database.rows(f"SELECT id, seq FROM calls WHERE ended = {NOT_YET} AND seq NOT NULL ORDER BY seq")

    def count_by_agent(self, newest: int) -> dict[int | None, int]:
        """How many of that many newest calls each agent has."""
        recent = "SELECT agent FROM calls ORDER BY number DESC LIMIT ?"
        return dict(self._database.rows(f"SELECT agent, count(*) FROM ({recent}) GROUP BY agent", newest))

    def last_places(self, wanted: CallFilter, start: int, end: int, limit: int) -> list[int]:
        place = _place(wanted)
        select = f"SELECT {place} {_from_where(wanted)} ORDER BY {place} DESC LIMIT ?"
        return [found for (found,) in self._database.rows(select, start, end, limit)]

    def count(self, wanted: CallFilter, start: int, end: int) -> int:
        return self._number(f"SELECT count(*) {_from_where(wanted)}", start, end)

    def highest_number(self) -> int:
        return self._number("SELECT number FROM calls ORDER BY number DESC LIMIT 1")

    def count_listed(self, since: float, until: float = _LAST_SECOND) -> int:
        count = "SELECT count(*) FROM calls WHERE position >= ? AND position < ? AND listed"
        return self._number(count, position(since), position(until))

    def newest_listed_second(self) -> int:
        return second_of(self._number("SELECT position FROM calls WHERE listed ORDER BY position DESC LIMIT 1"))

    def place_behind_the_newest(self, order: Order, calls: int) -> int:
        """0 if there are no more calls than that."""
        return self._number(
            f"SELECT {order} FROM calls WHERE {order} >= 0 ORDER BY {order} DESC LIMIT 1 OFFSET ?", calls
        )

    def numbers(self, call_ids: Sequence[str]) -> dict[str, int]:
        return dict(self._database.rows_at_once("calls.id, number", NAMED_CALLS, json.dumps(call_ids)))

    def positions(self, call_ids: Sequence[str]) -> dict[str, int]:
        return dict(self._database.rows_at_once("calls.id, position", NAMED_CALLS, json.dumps(call_ids)))

    def of_agent(self, agent_id: str, after: int, limit: int) -> list[tuple[str, int]]:
        """The ids and numbers of the calls that are known to be this agent's."""
        select = "SELECT id, number FROM calls WHERE number > ? AND +agent = ? ORDER BY number LIMIT ?"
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
    place = f"+{_place(wanted)}" if wanted.condition in ("unfinished", "not over") else _place(wanted)
    conditions = [
        f"{place} >= ? AND {place} < ?",
        "askable",
        f"(+agent IS NULL OR +agent = {id_digest(wanted.agent_id)})",
        f"+position >= {position(wanted.created_since)}",
        _condition(wanted),
    ]
    if wanted.stored_before is not None:
        conditions.append(f"+number < {wanted.stored_before}")
    if wanted.awaited_since is not None:
        conditions.append(f"({_HAS_MISSING_RUN} OR coalesce(ended, position) < {position(wanted.awaited_since)})")
    return f"FROM calls WHERE {' AND '.join(conditions)}"


def _condition(wanted: CallFilter) -> str:
    voice, text = map(_lacks_a_run_of, wanted.expected)
    lacks_a_run = f"CASE WHEN is_text THEN {text} ELSE {voice} END"
    unfinished = "SELECT call FROM runs INDEXED BY unfinished_runs WHERE unfinished"
    match wanted.condition:
        case "any":
            return "true"
        case "unclaimed":
            return "+agent IS NULL"
        case "claimed":
            return "+agent IS NOT NULL"
        case "lacking":
            return f"+ended IS NOT {NOT_YET} AND {lacks_a_run}"
        case "young":
            return f"+ended IS NULL AND {lacks_a_run}"
        case "ended":  # A conversation that goes on is scored again.
            return f"({lacks_a_run} OR EXISTS (SELECT 1 FROM runs WHERE call = number AND runs.seq < calls.seq))"
        case "unfinished":
            return f"number IN ({unfinished})"
        case "not over":
            return f"number IN ({unfinished} UNION SELECT number FROM calls WHERE ended = {NOT_YET} AND NOT {_HAS_RUN})"
        case "doubted":
            return f"+ended IS NOT {NOT_YET} AND ({lacks_a_run} OR NOT {_HAS_RUN} OR {_HAS_MISSING_RUN})"


def _lacks_a_run_of(disposition_ids: tuple[str, ...]) -> str:
    digests = ", ".join(str(id_digest(disposition_id)) for disposition_id in disposition_ids)
    present = f"SELECT count(*) FROM runs WHERE call = number AND NOT missing AND disposition IN ({digests})"
    return f"({present}) < {len(disposition_ids)}"
