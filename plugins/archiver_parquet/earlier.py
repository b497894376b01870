"""Telling an earlier export, which may be replaced, from a folder with anything else in it."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import archiver

_IN_A_TABLE = re.compile(r"(\w+_month_*=[\w-]+/)?part-\d+\.parquet")
_LEFT_BY_FILE_BROWSERS = (".DS_Store", "Thumbs.db", "desktop.ini")


def is_earlier_export(export: archiver.Export, folder: Path) -> bool:
    """One export of this archive, in the layout that this one will have. A folder of several exports is not."""
    tables, origins = export.archive.tables(), []
    for path in folder.rglob("*"):
        if path.is_symlink():
            return False
        if path.is_dir() or path.name in _LEFT_BY_FILE_BROWSERS:
            continue
        name = path.relative_to(folder).as_posix()
        if export.options["every_table"]:
            table, _, name = name.partition("/")
            if table not in tables and not table.startswith("wide_"):
                return False
        if not _IN_A_TABLE.fullmatch(name):
            return False
        origins.append(_origin(path))
    return all(origin == origins[0] and origin.get("archive") == export.archive.id for origin in origins)


def _origin(path: Path) -> dict[str, str]:
    try:
        metadata = pq.read_schema(path).metadata or {}
    except pa.ArrowInvalid:
        return {}
    ours = {name: value for name, value in metadata.items() if name.startswith(b"archiver.")}
    return {name.decode().removeprefix("archiver."): value.decode() for name, value in ours.items()}
