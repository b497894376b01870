"""The SQL files and what tables.toml declares."""

import hashlib
import tomllib
from functools import cache
from pathlib import Path

import msgspec

from archiver.version import VERSION

_HERE = Path(__file__).parent
_DERIVER_REVISION = b"3"
"""Raise this when a change to the Python in derive.py changes what is stored."""


class Step(msgspec.Struct, frozen=True):
    kinds: list[str] = []
    """The kinds of record that it reads. With none, it reads each record that replaces another."""
    from_table: str | None = None
    """An earlier step whose rows it reads in place of records."""
    once_per_snapshot: bool = False
    """Whether a row that repeats within a snapshot is left out."""
    in_every_snapshot: bool = False
    """Whether its rows hold whichever snapshot is read, as an erasure or a hold does."""
    identity: str | None = None
    """If it has one row for each record: the columns that say what that record is a version of."""


class TableInfo(msgspec.Struct, frozen=True):
    about: str
    order: str
    """Columns that put the rows in one order, always the same."""
    needs: list[str] = []
    """The views and macros that its SQL names."""
    history: bool = False
    """Whether it is the newest versions of a step's rows, with a `_history` twin that has them all."""
    time: str = "created_at"
    """The column that a period goes by."""
    columns: dict[str, str] = {}
    """Comments. An empty one is looked up in [columns]."""
    value_ids: dict[str, str] = {}
    """In a wide view: the id of the value that each of its columns of answers holds."""


class Declarations(msgspec.Struct, frozen=True):
    steps: dict[str, Step]
    tables: dict[str, TableInfo]
    columns: dict[str, str]

    def kinds_behind(self, table: str) -> list[str]:
        """The kinds of record that a step's rows come from."""
        step = self.steps[table]
        return self.kinds_behind(step.from_table) if step.from_table else step.kinds


@cache
def sql_files(folder: str) -> dict[str, str]:
    return {path.stem: path.read_text("utf-8") for path in sorted((_HERE / folder).glob("*.sql"))}


@cache
def declarations() -> Declarations:
    return msgspec.convert(tomllib.loads((_HERE / "tables.toml").read_text("utf-8")), Declarations)


@cache
def tables_version() -> str:
    """Changes with the SQL that fills the tables, so that a release rebuilds older ones by itself."""
    steps = msgspec.json.encode([sql_files("derive"), declarations().steps])
    return hashlib.sha256(_DERIVER_REVISION + steps).hexdigest()[:16]


@cache
def views_version() -> str:
    return hashlib.sha256(msgspec.json.encode([VERSION, sql_files("views"), declarations()])).hexdigest()[:16]
