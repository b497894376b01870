"""archive.duckdb: the views in a file, for other DuckDB clients. The archiver never queries it."""

from pathlib import Path

import duckdb

from archiver.tables import engine
from archiver.tables.sources import Sources
from archiver.tables.views import Views

PATH = "archive.duckdb"
_BLOCK_BYTES = 16384


def _attach(connection: duckdb.DuckDBPyConnection, path: Path, options: str) -> None:
    connection.execute(f"ATTACH {engine.sql_literal(str(path))} AS archive ({options}); USE archive")


def write_database(path: Path, sources: Sources, origin: bytes) -> None:
    """`origin` is the signed statement of what the views read, which lets `verify` make them again."""
    with engine.connect(path.with_name("spill")) as connection:
        _attach(connection, path, f"STORAGE_VERSION 'v1.4.0', BLOCK_SIZE {_BLOCK_BYTES}")
        connection.execute("BEGIN")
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
