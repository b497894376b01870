"""Which rows an export holds, and in what order."""

import json
from dataclasses import dataclass, field
from datetime import datetime

import duckdb

from archiver.errors import UsageError
from archiver.export import increments, named_calls, redaction, sampling
from archiver.export.subqueries import POSITION, columns_of, listed, needs_pieces, unused_name, where
from archiver.queries.archive import Archive, query_errors
from archiver.queries.read_only import is_one_select
from archiver.tables.engine import sql_identifier, sql_literal
from archiver.text import plural
from archiver.times import format_time

DEFAULT_TABLE = "audit_trail"
_LARGEST_SAMPLE = 999_999
_MOST_CALLS_NAMED = 100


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
    sample: int | None = None
    seed: str | None = None
    redact: tuple[str, ...] = ()
    calls_may_be_absent: bool = field(default=False, compare=False)
    """A list from elsewhere names calls that were never captured, and a standing one outlives its calls."""

    def __post_init__(self) -> None:
        if "" in (self.table, self.query):
            raise UsageError("The table or query is empty. Give one, or leave the option out for the audit trail.")
        if self.table and self.query:
            raise UsageError("Give either a table or a query, not both.")
        if self.since and self.until and self.since >= self.until:
            raise UsageError("`since` is not before `until`, so nothing could match. `until` is exclusive.")
        if (self.sample is None) != (self.seed is None) or (self.seed is not None and not self.seed.strip()):
            raise UsageError("`sample` and `seed` go together. Give both, with a seed that the auditor chose.")
        if self.seed and not self.seed.isprintable():
            raise UsageError("The seed has a line break or another character that cannot be shown. Type it again.")
        if self.sample is not None and not 1 <= self.sample <= _LARGEST_SAMPLE:
            raise UsageError(f"A sample has from 1 to {_LARGEST_SAMPLE:,} rows. Give a number in that range.")
        kinds = {kind.strip().lower() for written in self.redact for kind in written.split(",")}
        if unknown := kinds.difference(redaction.KINDS):
            raise UsageError(f"`redact` cannot leave out {min(unknown)!r}. Give text, reviewers or both.")
        object.__setattr__(self, "redact", tuple(kind for kind in redaction.KINDS if kind in kinds))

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
            "calls": ", ".join(self.calls)
            if len(self.calls) <= _MOST_CALLS_NAMED
            else f"a list of {len(self.calls):,}",
            "after snapshot": None if self.after_snapshot is None else str(self.after_snapshot),
            "sample": None if self.sample is None else str(self.sample),
            "seed": self.seed,
            "redacted": ", ".join(self.redact),
        }
        return {name: value for name, value in named.items() if value}


def select(
    archive: Archive, selection: Selection, ordered: bool = True, deletions: bool = True, first_by: str | None = None
) -> duckdb.DuckDBPyRelation:
    table, after = selection.table_name, selection.after_snapshot
    rows, order = _population(archive, selection)
    if selection.sample and selection.seed:
        rows = sampling.sampled(archive, rows, table, selection.sample, selection.seed)
    if selection.redact and table:
        rows = redaction.redacted(archive, rows, table, selection.redact)
    if after and deletions and (told := increments.with_deletions(archive, rows, table, after)) != rows:
        rows, order = told, order if order == "ALL" else f"{order}, record_seq"
    # Records are stored in order, and are too large for DuckDB to sort unless only some are picked.
    is_left_as_stored = table == "records" and not (selection.sample or selection.calls or archive.in_pieces)
    keys = order.split(", ") if order and ordered and not is_left_as_stored else []
    if first_by and keys and table:
        keys.insert(0, first_by)
    if needs_pieces(archive, table, rows):
        rows, keys = archive.set_down(rows, keys), []
    sort = f" ORDER BY {', '.join(keys)}" if keys else ""
    return archive.sql(f"SELECT {listed(archive, rows)} FROM {rows}{sort}")


def no_rows(archive: Archive, selection: Selection) -> duckdb.DuckDBPyRelation:
    """The columns and types that `select` gives, without its work."""
    rows, _ = _population(archive, selection)
    return archive.sql(f"SELECT {listed(archive, rows)} FROM {rows} LIMIT 0")


def population(archive: Archive, selection: Selection) -> duckdb.DuckDBPyRelation:
    """The identity of each row that a sample is drawn from."""
    rows, _ = _population(archive, selection)
    return archive.sql(f"SELECT identity FROM {sampling.population(archive, rows, selection.table_name)} ORDER BY 1")


def can_apply(archive: Archive, selection: Selection) -> bool:
    """Whether the table has what the filters need, and can be redacted if it is to be."""
    source, _, time = _source(archive, selection)
    try:
        _conditions(archive, selection, list(columns_of(archive, source)), time)
        if selection.redact:
            redaction.refuse_unless_redactable(archive, selection.table_name)
    except UnfilterableError, redaction.UnredactableError:
        return False
    return True


def warnings(archive: Archive, selection: Selection) -> list[str]:
    """What the user should know that the rows cannot say."""
    found = []
    if absent := named_calls.look_up(archive, selection.calls).absent:
        named = ", ".join(absent[:5]) + ", ..." * (len(absent) > 5)
        found.append(f"Snapshot {archive.snapshot} holds nothing of {plural(len(absent), 'call')} asked for: {named}")
    if after := selection.after_snapshot:
        source, _, _ = _source(archive, selection)
        if increments.cannot_name_deletions(archive, source, selection.table_name, after):
            found.append(
                f"Calls were erased or expired after snapshot {after}, and these rows have no record_seq column by "
                "which to say what to delete. Replace what you have loaded with a whole export."
            )
    return found


def _population(archive: Archive, selection: Selection) -> tuple[str, str | None]:
    """The rows that pass the filters, and what puts them in order; None if they are in order."""
    if selection.redact:
        redaction.refuse_unless_redactable(archive, selection.table_name)
    rows, order, time = _source(archive, selection)
    conditions = _conditions(archive, selection, list(columns_of(archive, rows)), time)
    after = selection.after_snapshot
    if after is not None and not 0 <= after <= archive.snapshot:
        raise UsageError(f"There is no snapshot {after} to start after: this export is of {archive.snapshot}.")
    if after and (table := selection.table_name) and increments.changes_by_record(archive, table):
        return where(increments.changed_by_record(archive, table, after), conditions), order
    if order is None and (conditions or after or selection.sample):
        order = sql_identifier(POSITION)
        rows = f"(SELECT *, row_number() OVER () AS {order} FROM {rows})"
    rows = where(rows, conditions)
    return increments.changed(archive, rows, selection.table_name, after) if after else rows, order


def _source(archive: Archive, selection: Selection) -> tuple[str, str | None, str]:
    if table := selection.table_name:
        info = archive.table_info(table)
        return table, info.order, info.time
    query = selection.query or ""
    with query_errors():
        is_select = is_one_select(query)
    if not is_select:
        raise UsageError("An export's query is one SELECT statement. A PIVOT must list its columns, with IN.")
    view = unused_name("selected")
    archive.create_view(view, query)
    [(tree,)] = archive.sql("SELECT json_serialize_sql(?::TEXT)", [selection.query]).fetchall()
    modifiers = [m for s in json.loads(tree).get("statements", []) for m in s["node"]["modifiers"]]
    return view, None if any(m["type"] == "ORDER_MODIFIER" for m in modifiers) else "ALL", "created_at"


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
        if ids and option == "call" and selection.table_name == "records":
            conditions.append(named_calls.records_about(archive, ids))
        elif ids and option == "call":
            conditions.append(f"{need('call_id', option)} {named_calls.among(archive, ids)}")
        elif ids:
            conditions.append(f"{need(f'{option}_id', option)} IN ({', '.join(map(sql_literal, ids))})")
    return conditions


def agent_ids(archive: Archive, selection: Selection) -> list[str]:
    return _resolve(archive, "agent", selection.agents, "SELECT agent_id, [agent_id, name] FROM agents_history")


def agents_of_calls(archive: Archive, selection: Selection) -> list[str]:
    """Those whose runs have any of the named calls."""
    if not selection.calls:
        return []
    query = f"""
        SELECT DISTINCT agent_id
        FROM (
            SELECT agent_id, call_id FROM test_rows
            UNION ALL SELECT agent_id, call_id FROM stored_production_runs WHERE valid_to IS NULL
        )
        WHERE call_id {named_calls.among(archive, call_ids(archive, selection))} ORDER BY agent_id
    """
    return [agent_id for (agent_id,) in archive.sql(query).fetchall()]


def disposition_ids(archive: Archive, selection: Selection) -> list[str]:
    known = """
        SELECT disposition_id, [disposition_id, key, name] FROM dispositions_history
        UNION
        SELECT disposition_id, [disposition_id, disposition_key] FROM stored_production_runs WHERE valid_to IS NULL
    """
    return _resolve(archive, "disposition", selection.dispositions, known)


def call_ids(archive: Archive, selection: Selection) -> list[str]:
    wanted, absent = named_calls.look_up(archive, selection.calls)
    # With none of them known, and nothing ever destroyed, it is the wrong list.
    is_explained = selection.calls_may_be_absent and (len(absent) < len(wanted) or archive.log.head.last_erasure)
    if absent and not is_explained:
        raise UsageError(
            f"Snapshot {archive.snapshot} holds nothing of call {absent[0]!r}. Check the id; "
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
