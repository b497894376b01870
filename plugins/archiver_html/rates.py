"""Correction rates with their intervals, by definition and question."""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from archiver_html.drawing import ticks
from archiver_html.scope import Scope
from archiver_html.wording import sql_day

_MOST_DEFINITIONS = 40
_RATES = f"""
    WITH defined AS (
        SELECT *, min(first_run_at) OVER definitions AS first_tested, min(version_number) OVER definitions AS version,
            max(test_run_count) OVER definitions AS counted, max(unreviewed_run_count) OVER definitions AS unreviewed
        FROM shown_rates WINDOW definitions AS (PARTITION BY agent_id, disposition_id, definition_hash)
    )
    SELECT dense_rank() OVER (ORDER BY first_tested DESC, agent_id, disposition_id, definition_hash) AS place,
        coalesce(owner, disposition_id), version, definition_hash, {sql_day("first_tested")}, counted, unreviewed,
        (SELECT count(*) FROM shown_erasures WHERE list_has_any(test_run_ids, run_ids)),
        EXISTS (FROM shown_expiries WHERE list_has_any(test_run_ids, run_ids)),
        coalesce(question, value_key, value_id) AS name, formerly, corrected_cells, eligible_cells,
        correction_rate, rate_low, rate_high
    FROM defined LEFT JOIN owners USING (agent_id, disposition_id) LEFT JOIN questions USING (disposition_id, value_id)
    QUALIFY place <= {_MOST_DEFINITIONS} ORDER BY place, correction_rate DESC, name, value_id
"""


class Definition(NamedTuple):
    place: int
    owner: str
    version: int | None
    hash: str | None
    first_tested: str | None
    counted_runs: int
    unreviewed_runs: int
    erased_calls: int
    has_expired_calls: bool


class Rate(NamedTuple):
    question: str
    formerly: str | None
    corrected: int
    eligible: int
    share: float
    low: float
    high: float


@dataclass(frozen=True)
class Rates:
    definitions: dict[Definition, list[Rate]]
    total: int

    @property
    def levels(self) -> list[int]:
        """The percentages on the axis, which all definitions share."""
        highest = max((rate.high for rates in self.definitions.values() for rate in rates), default=1)
        return ticks(100 * highest, (1, 2, 5, 10, 20))


def read_rates(scope: Scope) -> Rates:
    split = len(Definition._fields)
    definitions = {}
    for definition, rows in groupby(scope.fetch(_RATES), key=lambda row: Definition(*row[:split])):
        rates = [Rate(*row[split:]) for row in rows]
        definitions[definition] = [rate for rate in rates if rate.eligible]
    total = scope.count("(SELECT DISTINCT agent_id, disposition_id, definition_hash FROM shown_rates)")
    return Rates(definitions, total)
