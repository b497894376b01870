"""Keeping tables/ and archive.duckdb level with the log. The caller holds the writer's lock."""

import os
import re
import time
import uuid
from contextlib import suppress
from pathlib import Path

import duckdb
import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from archiver.errors import CheckFailedError
from archiver.store import files
from archiver.store.log import Log
from archiver.store.parquet import plan_merges, row_groups
from archiver.store.rewrite import GRACE_SECONDS
from archiver.store.signing import SigningKey
from archiver.store.staging import STAGING
from archiver.tables import database
from archiver.tables import manifest as manifests
from archiver.tables.definitions import tables_version, views_version
from archiver.tables.derive import Deriver, table_sink
from archiver.tables.manifest import TABLE_FILE_PATTERN, Manifest, TableFile
from archiver.tables.sources import Sources, usable_manifest

_MOST_SMALL_FILES = 8


class Origin(msgspec.Struct, frozen=True):
    """What archive.duckdb was made from. The file holds this, signed."""

    manifest: Manifest
    root: str
    views_version: str
    duckdb_version: str


def engine_versions() -> tuple[str, str]:
    return views_version(), duckdb.__version__


def table_files_on_disk(root: Path) -> list[str]:
    folders = files.names_in(root / "tables")
    return [f"tables/{folder}/{name}" for folder in folders for name in files.names_in(root / "tables" / folder)]


def matches_its_name(root: Path, path: str) -> bool:
    """Table files are named after their hash, so one that no manifest lists any more can still be checked."""
    match = re.match(TABLE_FILE_PATTERN, path)
    return not match or files.sha256(root / path).startswith(match[2])


class TableUpdater:
    def __init__(self, log: Log, key: SigningKey | None, afresh: bool = False) -> None:
        self._log = log
        self._root = log.root
        self._key = key
        self._manifest: Manifest | None = None
        if not afresh:
            with suppress(CheckFailedError):
                self._manifest = usable_manifest(manifests.read_document(log.root), log, checked=True)
        self._clear_leftovers()
        self._deriver: Deriver | None = None
        self._next_seq = 0

    def add_records(self, rows: pa.Table) -> None:
        """Derive records ahead of their commit, so that `publish` has little left to do."""
        try:
            deriver = self._caught_up()
            if rows["seq"][0].as_py() == self._next_seq:
                deriver.add_records(rows)
                self._next_seq += len(rows)
        except Exception:
            # The evidence comes first. `publish` derives these records again, and reports what fails then.
            self._deriver, self._next_seq = Deriver(self._scratch(), not self._manifest), self._stored_end()

    def publish(self) -> None:
        deriver = self._caught_up()
        self._deriver = None
        if self._next_seq < self._log.head.records.end:
            deriver.add_stored(self._log, self._log.record_files(), self._next_seq)
        deriver.add_entries(self._log, self._manifest.entry + 1 if self._manifest else 0)
        tables = dict(self._manifest.tables if self._manifest else {})
        retired: list[TableFile] = []
        for table, staged in deriver.finish().items():
            tables[table] = self._merged(table, [*tables.get(table, []), self._adopt(table, staged)], retired)
        for file in retired:
            os.utime(self._root / file.path)  # Starts its day of grace.
        self._manifest = self._publish_manifest(tables)
        if retired:
            self._remove_expired(self._manifest)

    def _stored_end(self) -> int:
        return self._log.entry(self._manifest.entry if self._manifest else 0).records.end

    def _scratch(self) -> Path:
        path = self._root / STAGING / uuid.uuid4().hex
        path.mkdir(mode=0o700)
        return path

    def _caught_up(self) -> Deriver:
        if not self._deriver:
            deriver = Deriver(self._scratch(), every_table=not self._manifest)
            deriver.add_stored(self._log, self._log.record_files(), self._stored_end())
            self._deriver, self._next_seq = deriver, self._log.head.records.end
        return self._deriver

    def _adopt(self, table: str, staged: Path) -> TableFile:
        digest, size = files.sha256(staged), staged.stat().st_size
        path = f"tables/{table}/{self._log.head.number:09}-{digest[:16]}.parquet"
        files.publish(staged, self._root / path)
        return TableFile(path, digest, size)

    def _merged(self, table: str, listed: list[TableFile], retired: list[TableFile]) -> list[TableFile]:
        for run in reversed(plan_merges([file.size for file in listed], _MOST_SMALL_FILES)):
            parts = listed[run.start : run.stop]
            for file in parts:
                files.check_sha256(self._root, file.path, file.sha256)
            sink = table_sink(self._scratch() / "merged", pq.read_schema(self._root / parts[0].path))
            for file in parts:
                for rows in row_groups(self._root / file.path):
                    sink.write(rows)
            sink.close()
            listed[run.start : run.stop] = [self._adopt(table, sink.path)]
            retired += parts
        return listed

    def _publish_manifest(self, tables: dict[str, list[TableFile]]) -> Manifest:
        head, root, scratch = self._log.head, self._root, self._scratch()
        public_key = self._key.public_key if self._key else None
        entry_hash = self._log.hash(head.number)
        manifest = Manifest(head.archive, head.number, entry_hash, head.snapshot, public_key, tables_version(), tables)
        origin = Origin(manifest, str(root), *engine_versions())
        staged = scratch / database.PATH
        database.write_database(staged, Sources(root, tables, self._log.record_files(), {}), self._sign(origin))
        manifest = msgspec.structs.replace(manifest, database_sha256=files.sha256(staged))
        if self._manifest is None or self._manifest.entry == head.number:
            # After a crash between the two renames, an old file of the same entry would look altered.
            files.remove(root / database.PATH)
        files.publish_bytes(self._sign(manifest), scratch / "manifest", root / manifests.PATH)
        # A client that opened the old file for writing may have left a journal, which does not fit the new.
        files.remove(root / f"{database.PATH}.wal")
        files.publish(staged, root / database.PATH)
        return manifest

    def _sign(self, statement: Manifest | Origin) -> bytes:
        line = msgspec.json.encode(statement)
        return self._key.sign_document(line, manifests.NAMESPACE) if self._key else line + b"\n"

    def _clear_leftovers(self) -> None:
        root = self._root
        if self._manifest:
            newest = f"{self._manifest.entry:09}-g"
            killed = (path for path in table_files_on_disk(root) if path.rpartition("/")[2] > newest)
            for path in killed:
                if re.match(TABLE_FILE_PATTERN, path):
                    files.remove(root / path)
        elif self._log.head.last_erasure:
            for path in (database.PATH, f"{database.PATH}.wal", "tables"):
                files.remove(root / path)
        else:
            for path in table_files_on_disk(root):
                if matches_its_name(root, path):
                    os.utime(root / path)
                else:
                    files.remove(root / path)

    def _remove_expired(self, manifest: Manifest) -> None:
        expired = time.time() - GRACE_SECONDS
        for path in set(table_files_on_disk(self._root)) - {file.path for file in manifest.files()}:
            if (self._root / path).stat().st_mtime < expired:
                files.remove(self._root / path)
