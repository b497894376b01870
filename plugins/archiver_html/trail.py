"""The trail as data for report.js, which draws a page of it at a time."""

from collections.abc import Iterator
from typing import Any

import archiver
from archiver_html.scope import Scope
from archiver_html.wording import sql_day, sql_time, visible

_BLOCK_ROWS = 5000
_BLOCK_CHARACTERS = 4_000_000


def _state(answer: str) -> str:
    """The words for an answer that is anything but a plain value."""
    return f"""CASE
        WHEN erased THEN 'erased'
        WHEN {answer}_state = 'produced' AND {answer}_value IS NOT NULL THEN NULL
        WHEN {answer}_state IN ('produced', 'no_value') THEN 'no value'
        WHEN {answer}_state = 'unknown' OR ({answer}_state IS NULL AND NOT captured) THEN 'not captured'
        ELSE coalesce({answer}_state, 'not recorded')
    END"""


# All text: a browser would round a large number, and a JSON null would pass for no value.
# `_rows` fills in the newest name of the question, its former ones and the day of the test run.
_FIELDS = {
    "when": sql_time("created_at"),
    "notBefore": f"CASE WHEN created_at IS NULL THEN {sql_time('not_before')} END",
    "notAfter": f"CASE WHEN created_at IS NULL THEN {sql_time('not_after')} END",
    "mark": "CASE WHEN erased THEN 'Erased' WHEN NOT captured THEN 'Not captured' END",
    "missing": "CASE WHEN missing_since IS NOT NULL AND NOT erased THEN 'Missing from Bland' END",
    "missingSince": sql_time("missing_since"),
    "agent": "coalesce(agent_name, agent_id)",
    "disposition": "coalesce(disposition_name, disposition_id)",
    "call": "call_id",
    "question": "coalesce(value_key, value_id)",
    "formerly": "NULL",
    "questionId": "disposition_id || '/' || value_id",
    "valueId": "value_id",
    "revision": "revision",
    "beforeState": _state("previous"),
    "before": "previous_value",
    "afterState": _state("new"),
    "after": "new_value",
    "engineState": _state("engine"),
    "engine": "engine_value",
    "reason": "explanation",
    "reviewer": "coalesce(created_by_name, created_by_email, created_by)",
    "email": "created_by_email",
    "reviewerId": "created_by",
    "testRun": "test_run_id",
    "tested": "NULL",
    "snapshot": "snapshot",
    "hash": "record_hash",
}


def data_blocks(scope: Scope) -> Iterator[dict[str, Any]]:
    """Each block has its distinct texts once, and rows of indexes into them."""
    places: dict[str | None, int] = {}
    rows: list[list[int]] = []
    characters = 0
    for row in _rows(scope):
        rows.append([places.setdefault(text, len(places)) for text in row])
        characters += sum(map(len, filter(None, row)))
        # Cut by size and not by batch, so that the bytes do not depend on how DuckDB splits its work.
        if len(rows) == _BLOCK_ROWS or characters >= _BLOCK_CHARACTERS:
            yield _block(places, rows)
            places, rows, characters = {}, [], 0
    if rows:
        yield _block(places, rows)


def _block(places: dict[str | None, int], rows: list[list[int]]) -> dict[str, Any]:
    return {"fields": list(_FIELDS), "texts": [text and visible(text) for text in places], "rows": rows}


def _rows(scope: Scope) -> Iterator[tuple[str | None, ...]]:
    """Names are looked up here, since after a join DuckDB would have to sort the rows again, however large."""
    named = scope.fetch(f"SELECT {_FIELDS['questionId']}, question, formerly FROM questions")
    questions = {question_id: (question, formerly) for question_id, question, formerly in named if question_id}
    tested = dict(scope.fetch(f"SELECT test_run_id, ({sql_day('created_at')})::TEXT FROM test_runs"))
    columns = ", ".join(f'({sql})::TEXT AS "{name}_text"' for name, sql in _FIELDS.items())
    for batch in archiver.batches(scope.trail.project(columns)):
        for row in batch.rename_columns(list(_FIELDS)).to_pylist():
            row["question"], row["formerly"] = questions.get(row["questionId"], (row["question"], None))
            row["tested"] = tested.get(row["testRun"])
            yield tuple(row.values())
