"""Which rows an export holds, and in what order."""

import json
from dataclasses import dataclass
from datetime import datetime

import duckdb

from archiver.bland.shapes import normal_call_id
from archiver.errors import UsageError
from archiver.reader import Archive, query_errors
from archiver.tables.engine import identifier, literal
from archiver.times import format_time

DEFAULT_TABLE = "audit_trail"
_APPEND_ONLY = ("records", "snapshots")


@dataclass(frozen=True)
class Selection:
    table: str | None = None
    query: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    agents: tuple[str, ...] = ()
    dispositions: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()
    after_snapshot: int | None = None

    def __post_init__(self) -> None:
        if self.table and self.query:
            raise UsageError("Give either a table or a query, not both.")
        if self.since and self.until and self.since >= self.until:
            raise UsageError("`since` is not before `until`, so nothing could match. `until` is exclusive.")

    @property
    def table_name(self) -> str | None:
        """None for a query."""
        return None if self.query else (self.table or DEFAULT_TABLE).lower()

    def filters(self) -> dict[str, str]:
        """The filters that are set, in words for a cover sheet."""
        named = {
            "since": self.since and format_time(self.since),
            "until": self.until and format_time(self.until),
            "agents": ", ".join(self.agents),
            "dispositions": ", ".join(self.dispositions),
            "calls": ", ".join(self.calls),
            "after snapshot": None if self.after_snapshot is None else str(self.after_snapshot),
        }
        return {name: value for name, value in named.items() if value}


def select(archive: Archive, selection: Selection, ordered: bool = True) -> duckdb.DuckDBPyRelation:
    source, order, time = _source(archive, selection)
    columns = archive.sql(f"FROM {source}").columns
    conditions = _conditions(archive, selection, columns, time)
    if (after := selection.after_snapshot) is not None:
        if not 0 <= after <= archive.snapshot:
            raise UsageError(f"There is no snapshot {after} to start after: this export is of {archive.snapshot}.")
        if after and selection.table_name in _APPEND_ONLY:
            conditions.append(f"snapshot > {after}")
        elif after:
            source = _changed_since(archive, source, after, " AND ".join(conditions), selection.table_name)
    query = f"FROM {source} WHERE {' AND '.join(conditions)}"
    return archive.sql(f"{query} ORDER BY {order}" if order and ordered else query)


def _source(archive: Archive, selection: Selection) -> tuple[str, str | None, str]:
    if table := selection.table_name:
        info = archive.table_info(table)
        return table, info.order, info.time
    with query_errors():
        statements = duckdb.extract_statements(selection.query or "")
    if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
        raise UsageError("An export's query is one SELECT statement.")
    archive.execute(f"CREATE OR REPLACE TEMP VIEW selected AS {selection.query}")
    [(tree,)] = archive.sql("SELECT json_serialize_sql(?::TEXT)", [selection.query]).fetchall()
    modifiers = [m for s in json.loads(tree).get("statements", []) for m in s["node"]["modifiers"]]
    # Threads would settle ties, and sums of floats, differently from run to run.
    archive.execute("SET threads = 1")
    return "selected", None if any(m["type"] == "ORDER_MODIFIER" for m in modifiers) else "ALL", "created_at"


def _changed_since(archive: Archive, source: str, after: int, where: str, table: str | None) -> str:
    """Rows that differ from what the earlier snapshot showed: new, filled in late, or changed."""
    archive.execute(f"""
        SET VARIABLE snapshot = {after};
        CREATE OR REPLACE TEMP TABLE sent AS SELECT md5_number(row::TEXT) AS digest FROM {source} AS row WHERE {where};
    """)
    archive.execute("RESET VARIABLE snapshot")
    changed = "md5_number(row::TEXT) NOT IN (FROM sent)"
    # An erasure changes earlier snapshots too, so comparing them does not show it.
    if table == DEFAULT_TABLE:
        changed += f" OR (erased AND observed_at IN (SELECT erased_at FROM erasures WHERE after_snapshot >= {after}))"
    elif table == "erasures":
        changed = f"after_snapshot >= {after}"
    return f"(FROM {source} AS row WHERE {changed})"


def _conditions(archive: Archive, selection: Selection, columns: list[str], time: str) -> list[str]:
    def need(column: str, option: str) -> str:
        if column not in columns:
            what = selection.table_name or "The query"
            raise UsageError(f"{what} has no {column} column, so `{option}` cannot filter it. Drop that option.")
        return identifier(column)

    conditions = ["true"]
    for option, bound, operator, column in (
        ("since", selection.since, ">=", "not_after"),
        ("until", selection.until, "<", "not_before"),
    ):
        if bound:
            test = f"{operator} {literal(bound.isoformat())}::TIMESTAMPTZ"
            if column in columns:  # A revision of unknown time stays if it could fall in the period.
                conditions.append(f"coalesce({column} {test}, true)")
            elif time not in columns and "test_run_id" in columns:
                conditions.append(f"test_run_id IN (SELECT test_run_id FROM test_runs WHERE created_at {test})")
            else:
                conditions.append(f"{need(time, option)} {test}")
    chosen = {
        "agent": agent_ids(archive, selection),
        "disposition": disposition_ids(archive, selection),
        "call": [normal_call_id(call_id.strip()) for call_id in selection.calls],
    }
    for option, ids in chosen.items():
        if ids:
            conditions.append(f"{need(f'{option}_id', option)} IN ({', '.join(map(literal, ids))})")
    return conditions


def agent_ids(archive: Archive, selection: Selection) -> list[str]:
    return _resolve(archive, "agent", selection.agents, "SELECT agent_id, [agent_id, name] FROM agents_history")


def disposition_ids(archive: Archive, selection: Selection) -> list[str]:
    known = """
        SELECT disposition_id, [disposition_id, key, name] FROM dispositions_history
        UNION SELECT disposition_id, [disposition_id, disposition_key] FROM production_runs
    """
    return _resolve(archive, "disposition", selection.dispositions, known)


def _resolve(archive: Archive, thing: str, wanted: tuple[str, ...], known: str) -> list[str]:
    """A name that matches nothing is an error, since an empty export would pass for "no corrections"."""
    rows = archive.sql(known).fetchall() if wanted else []
    ids = set()
    for name in wanted:
        found = {id_ for id_, names in rows if name.strip().casefold() in [n.casefold() for n in names if n]}
        if not found:
            raise UsageError(f'No {thing} is called {name!r}. `archiver sql "FROM {thing}s"` lists them.')
        ids |= found
    return sorted(ids)
