"""What production answered: each answer's share of a question, week by week and version by version."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import NamedTuple

from archiver_html.drawing import is_drawable
from archiver_html.scope import Scope

MOST_WEEKS = 53
_MOST_QUESTIONS = 24
_MOST_ANSWERS = 8
"""As many as the style has colours."""
_OTHERS = "all others"
_DATED = f"(FROM shown_trends WHERE {is_drawable('week')})"
_ANSWERS = f"""
    SELECT dense_rank() OVER (ORDER BY last_week DESC, owner, agent_id, disposition_id, name, value_id) AS place,
        coalesce(owner, disposition_id), name, formerly, week <= last_week - {7 * MOST_WEEKS}, week, version_number,
        CASE WHEN state = 'produced' THEN coalesce(value::TEXT, 'null') ELSE replace(state, '_', ' ') END, calls
    FROM (
        SELECT *, max(week) OVER one_question AS last_week, coalesce(question, max(value_key) OVER one_question) AS name
        FROM {_DATED} LEFT JOIN owners USING (agent_id, disposition_id)
        LEFT JOIN questions USING (disposition_id, value_id)
        WINDOW one_question AS (PARTITION BY agent_id, disposition_id, value_id)
    )
    QUALIFY place <= {_MOST_QUESTIONS} ORDER BY place, week, version_number
"""


class _Count(NamedTuple):
    place: int
    owner: str
    question: str
    formerly: str | None
    is_too_old: bool
    week: date
    version: int | None
    answer: str
    calls: int


@dataclass(frozen=True)
class Column:
    """One version's calls in one week. `left` and `width` are shares of the chart."""

    week: date
    version: int | None
    calls: list[int]
    """For each of the trend's answers."""
    left: float
    width: float
    starts_version: bool


@dataclass(frozen=True)
class Trend:
    owner: str
    question: str
    formerly: str | None
    answers: list[str]
    columns: list[Column]
    has_older_weeks: bool


@dataclass(frozen=True)
class Trends:
    shown: list[Trend]
    total: int
    undated_answers: int


def read_trends(scope: Scope) -> Trends:
    counts = [_Count(*row) for row in scope.fetch(_ANSWERS)]
    [(undated,)] = scope.fetch(f"SELECT coalesce(sum(calls), 0) FROM shown_trends WHERE NOT {is_drawable('week')}")
    return Trends(
        shown=[_trend(list(of_question)) for _, of_question in groupby(counts, key=lambda count: count.place)],
        total=scope.count(f"(SELECT DISTINCT agent_id, disposition_id, value_id FROM {_DATED})"),
        undated_answers=undated,
    )


def _trend(every_count: list[_Count]) -> Trend:
    counts = [count for count in every_count if not count.is_too_old]
    answers = _commonest_answers(counts)
    weeks: dict[date, dict[int | None, list[int]]] = defaultdict(lambda: defaultdict(lambda: [0] * len(answers)))
    for count in counts:
        place = answers.index(count.answer if count.answer in answers else _OTHERS)
        weeks[count.week][count.version][place] += count.calls
    first = counts[0]
    return Trend(first.owner, first.question, first.formerly, answers, _columns(weeks), len(counts) < len(every_count))


def _commonest_answers(counts: list[_Count]) -> list[str]:
    totals: Counter[str] = Counter()
    for count in counts:
        totals[count.answer] += count.calls
    answers = sorted(totals, key=lambda answer: (-totals[answer], answer))
    return answers if len(answers) <= _MOST_ANSWERS else [*answers[: _MOST_ANSWERS - 1], _OTHERS]


def _columns(weeks: dict[date, dict[int | None, list[int]]]) -> list[Column]:
    """A week without calls stays empty, and a week with several versions is shared between them."""
    slot = 7 / ((max(weeks) - min(weeks)).days + 7)
    columns: list[Column] = []
    for week, versions in weeks.items():
        start, width = slot * ((week - min(weeks)).days / 7 + 0.05), 0.9 * slot / len(versions)
        for place, (version, calls) in enumerate(versions.items()):
            is_new = all(column.version != version for column in columns)
            columns.append(Column(week, version, calls, start + place * width, width, is_new))
    return columns
