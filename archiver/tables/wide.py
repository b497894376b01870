"""One view for each disposition, with one row per call and one typed column per value."""

import re
from collections.abc import Iterable
from itertools import groupby
from string import Template
from typing import NamedTuple

from archiver.tables import engine
from archiver.tables.definitions import TableInfo, sql_files

PREFIX = "wide_"
_FIXED_COLUMNS = (
    *("call_id", "run_id", "agent_id", "disposition_id", "version_number", "status", "created_at"),
    *("missing_since", "observed_at", "snapshot", "call_created_at", "record_seq"),
)
_CASTS = {"boolean": "({} ->> '$')::BOOLEAN", "number": "({} ->> '$')::DOUBLE", "string": "({} ->> '$')"}


class _Value(NamedTuple):
    disposition_id: str
    disposition_key: str | None
    agent_id: str | None
    value_id: str | None
    key: str | None
    label: str | None
    shapes: list[str] | None


def _short_id(owner_id: str) -> str:
    return re.sub(r"[^0-9a-z]", "", owner_id.lower())[:8]


def _free_name(wanted: str, owner_id: str, taken: set[str]) -> str:
    """The first to want a name keeps it; later ones add the start of their id."""
    name = wanted
    while name.lower() in taken:
        name += "_" + _short_id(owner_id)
    taken.add(name.lower())
    return name


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)


def views(rows: Iterable[tuple[object, ...]]) -> dict[str, tuple[str, TableInfo]]:
    """Takes the rows of _wide_columns.sql. Columns follow a value's id, so a renamed key stays one column."""
    found = {}
    view_names: set[str] = set()
    for disposition_id, group in groupby(map(_Value._make, rows), key=lambda value: value.disposition_id):
        if disposition_id is None:
            continue
        values = list(group)
        key = values[0].disposition_key or ""
        stem = re.sub(r"[^0-9a-z]+", "_", key.lower()).strip("_") or _short_id(disposition_id)
        name = _free_name(PREFIX + stem, disposition_id, view_names)
        comments = dict.fromkeys(_FIXED_COLUMNS, "")
        column_names = set(_FIXED_COLUMNS)
        cells, columns = "", ""
        value_ids = {}
        for at, value in enumerate(values):
            if value.value_id is None:
                continue
            column = _free_name(_printable(value.key or "value"), value.value_id, column_names)
            shapes = value.shapes or []
            # A value whose schema changed stays JSON, which loses nothing.
            cast = _CASTS.get(shapes[0], "{}") if len(shapes) == 1 else "{}"
            cells += f"any_value(value) FILTER (value_id = {engine.sql_literal(value.value_id)}) AS v{at}, "
            columns += f"{cast.format(f'cells.v{at}')} AS {engine.sql_identifier(column)}, "
            value_ids[column] = value.value_id
            comments[column] = _printable(f"{value.label or column} (value {value.value_id})")
        parts = {"cells": cells, "columns": columns, "disposition": engine.sql_literal(disposition_id)}
        # The result is a template again, so a $ in users' text has to be doubled.
        sql = Template(sql_files("views")["_wide"]).safe_substitute(
            {part: text.replace("$", "$$") for part, text in parts.items()}
        )
        about = _printable(f"One row per call for disposition {key} of agent {values[0].agent_id}.")
        info = TableInfo(
            about, "call_id", needs=["production_runs"], time="call_created_at", columns=comments, value_ids=value_ids
        )
        found[name] = sql, info
    return found
