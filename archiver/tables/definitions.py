"""The SQL files and the descriptions of the tables."""

import hashlib
import tomllib
from functools import cache
from pathlib import Path

import msgspec

from archiver.version import VERSION

_HERE = Path(__file__).parent
_DERIVER_REVISION = b"1"
"""Raise this when a change to the Python in derive.py changes what is stored."""


class TableInfo(msgspec.Struct, frozen=True):
    about: str
    order: str
    """Columns that put the rows in one order, always the same."""
    history: bool = False
    time: str = "created_at"
    columns: dict[str, str] = {}


class Descriptions(msgspec.Struct, frozen=True):
    tables: dict[str, TableInfo]
    columns: dict[str, str]


@cache
def sql_files(folder: str) -> dict[str, str]:
    return {path.stem: path.read_text("utf-8") for path in sorted((_HERE / folder).glob("*.sql"))}


@cache
def descriptions() -> Descriptions:
    return msgspec.convert(tomllib.loads((_HERE / "tables.toml").read_text("utf-8")), Descriptions)


@cache
def tables_version() -> str:
    """Changes with the SQL that fills the tables, so that a release rebuilds older ones by itself."""
    return hashlib.sha256(_DERIVER_REVISION + msgspec.json.encode(sql_files("derive"))).hexdigest()[:16]


@cache
def views_version() -> str:
    return hashlib.sha256(msgspec.json.encode([VERSION, sql_files("views"), descriptions()])).hexdigest()[:16]
