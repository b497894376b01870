"""The index's SQLite file.

What the index says goes into permanent records, so a flipped bit in it must never pass for a fact. SQLite's
checksum shim guards each page and checks it as it is read, which costs only what a snapshot touches.

An erased call must leave nothing here. Every connection has `secure_delete` on, so SQLite zeroes what it frees.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import apsw
import apsw.sqlite_extra
import msgspec

from archiver.errors import ArchiverError, LockedError

_CHECKSUM_BYTES = 8
_ROWS_PER_STATEMENT = 100
_PATIENCE_MILLISECONDS = 2000
_PAGE_CACHE_KILOBYTES = 32_000


class IndexDamagedError(ArchiverError):
    """The index has to be thrown away and filled again."""


@cache
def _load_checksum_shim() -> None:
    with closing(apsw.Connection(":memory:")) as connection:
        apsw.sqlite_extra.load(connection, "cksumvfs")


class Database:
    """Always inside a write transaction, which `commit` ends and begins again.

    One that is `read_only` is in none, so it keeps a writer waiting for no longer than one statement.
    """

    def __init__(self, path: Path, schema: str, version: int, read_only: bool = False) -> None:
        """An empty file is given the schema."""
        _load_checksum_shim()
        is_new = not path.stat().st_size
        self._path = path
        with self._errors():
            flags = apsw.SQLITE_OPEN_READONLY if read_only else apsw.SQLITE_OPEN_READWRITE
            self._connection = apsw.Connection(str(path), flags, vfs="cksmvfs")
        try:
            self._connection.set_busy_timeout(_PATIENCE_MILLISECONDS)
            if is_new:
                self._connection.reserve_bytes(reserve=_CHECKSUM_BYTES)
            self.run(f"PRAGMA cache_size = -{_PAGE_CACHE_KILOBYTES}; PRAGMA secure_delete = ON")
            if not read_only:
                self.run("BEGIN IMMEDIATE")
            if not self.rows("SELECT 1 FROM sqlite_schema"):
                self.run(f"{schema}; PRAGMA user_version = {version}")
                self.commit()
            # One flipped bit in the header would otherwise turn the checksums off.
            if self.rows("PRAGMA user_version") != [(version,)] or self._connection.reserve_bytes() != _CHECKSUM_BYTES:
                raise IndexDamagedError(f"{path} is not an index of this release.")
        except BaseException:
            self.close()
            raise

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        with self._errors():
            return self._connection.execute(sql, parameters).fetchall()

    def rows_at_once(self, columns: str, source: str, *parameters: Any) -> list[Any]:
        """As `rows`, for columns of numbers and text. They come as one value, for the same reason as in `insert`."""
        [(text,)] = self.rows(f"SELECT json_group_array(json_array({columns})) FROM {source}", *parameters)
        rows: list[Any] = msgspec.json.decode(text)
        return rows

    def run(self, sql: str, *parameters: Any) -> None:
        self.rows(sql, *parameters)

    def insert(self, table: str, rows: Sequence[tuple[Any, ...]], on_conflict: str) -> None:
        """Many rows to a statement, since each statement lets go of the GIL and then has to wait for it."""
        for at in range(0, len(rows), _ROWS_PER_STATEMENT):
            some = rows[at : at + _ROWS_PER_STATEMENT]
            values = ", ".join([f"({', '.join('?' * len(some[0]))})"] * len(some))
            self.run(f"INSERT INTO {table} VALUES {values} ON CONFLICT {on_conflict}", *chain.from_iterable(some))

    def commit(self) -> None:
        self.run("COMMIT; BEGIN IMMEDIATE")

    def close(self) -> None:
        self._connection.close(force=True)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except apsw.BusyError:
            raise LockedError(f"Another process is using {self._path}. Try again when it has finished.") from None
        except apsw.Error as error:
            is_unreadable = getattr(error, "extendedresult", None) in (apsw.SQLITE_IOERR_DATA, apsw.SQLITE_IOERR_READ)
            if is_unreadable or not isinstance(error, apsw.IOError | apsw.FullError | apsw.CantOpenError):
                raise IndexDamagedError(f"{self._path} is damaged ({error}).") from error
            step = "Free some space on that disk" if isinstance(error, apsw.FullError) else "Check its folder and mount"
            raise ArchiverError(f"Cannot write {self._path} ({error}). {step}, and run again.") from error
