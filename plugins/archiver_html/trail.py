"""The trail as data for report.js, which draws a page of it at a time."""

import json
from collections.abc import Iterator
from itertools import islice

import archiver
from archiver_html.markup import visible
from archiver_html.scope import Scope

_CHUNK_ROWS = 5000


def _time(column: str) -> str:
    return f"strftime(make_timestamp(epoch_us({column})), '%Y-%m-%d %H:%M:%S')"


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
    "when": _time("created_at"),
    "notBefore": f"CASE WHEN created_at IS NULL THEN {_time('not_before')} END",
    "notAfter": f"CASE WHEN created_at IS NULL THEN {_time('not_after')} END",
    "mark": "CASE WHEN erased THEN 'Erased' WHEN NOT captured THEN 'Not captured' END",
    "missing": "CASE WHEN missing_since IS NOT NULL AND NOT erased THEN 'Missing from Bland' END",
    "missingSince": _time("missing_since"),
    "agent": "coalesce(agent_name, agent_id)",
    "disposition": "coalesce(disposition_name, disposition_id)",
    "call": "call_id",
    "question": "coalesce(value_key, value_id)",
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
    "snapshot": "snapshot",
    "hash": "record_hash",
}


def data_blocks(scope: Scope) -> Iterator[str]:
    """Each block holds its distinct texts once, and rows of indexes into them."""
    columns = ", ".join(f'({sql})::TEXT AS "{name}_text"' for name, sql in _FIELDS.items())
    order = scope.archive.table_info("audit_trail").order
    batches = archiver.batches(scope.archive.sql(f"SELECT {columns} FROM shown_trail ORDER BY {order}"))
    trail = (row for batch in batches for row in zip(*batch.to_pydict().values(), strict=True))
    # Cut by count and not by batch, so that the bytes do not depend on how DuckDB splits its work.
    while chunk := list(islice(trail, _CHUNK_ROWS)):
        places: dict[str | None, int] = {}
        rows = [[places.setdefault(text, len(places)) for text in row] for row in chunk]
        block = {"fields": list(_FIELDS), "texts": [text and visible(text) for text in places], "rows": rows}
        # With no "<" in it, nothing in the data can end the element or open a comment.
        data = json.dumps(block, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
        yield f'<script type="application/json" class="trail-data">{data}</script>\n'
