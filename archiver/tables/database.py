"""archive.duckdb: the views in a file, for other DuckDB clients. The archiver never queries it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import duckdb
import msgspec

from archiver.ranges import Ranges
from archiver.store.entries import RecordFile
from archiver.tables import engine
from archiver.tables.definitions import views_version
from archiver.tables.manifest import Manifest
from archiver.tables.sources import Sources
from archiver.tables.views import Views

PATH = "archive.duckdb"
JOURNAL = f"{PATH}.wal"
_BLOCK_BYTES = 16384


class Origin(msgspec.Struct, frozen=True):
    """What the file was made from. It has this inside it, signed, which lets `verify` make its views again."""

    manifest: Manifest
    root: str
    views_version: str
    duckdb_version: str
    damaged_record_files: list[str] = []

    @classmethod
    def of(cls, manifest: Manifest, root: Path, damaged_record_files: list[str]) -> Self:
        return cls(manifest, str(root), views_version(), duckdb.__version__, damaged_record_files)

    @property
    def is_of_this_release(self) -> bool:
        return (self.views_version, self.duckdb_version) == (views_version(), duckdb.__version__)

    def sources(self, record_files: Sequence[RecordFile], unread: Ranges) -> Sources:
        return Sources(Path(self.root), self.manifest.tables(), record_files, unread, self.damaged_record_files)


def _attach(connection: duckdb.DuckDBPyConnection, path: Path, options: str) -> None:
    connection.execute(f"ATTACH {engine.sql_literal(str(path))} AS archive ({options}); USE archive")


def write_database(path: Path, sources: Sources, origin: bytes) -> None:
    """`origin` is an `Origin` as a signed document."""
    with engine.connect(path.with_name("spill")) as connection:
        _attach(connection, path, f"STORAGE_VERSION 'v1.4.0', BLOCK_SIZE {_BLOCK_BYTES}")
        # Each view reads the same few footers again, and none of this is work for a second thread.
        connection.execute("SET parquet_metadata_cache = true; SET threads = 1; BEGIN")
        views = Views(connection, sources, snapshot=None)
        views.create(views.names())
        connection.execute(f"CREATE MACRO archiver_origin() AS {engine.sql_literal(origin.decode())}")
        connection.execute("COMMIT; USE memory; DETACH archive")
    path.chmod(0o400)


def read_catalog(path: Path) -> tuple[bytes, list[tuple[object, ...]]]:
    """The file's origin, and everything that it defines. Nothing in the file is run."""
    with engine.connect(path.with_name("spill")) as connection:
        connection.execute(f"ATTACH {engine.sql_literal(str(path))} AS archive (READ_ONLY)")
        connection.execute("SET enable_external_access = false")
        defined = connection.execute("""
            SELECT 'view', schema_name, view_name, sql FROM duckdb_views() WHERE database_name = 'archive'
            UNION ALL
            SELECT 'table', schema_name, table_name, sql FROM duckdb_tables() WHERE database_name = 'archive'
            UNION ALL
            SELECT 'macro', schema_name, function_name, macro_definition FROM duckdb_functions()
            WHERE database_name = 'archive'
            ORDER BY ALL
        """).fetchall()
    origin = next((sql for _, _, name, sql in defined if name == "archiver_origin"), "''")
    return origin[1:-1].replace("''", "'").encode(), defined
