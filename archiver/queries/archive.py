"""Reading an archive as of a snapshot. It takes no key, no network and no write access."""

import os
import re
import uuid
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import duckdb
lazy import pyarrow as pa

from archiver.errors import ArchiverError, DamagedFileError, UsageError, nearest_hint
from archiver.queries.read_only import lock_settings, refuse_writes
from archiver.store.log import Log
from archiver.store.scratch import NoScratchError, Scratch, is_about_scratch, naming_tmpdir
from archiver.tables import engine
from archiver.tables import manifest as manifests
from archiver.tables.definitions import TableInfo
from archiver.tables.sources import Sources, find_sources
from archiver.tables.views import Views
from archiver.times import as_utc, format_time, parse_time
lazy from archiver.tables.large_rows.pieces import Pieces, has_large_rows

When = int | str | datetime
Parameters = Sequence[object] | Mapping[str, object]
Trust = Literal["tables", "signed", "records"]
_MISTAKES_IN_A_QUERY = (duckdb.ParserException, duckdb.CatalogException, duckdb.ConversionException)


class Archive:
    """A read-only handle, pinned to one snapshot. Make one with `open_archive`."""

    def __init__(
        self,
        path: Path,
        at: When | None = None,
        trust: Trust = "tables",
        memory: str | None = None,
        *,
        repeatable: bool = False,
        despite_damage: bool = False,
        minds_large_rows: bool = False,
    ) -> None:
        """No table is touched before the first query.

        With `despite_damage`, tables that lack rows because of a damaged file answer all the same, and `lacking`
        names the files. Without it, that is an error.
        With `minds_large_rows`, large rows in the tables turn on `in_pieces`.
        """
        self.path = path = path.resolve()
        self.lacking: list[DamagedFileError] = []
        # The manifest first: a writer publishes it after the entry, so it is never ahead of this log.
        self._manifest_document = None if trust == "records" else manifests.read_document(path)
        self.log = Log(path)
        """The whole log, which may go on past this snapshot."""
        self.id = self.log.head.archive
        self._checked = trust != "tables"
        self._memory = memory
        self._repeatable = repeatable
        self._minds_large_rows = minds_large_rows
        self._always_in_pieces = False
        self._despite_damage = despite_damage
        self._scratch = Scratch(path)
        self._remove_scratch = weakref.finalize(self, self._scratch.close)
        self.snapshot = self.log.head.snapshot
        if at is not None and (snapshot := self.snapshot_at(at)) != self.snapshot:
            self._disconnect()
            self.snapshot = snapshot

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            # A relation runs as it is read, so its errors come here and not through `sql`.
            if isinstance(error, ArchiverError) and not isinstance(error.__cause__, duckdb.BinderException):
                self._blame_a_damaged_file(error)
        finally:
            self.close()

    def close(self) -> None:
        if "_connection" in vars(self):
            self._connection.close()
        self._remove_scratch()

    @property
    def snapshot_hash(self) -> str:
        """The SHA-256 of the log entry that committed this snapshot."""
        return self.log.hash(self.log.snapshot_entry(self.snapshot).number)

    @property
    def snapshot_time(self) -> datetime:
        return self.log.snapshot_entry(self.snapshot).time

    def snapshot_at(self, when: When) -> int:
        """The number of a snapshot given by number, or of the last that had finished by a time, like all before it."""
        if isinstance(when, str):
            when = int(when) if re.fullmatch(r"\s*-?[0-9]{1,18}\s*", when) else parse_time(when)
        if isinstance(when, int):
            if not 1 <= when <= self.snapshot:
                known = f"snapshots run from 1 to {self.snapshot}" if self.snapshot else "none is taken yet"
                raise UsageError(f"There is no snapshot {when}: {known}. `archiver snapshots` lists them.")
            return when
        # Numbers order history. A snapshot under a slow clock must not pass for an earlier one.
        [(too_late,)] = self.sql("SELECT min(snapshot) FROM snapshots WHERE finished_at > ?", [as_utc(when)]).fetchall()
        number = self.snapshot if too_late is None else too_late - 1
        if not number:
            raise UsageError(f"No snapshot had finished by {format_time(when)}. `archiver snapshots` lists them.")
        return int(number)

    def tables(self) -> dict[str, str]:
        """The name of each table and view, with a line on what it holds."""
        return {name: self.table_info(name).about for name in self._table_names()}

    def table_info(self, name: str) -> TableInfo:
        with self._reading_files():
            if info := self._views.info(name):
                return info
        hint = nearest_hint(name, self._table_names(), "`archiver sql` lists them.")
        raise UsageError(f"There is no table named {name!r}. {hint}")

    def sql(self, query: str, parameters: Parameters | None = None) -> duckdb.DuckDBPyRelation:
        """A DuckDB relation, which runs as it is read: `.fetchall()`, `.to_arrow_reader()`, `.df()`."""
        with self._reading_files():
            refuse_writes(self._connection, query)
            self._views.create_for(query)
        with query_errors():
            try:
                relation = self._connection.sql(query, params=parameters)
            except duckdb.CatalogException as error:
                if unknown := re.search(r"Table with name \"?(\w+)\"? does not exist", str(error)):
                    self.table_info(unknown[1].lower())
                raise
        if relation is None:
            raise UsageError("That statement returns no rows. End with a SELECT.")
        return relation

    def table(self, name: str) -> pa.Table:
        """A whole table, in memory. For a large one, read `sql(...).to_arrow_reader()`."""
        order = self.table_info(name).order
        with self._reading_files():
            return self.sql(f"FROM {name} ORDER BY {order}").to_arrow_table()

    def connect(self) -> duckdb.DuckDBPyConnection:
        """A DuckDB connection with every view. It works until this handle is closed."""
        # One of its own, since its settings are the caller's to change.
        connection = engine.connect(self._new_path("spill"), self._memory)
        with query_errors():
            views = Views(connection, self.sources, self.snapshot, self._checked)
            views.create(views.names())
        # Files derived for this handle must outlive `open_archive(path).connect()`.
        weakref.finalize(connection, lambda handle: None, self)
        return connection

    def create_view(self, name: str, query: str) -> None:
        """Give a user's query a name, under the same rules as `sql`."""
        with query_errors():
            refuse_writes(self._connection, query)
        self.execute(f"CREATE TEMP VIEW {name} AS {query}")

    def execute(self, statements: str, parameters: Parameters | None = None) -> None:
        """Run statements of your own that return nothing. They may write files, so never pass a user's SQL."""
        with self._reading_files():
            self._views.create_for(statements)
        with query_errors():
            self._connection.execute(statements, parameters)

    @cached_property
    def sources(self) -> Sources:
        manifest = manifests.usable(self._manifest_document, self.log, self._checked)
        with naming_tmpdir():
            sources, self.lacking = find_sources(self.log, manifest, self._new_path)
        if self.lacking and not self._despite_damage:
            raise self.lacking[0]
        return sources

    @cached_property
    def expects_large_rows(self) -> bool:
        return self._minds_large_rows and has_large_rows(self.sources)

    @property
    def in_pieces(self) -> bool:
        """Whether rows are taken to be too large for one query, and are to be read through `set_down`."""
        return self._always_in_pieces or self.expects_large_rows

    @cached_property
    def _connection(self) -> duckdb.DuckDBPyConnection:
        connection = engine.connect(self._new_path("spill"), self._memory)
        if self._repeatable:
            engine.make_repeatable(connection)
        lock_settings(connection)
        return connection

    @cached_property
    def _views(self) -> Views:
        return Views(self._connection, self.sources, self.snapshot, self._checked, self.in_pieces)

    @cached_property
    def _pieces(self) -> Pieces:
        return Pieces(self._connection, self._views, self.sources, self._scratch.path)

    def dated_for(self, table: str, calls: str) -> str:
        """See `Views.dated_for`. A filter on the table itself would not spare DuckDB the dating of every call."""
        with self._reading_files():
            return self._views.dated_for(table, calls)

    def set_down(self, rows: str, order: Sequence[str]) -> str:
        """SQL for a sorted copy of some rows of one table, which is made in bounded memory. See `Pieces`."""
        with self._reading_files():
            self._views.create_for(rows)
        with query_errors():
            return self._pieces.set_down(rows, order)

    def start_afresh(self, memory: str | None, *, in_pieces: bool) -> None:
        """Drop every temporary table and go on with another budget. What was derived for this handle is kept."""
        self._disconnect()
        self._memory, self._always_in_pieces = memory, in_pieces

    def _disconnect(self) -> None:
        vars(self).pop("_views", None)
        vars(self).pop("_pieces", None)
        if connection := vars(self).pop("_connection", None):
            connection.close()

    def _table_names(self) -> list[str]:
        with self._reading_files():
            return self._views.names()

    def _new_path(self, name: str) -> Path:
        return self._scratch.path / f"{name}-{uuid.uuid4().hex}"

    @contextmanager
    def _reading_files(self) -> Iterator[None]:
        try:
            with query_errors():
                yield
        except ArchiverError as error:
            self._blame_a_damaged_file(error)
            raise

    def _blame_a_damaged_file(self, error: ArchiverError) -> None:
        """DuckDB's words do not tell a bad file from a bad query, but the files' hashes do."""
        cause = error.__cause__
        if isinstance(cause, duckdb.Error) and not isinstance(cause, _MISTAKES_IN_A_QUERY) and "_views" in vars(self):
            self._views.check_used_files()


@contextmanager
def query_errors() -> Iterator[None]:
    """Turn DuckDB's errors into ours."""
    try:
        yield
    except (duckdb.OperationalError, duckdb.FatalException, duckdb.InternalError) as error:
        if is_about_scratch(error):
            raise NoScratchError(error) from error
        raise ArchiverError(str(error)) from error
    except duckdb.Error as error:
        raise UsageError(str(error)) from error


def open_archive(
    path: str | os.PathLike[str], at: When | None = None, *, trust: Trust = "tables", memory: str | None = None
) -> Archive:
    """Open an archive at a snapshot number or a time; by default, at the newest snapshot.

    `trust` says what is read: "tables" takes the table files as they are, "signed" first checks each
    one against the signed manifest, and "records" derives everything again from the records.
    `memory` is a DuckDB budget such as "1GB", past which work spills to a temporary folder.
    """
    archive = Archive(Path(path), at, trust, memory)
    archive.sources  # noqa: B018 - so that damage is raised here, and not by some later query
    return archive
