"""Comparing each of a bundle's rows with what its proven records say."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from archiver.tables.engine import sql_identifier, sql_literal
from archiver.verification.bundle import layout
from archiver.verification.report import Verdict

Row = dict[str, Any]
_MARK = "[redacted]"
_REVIEWER = ("created_by_name", "created_by_email")
_NOT_IN_LAYOUT_1 = (*_REVIEWER, "agent_name", "disposition_name", "disposition_key", "missing_since")
_OF_A_CAPTURED_REVISION = (*_REVIEWER, "created_by", "new_state", "new_value", "explanation", "annotation_id")
_DEFINED_KEYS = """
    SELECT defined ->> 'id', defined ->> 'key'
    FROM (SELECT unnest(definition -> '$.values[*]') AS defined FROM disposition_versions)
"""
_REPEATED = """
    SELECT max(line) FROM cited WHERE record_seq IS NOT NULL GROUP BY record_seq, value_id HAVING count(*) > 1 LIMIT 10
"""
_WITHHELD = "FROM withheld WHERE record_seq IN (SELECT record_seq FROM cited WHERE line >= ?)"
_BYTES_AT_ONCE = 4 << 20


@dataclass
class Tally:
    matched: int = 0
    withheld: int = 0
    without_record: int = 0
    """Revisions that were not captured, or were erased."""
    unproven: Counter[str] = field(default_factory=Counter)
    """Of the matched rows, how many have a value in each column that no record in the bundle gives."""


def check_rows(connection: duckdb.DuckDBPyConnection, bag: Path, info: layout.Info, verdict: Verdict) -> Tally:
    name, tally = layout.rows_file(info.table, "jsonl"), Tally()
    defined = set(connection.sql(_DEFINED_KEYS).fetchall())
    for number, (row, proven, withheld) in enumerate(_beside_proven_rows(connection, bag / name), 1):
        if row.get("captured") is False:
            tally.without_record += 1
            expected = dict.fromkeys((*_OF_A_CAPTURED_REVISION, "record_seq"))
        elif withheld:
            tally.withheld += 1
            expected = _of_a_withheld_record(row, withheld)
        elif proven is row:  # Spelled alike, which is usual, and quicker to see.
            tally.matched += 1
            expected = {}
        elif proven:
            tally.matched += 1
            expected = {column: proven.get(column, "no such column") for column in row}
            if proven["value_key"] is None and (row["value_id"], row["value_key"]) in defined:
                proven["value_key"] = expected["value_key"] = row["value_key"]
            for column in _beyond_proof(proven, info):
                tally.unproven[column] += row[column] != expected.pop(column)
        else:
            verdict.fail(f"{name}, line {number} cites a record that has no proof.")
            continue
        if "reviewers" in info.redacted and row.get("created_by"):
            pseudonym = "reviewer-" + hashlib.sha256(f"{info.archive}/{row['created_by']}".encode()).hexdigest()[:12]
            expected |= {column: row[column] and pseudonym for column in _REVIEWER}
        for column, value in expected.items():
            if not _is_same(row[column], value):
                verdict.fail(f"{name}, line {number}: {column} is not what the signed record says.")
    for (number,) in connection.sql(_REPEATED).fetchall():
        verdict.fail(f"{name}, line {number} repeats another row.")
    return tally


def read_rows(bag: Path, info: layout.Info) -> Iterator[Row]:
    with (bag / layout.rows_file(info.table, "jsonl")).open("rb") as stream:
        for line in stream:
            yield json.loads(line)


def spelled(value: object) -> str:
    """Tells true from 1. The tables show half an emoji as U+FFFD."""
    return re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(value, sort_keys=True, ensure_ascii=False))


def _is_same(one: object, other: object) -> bool:
    is_plain = type(one) is type(other) and not isinstance(one, dict | list)
    return (is_plain and one == other) or spelled(one) == spelled(other)


def _of_a_withheld_record(row: Row, record: Row) -> Row:
    expected = {column: row[column] and _MARK for column in ("explanation", "error_message") if column in row}
    return expected | {name: value for name, value in record.items() if name in row}


def _beyond_proof(proven: Row, info: layout.Info) -> list[str]:
    """The columns of a revision that come from a record which the bundle need not hold."""
    if info.table != "audit_trail":
        return []
    # A test run's record is left out if it may name other calls.
    columns = ["value_key"] if proven["value_key"] is None else []
    columns += ["not_before", "not_after"] if proven["created_at"] is None else []
    return [*columns, *_NOT_IN_LAYOUT_1] if info.layout == 1 else columns


def _beside_proven_rows(
    connection: duckdb.DuckDBPyConnection, path: Path
) -> Iterator[tuple[Row, Row | None, Row | None]]:
    """Each row, the proven row of its record and value, and what is known of its record if that is withheld.

    It leaves the rows' keys in the table `cited`.
    """
    connection.execute("CREATE TEMP TABLE cited (line BIGINT, record_seq BIGINT, value_id TEXT)")
    relation = connection.sql("FROM proven")
    members = ", ".join(map(_json_member, relation.columns, relation.types, strict=True))
    query = f"""
        SELECT record_seq, value_id, json_object({members})::TEXT
        FROM proven SEMI JOIN (FROM cited WHERE line >= ?) USING (record_seq, value_id)
    """
    first = 1
    with path.open("rb") as stream:
        while lines := [line.decode().rstrip("\n") for line in stream.readlines(_BYTES_AT_ONCE)]:
            rows = list(map(json.loads, lines))
            keys = [(row["record_seq"], row["value_id"]) for row in rows]
            columns = [range(first, first + len(rows)), *zip(*keys, strict=True)]
            connection.from_arrow(pa.table(list(map(pa.array, columns)), ["line", "seq", "id"])).insert_into("cited")
            proven = {(seq, value_id): text for seq, value_id, text in connection.execute(query, [first]).fetchall()}
            withheld = {
                seq: {"record_hash": record_hash, "snapshot": snapshot}
                for seq, record_hash, snapshot in connection.execute(_WITHHELD, [first]).fetchall()
            }
            for line, row, key in zip(lines, rows, keys, strict=True):
                if line == proven.get(key):
                    yield row, row, withheld.get(row["record_seq"])
                else:
                    _refuse_repeated_columns(line, row)
                    yield row, json.loads(proven[key]) if key in proven else None, withheld.get(row["record_seq"])
            first += len(rows)


def _refuse_repeated_columns(line: str, row: Row) -> None:
    """Readers differ on which of the two counts."""
    if len(row) < len(json.loads(line, object_pairs_hook=list)):
        raise ValueError("a row has a column twice")


def _json_member(column: str, kind: Any) -> str:
    """As bundles spell it, which cannot change with the formats of other exports."""
    cell = f"proven.{sql_identifier(column)}"
    if kind.id == "timestamp with time zone":
        cell = f"strftime(make_timestamp(epoch_us({cell})), '%Y-%m-%dT%H:%M:%S.%fZ')"
    elif kind.id == "double":
        cell = f"CASE WHEN isfinite({cell}) THEN to_json({cell}) ELSE to_json({cell}::TEXT) END"
    return f"{sql_literal(column)}, {cell}"
