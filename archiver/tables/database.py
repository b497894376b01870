"""archive.duckdb: the views in a file, for other DuckDB clients. The archiver never queries it."""

import hashlib
import re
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
_EXCLUDED_NAMES = re.compile(r"(?<= EXCLUDE \()[\w, ]+(?=\))")
_RELEASE = ""
"""Among the digests of views, the name of the digest of the releases that made them."""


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


def write_database(path: Path, sources: Sources, origin: bytes, earlier: Manifest | None = None) -> dict[str, str]:
    """`origin` is an `Origin` as a signed document. Returns the manifest's `view_digests`.

    Creating every view would be half of a routine snapshot. So if the published file is still the one that the
    `earlier` manifest signed, this starts from a copy of it, and creates only the views that differ.
    """
    with engine.connect(path.with_name("spill")) as connection:
        # Each view reads the same few footers again, and none of this is work for a second thread.
        connection.execute("SET parquet_metadata_cache = true; SET threads = 1")
        views = Views(connection, sources, snapshot=None)
        statements = views.statements(views.names())
        digests = _digests(statements)
        present = _start_from(earlier, digests, sources.root, path) if earlier else {}
        options = f"STORAGE_VERSION 'v1.4.0', BLOCK_SIZE {_BLOCK_BYTES}"
        connection.execute(f"ATTACH {engine.sql_literal(str(path))} AS archive ({options}); USE archive; BEGIN")
        for name, statement in statements.items():
            if present.get(name) != digests[name]:
                connection.execute(statement)
        connection.execute(f"CREATE OR REPLACE MACRO archiver_origin() AS {engine.sql_literal(origin.decode())}")
        connection.execute("COMMIT; USE memory; DETACH archive")
    path.chmod(0o400)
    return digests


def _digests(statements: dict[str, str]) -> dict[str, str]:
    texts = statements | {_RELEASE: views_version() + duckdb.__version__}
    return {name: hashlib.sha256(text.encode()).hexdigest()[:16] for name, text in texts.items()}


def _start_from(earlier: Manifest, wanted: dict[str, str], root: Path, path: Path) -> dict[str, str]:
    """Copy the published file to `path` if it can be built on. Returns the digests of what `path` then has."""
    present = earlier.view_digests
    if present.get(_RELEASE) != wanted[_RELEASE] or not present.keys() <= wanted.keys():
        return {}
    try:
        content = (root / PATH).read_bytes()
    except OSError:
        return {}
    if hashlib.sha256(content).hexdigest() != earlier.database_sha256:
        return {}
    path.write_bytes(content)
    return present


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
    return origin[1:-1].replace("''", "'").encode(), [(*names, _in_one_order(sql)) for *names, sql in defined]


def _in_one_order(sql: str | None) -> str:
    """DuckDB keeps the names after EXCLUDE in a set, whose order changes each time that the file is saved."""
    return _EXCLUDED_NAMES.sub(lambda names: ", ".join(sorted(names[0].split(", "))), sql or "")
