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
    "question": "coalesce(question, value_key, value_id)",
    "formerly": "formerly",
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
    "tested": sql_day("tested_at"),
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
    columns = ", ".join(f'({sql})::TEXT AS "{name}_text"' for name, sql in _FIELDS.items())
    rows = scope.archive.sql(f"""
        SELECT {columns} FROM shown_trail
        LEFT JOIN questions USING (disposition_id, value_id)
        LEFT JOIN (SELECT test_run_id, created_at AS tested_at FROM test_runs) USING (test_run_id)
        ORDER BY {scope.archive.table_info("audit_trail").order}
    """)
    for batch in archiver.batches(rows):
        yield from zip(*batch.to_pydict().values(), strict=True)
