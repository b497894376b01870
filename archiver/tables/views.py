"""The views that every reader sees, created in a connection as its queries need them."""

import os
import re
from collections.abc import Iterable
from string import Template

import duckdb
from msgspec.structs import replace

from archiver.bland import vocabulary
from archiver.errors import HOW_TO_REPAIR, DamagedFileError
from archiver.ranges import EVERYTHING, Ranges
from archiver.tables import engine, wide
from archiver.tables.definitions import TableInfo, declarations, sql_files
from archiver.tables.sources import Sources

_RECORD_COLUMNS = """
    SELECT 0::BIGINT AS seq, seq AS snapshot, now() AS observed_at, seq AS replaces, false AS missing, '' AS kind,
        '' AS key, '' AS subject, '' AS context, '' AS body, ''::BLOB AS salt, ''::BLOB AS hash
"""
UNBOUNDED_COLUMNS = {
    "annotation_revisions": "explanation, original_result, corrected_result",
    "test_rows": "payload",
    "test_results": "value, rationale, evidence, error_message",
    "production_results": "value, error_message",
}
"""The stored tables whose rows can be large, with the columns that make them so."""
# For the archiver's own queries, `stored_NAME` is every version of a table's rows, without the columns that its view
# looks up. DuckDB would work out `call_created_at` for every call, even for a query that does not use it.
_STORED = "stored_"
# A query that asks about the catalog, or names tables in a way that words do not show, needs every view.
_NEEDS_ALL = re.compile(r"\b(information_schema|duckdb_\w+|pg_\w+|sqlite_\w+|show|pragma|export|query\w*)\b")


def fixed_views() -> dict[str, tuple[str, TableInfo]]:
    """The SQL and description of each view that every archive has."""
    texts, views = sql_files("views"), {}
    for name, info in declarations().tables.items():
        if info.history:
            every_version = _with_validity(texts.get(f"_{name}", f"${name}"))
            latest = _latest_of(f"{name}_history")
            about, order = f"Every version of {name}.", f"record_seq, {info.order}"
            views[name] = latest, replace(info, needs=[f"{name}_history"])
            views[f"{name}_history"] = every_version, replace(info, about=about, order=order)
        else:
            views[name] = texts[name], info
    return views


def _latest_of(history: str) -> str:
    return f"SELECT * EXCLUDE (valid_from, valid_to) FROM {history} WHERE valid_to IS NULL"


def _with_validity(source: str) -> str:
    return sql_files("views")["_history"].replace("$source", source)


def _words(sql: str) -> list[str]:
    return re.findall(r"(?<![$\w])\w+", sql.lower())


class Views:
    """Views as of one snapshot. `SET VARIABLE snapshot = N` in a connection turns them further back."""

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        sources: Sources,
        snapshot: int | None,
        checked: bool = False,
        in_pieces: bool = False,
    ) -> None:
        """`in_pieces` lets `Pieces` narrow the views to some calls."""
        self._connection = connection
        self._sources = sources
        self._as_of = f"least({2**62 if snapshot is None else snapshot}, getvariable('snapshot')::BIGINT)"
        self._checked = checked
        self._in_pieces = in_pieces
        self._used: set[str] = set()
        self._views = fixed_views()
        self._has_wide_views = False
        self._created: set[str] = set()
        self._dated: dict[str, str] = {}
        if in_pieces:
            self.narrow_to("true")

    def narrow_to(self, test: str, records: Ranges = EVERYTHING) -> None:
        """Tables that can have large rows then show only the calls that pass `test`, which is SQL about `call`.

        `records` has to include all of their rows. It lets DuckDB skip row groups, which a call's id does not.
        """
        is_near = " OR ".join(f"seq BETWEEN {first} AND {end - 1}" for first, end in records) or "false"
        self._connection.execute(
            f"CREATE OR REPLACE MACRO in_piece(call) AS {test}; CREATE OR REPLACE MACRO near_piece(seq) AS {is_near}"
        )

    def info(self, name: str) -> TableInfo | None:
        if name.startswith(wide.PREFIX):
            self._add_wide_views()
        return self._views[name][1] if name in self._views else None

    def names(self) -> list[str]:
        self._add_wide_views()
        return list(self._views)

    def create_for(self, query: str) -> None:
        self.create(self.names() if _NEEDS_ALL.search(query.lower()) else _words(query))

    def create(self, names: Iterable[str]) -> None:
        for statement in self.statements(names).values():
            self._connection.execute(statement)

    def statements(self, names: Iterable[str]) -> dict[str, str]:
        """What creates the named views and those under them, in order. Each is given out once."""
        statements = {}
        for name in names:
            if name in self._created:
                continue
            if name == "answers_differ":
                self._created.add(name)
                statements[name] = sql_files("views")["_macros"]
            elif name.startswith(_STORED) and (table := name.removeprefix(_STORED)) in declarations().steps:
                self._created.add(name)
                statements[name] = f"CREATE TEMP VIEW {name} AS {self._expand(_with_validity(f'${table}'))}"
            elif info := self.info(name):
                self._created.add(name)
                template = self._views[name][0]
                statements |= self.statements(info.needs)
                statements[name] = f"CREATE OR REPLACE VIEW {name} AS {self._expand(template)}\n;"
                statements[name] += _comments(name, info)
        return statements

    def stored_under(self, query: str) -> set[str]:
        """The stored tables that the views in a query name."""
        found = set()
        for name in (self._dated.get(word, word) for word in _words(query)):
            if info := self.info(name):
                found |= {*Template(self._views[name][0]).get_identifiers(), *self.stored_under(" ".join(info.needs))}
        return found

    def narrowed_tables(self) -> list[str]:
        """Those under the views created so far that `narrow_to` has an effect on."""
        return sorted(self._used.intersection(UNBOUNDED_COLUMNS))

    def check_used_files(self) -> None:
        """Compare the files under the views created so far with their signed hashes."""
        for table in sorted(self._used):
            self._sources.check(table)

    def dated_for(self, table: str, calls: str) -> str:
        """Names a view of a production table that has `call_created_at` only for the calls that a query gives."""
        self.create_for(calls)
        history, name = f"{table.removesuffix('_history')}_history", f"dated_{len(self._dated)}"
        times = self._expand(sql_files("views")["_call_times"], wanted=f"call_id IN ({calls})")
        rows = self._expand(self._views[history][0], call_times=times)
        self._connection.execute(f"CREATE TEMP VIEW {name} AS {rows if table == history else _latest_of(f'({rows})')}")
        self._dated[name] = table
        return name

    def _expand(self, template: str, **given: str) -> str:
        names = Template(template).get_identifiers()
        return Template(template).substitute({name: given.get(name) or self._source(name) for name in names})

    def _source(self, table: str) -> str:
        if table == "as_of":
            return self._as_of
        if table in vocabulary.IN_SQL:
            return vocabulary.IN_SQL[table]
        if table == "call_times":
            wanted = "in_piece(call_id)" if self._in_pieces else "true"
            return self._expand(sql_files("views")["_call_times"], wanted=wanted)
        if table == "replaced" and self._sources.unread:
            return self._replaced_after_damage()
        if table == "records" and (damaged := self._sources.damaged_record_files):
            self._used.add(table)
            complaint = engine.sql_literal(f"{damaged[0]} is damaged. {HOW_TO_REPAIR}")
            return f"({_RECORD_COLUMNS} WHERE error({complaint}) IS NULL)"
        return self._stored(table)

    def _stored(self, table: str) -> str:
        if self._checked and table not in self._used:
            self._sources.check(table)
        self._used.add(table)
        paths = self._sources.paths(table)
        if not paths:
            return f"({_RECORD_COLUMNS} LIMIT 0)"
        try:
            rows = engine.read_parquet(paths)
        except FileNotFoundError as error:
            raise DamagedFileError(os.path.relpath(error.filename, self._sources.root), "is missing.") from None
        if self._in_pieces and table in UNBOUNDED_COLUMNS:
            rows = f"(FROM {rows} WHERE near_piece(record_seq) AND in_piece(call_id))"
        if (step := declarations().steps.get(table)) and step.in_every_snapshot:
            return rows
        return f"(FROM {rows} WHERE snapshot <= {self._as_of})"

    def _replaced_after_damage(self) -> str:
        versions = [
            f"SELECT record_seq, snapshot, json_array('{table}', {step.identity})::TEXT AS identity "
            f"FROM {self._stored(table)}"
            for table, step in declarations().steps.items()
            if step.identity
        ]
        unread = [f"earlier.record_seq BETWEEN {start} AND {end - 1}" for start, end in self._sources.unread]
        return Template(sql_files("views")["_replaced_after_damage"]).substitute(
            versions=" UNION ALL ".join(versions), named=self._stored("replaced"), is_unread=" OR ".join(unread)
        )

    def _add_wide_views(self) -> None:
        if not self._has_wide_views:
            columns = self._connection.execute(self._expand(sql_files("views")["_wide_columns"])).fetchall()
            self._views |= wide.views(columns)
            self._has_wide_views = True


def _comments(name: str, info: TableInfo) -> str:
    comments = [f"COMMENT ON VIEW {name} IS {engine.sql_literal(info.about)};"]
    for column, comment in info.columns.items():
        text = engine.sql_literal(comment or declarations().columns[column])
        comments.append(f"COMMENT ON COLUMN {name}.{engine.sql_identifier(column)} IS {text};")
    return "".join(comments)
