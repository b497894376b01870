"""Which rows an export holds, and in what order."""

import json
import uuid
from dataclasses import dataclass
from datetime import datetime

import duckdb

from archiver.bland.shapes import normal_call_id
from archiver.errors import UsageError
from archiver.queries.archive import Archive, query_errors
from archiver.queries.read_only import is_one_select
from archiver.tables.engine import sql_identifier, sql_literal
from archiver.times import format_time

DEFAULT_TABLE = "audit_trail"
_APPEND_ONLY = ("records", "snapshots")
_POSITION = sql_identifier("position in the query")


class UnfilterableError(UsageError):
    """The rows lack the column that a filter needs."""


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
        if "" in (self.table, self.query):
            raise UsageError("The table or query is empty. Give one, or leave the option out for the audit trail.")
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
    conditions = _conditions(archive, selection, archive.sql(f"FROM {source}").columns, time)
    if (after := selection.after_snapshot) is not None:
        if not 0 <= after <= archive.snapshot:
            raise UsageError(f"There is no snapshot {after} to start after: this export is of {archive.snapshot}.")
        if after:
            conditions.append(_changed_since(archive, source, after, _where(conditions), selection.table_name))
    where = _where(conditions)
    if selection.table_name == "records":  # They are stored in order, and their bodies are too large to sort.
        return archive.sql(f"FROM records {where}")
    if order is None and conditions:  # A filter can become a join, which need not keep the query's own order.
        numbered = f"(SELECT *, row_number() OVER () AS {_POSITION} FROM {source})"
        return archive.sql(f"SELECT * EXCLUDE ({_POSITION}) FROM {numbered} {where} ORDER BY {_POSITION}")
    return archive.sql(f"FROM {source} {where}" + (f" ORDER BY {order}" if order and ordered else ""))


def can_filter(archive: Archive, selection: Selection) -> bool:
    source, _, time = _source(archive, selection)
    try:
        _conditions(archive, selection, archive.sql(f"FROM {source}").columns, time)
    except UnfilterableError:
        return False
    return True


def _unused_name(stem: str) -> str:
    """A relation runs only when it is read, so what it rests on must not be replaced by the next selection."""
    return f"{stem}_{uuid.uuid4().hex}"


def _where(conditions: list[str]) -> str:
    return "WHERE " + " AND ".join(f"({condition})" for condition in conditions) if conditions else ""


def _source(archive: Archive, selection: Selection) -> tuple[str, str | None, str]:
    if table := selection.table_name:
        info = archive.table_info(table)
        return table, info.order, info.time
    query = selection.query or ""
    with query_errors():
        is_select = is_one_select(query)
    if not is_select:
        raise UsageError("An export's query is one SELECT statement. A PIVOT must list its columns, with IN.")
    view = _unused_name("selected")
    archive.create_view(view, query)
    [(tree,)] = archive.sql("SELECT json_serialize_sql(?::TEXT)", [selection.query]).fetchall()
    modifiers = [m for s in json.loads(tree).get("statements", []) for m in s["node"]["modifiers"]]
    return view, None if any(m["type"] == "ORDER_MODIFIER" for m in modifiers) else "ALL", "created_at"


def _changed_since(archive: Archive, source: str, after: int, where: str, table: str | None) -> str:
    """The condition for rows that differ from what the earlier snapshot showed: new, filled in late, or changed."""
    if table == "erasures":
        return f"after_snapshot >= {after}"
    if table in _APPEND_ONLY:
        return f"snapshot > {after}"
    # Such a row comes from one record, whose snapshot says when it changed. Test results also depend on their run.
    if table and archive.table_info(table).history and not table.startswith("test_results"):
        return f"snapshot > {after}" + (f" OR valid_to > {after}" if table.endswith("_history") else "")
    columns = ", ".join(map(sql_identifier, archive.sql(f"FROM {source}").columns))
    digest = f"md5_number(row({columns})::TEXT)"
    sent = _unused_name("sent")
    archive.execute(f"SET VARIABLE snapshot = {after}")
    try:
        archive.execute(f"CREATE TEMP TABLE {sent} AS SELECT {digest} AS digest FROM {source} {where}")
    finally:
        archive.execute("RESET VARIABLE snapshot")
    changed = f"{digest} NOT IN (FROM {sent})"
    # An erasure changes earlier snapshots too, so comparing them does not show it.
    if table == DEFAULT_TABLE:
        changed += f" OR (erased AND observed_at IN (SELECT erased_at FROM erasures WHERE after_snapshot >= {after}))"
    return changed


def _conditions(archive: Archive, selection: Selection, columns: list[str], time: str) -> list[str]:
    def need(column: str, option: str) -> str:
        if column not in columns:
            what = selection.table_name or "The query"
            raise UnfilterableError(f"{what} has no {column} column, so `{option}` cannot filter it. Drop that option.")
        return sql_identifier(column)

    conditions = []
    for option, bound, operator, column in (
        ("since", selection.since, ">=", "not_after"),
        ("until", selection.until, "<", "not_before"),
    ):
        if bound:
            test = f"{operator} {sql_literal(bound.isoformat())}::TIMESTAMPTZ"
            if column not in columns and time not in columns and "test_run_id" in columns:
                conditions.append(f"test_run_id IN (SELECT test_run_id FROM test_runs WHERE created_at {test})")
            else:  # A row of unknown time, such as an uncaptured revision, could fall in the period, so it stays.
                conditions.append(f"coalesce({column if column in columns else need(time, option)} {test}, true)")
    chosen = {
        "agent": agent_ids(archive, selection),
        "disposition": disposition_ids(archive, selection),
        "call": call_ids(archive, selection),
    }
    for option, ids in chosen.items():
        if ids:
            conditions.append(f"{need(f'{option}_id', option)} IN ({', '.join(map(sql_literal, ids))})")
    return conditions


def agent_ids(archive: Archive, selection: Selection) -> list[str]:
    return _resolve(archive, "agent", selection.agents, "SELECT agent_id, [agent_id, name] FROM agents_history")


def disposition_ids(archive: Archive, selection: Selection) -> list[str]:
    known = """
        SELECT disposition_id, [disposition_id, key, name] FROM dispositions_history
        UNION SELECT disposition_id, [disposition_id, disposition_key] FROM production_runs
    """
    return _resolve(archive, "disposition", selection.dispositions, known)


def call_ids(archive: Archive, selection: Selection) -> list[str]:
    wanted = [normal_call_id(call_id.strip()) for call_id in selection.calls]
    unknown = set(wanted)
    for table in ("calls", "test_rows", "production_runs"):
        if unknown:
            stored = archive.sql(
                f"SELECT call_id FROM {table} WHERE call_id IN ({', '.join(map(sql_literal, unknown))})"
            )
            unknown -= {call_id for (call_id,) in stored.fetchall()}
    if unknown:
        raise UsageError(
            f"Snapshot {archive.snapshot} holds nothing of call {min(unknown)!r}. Check the id; "
            "the call may also have been erased, or not captured yet."
        )
    return wanted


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
