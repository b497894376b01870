"""One run of the exporter.

Data files are never changed. A run writes the new rows, and the rows that stay of each file that had outdated ones,
and then swaps the files and moves the table's position in one commit. A kill therefore leaves the old table or the
new one, and at worst some files that no version names. After an erasure every unused file is deleted, and only
then does a second commit note that, so a kill in between leaves the deleting to the next run.
"""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import duckdb
import pyarrow as pa

import archiver
from archiver_delta import data_files, differences
from archiver_delta.columns import for_delta
from archiver_delta.data_files import DataFile
from archiver_delta.differences import Differences, LocalFiles
from archiver_delta.places import LOG, Place, open_place
from archiver_delta.table import Position, Table, as_number

_SMALL_BYTES = data_files.FULL_BYTES // 8
_MOST_SMALL_FILES = 10


def bring_level(export: archiver.Export) -> str:
    export_rows = replace(export, selection=replace(export.selection, calls_may_be_absent=True))
    with open_place(export) as place, tempfile.TemporaryDirectory(prefix="archiver-") as scratch:
        table = Table(place, export.archive.id)
        # Once the table exists, a call that has been erased must leave it, and not stop the export as unknown.
        return _Run(export_rows if table.position else export, place, table, Path(scratch)).finish()


class _Run:
    def __init__(self, export: archiver.Export, place: Place, table: Table, scratch: Path) -> None:
        self._archive, self._following = export.archive, export.following()
        self._place, self._table = place, table
        self._local = LocalFiles(place, scratch)
        self._written: set[str] = set()
        self._export = export
        self._schema = for_delta(self._following.no_rows()).to_arrow_table().schema
        # Redacting a table that was not redacted has to reach its old files too.
        self._purged = as_number(self._following.last_erasure, export.selection.redact)

    def finish(self) -> str:
        table, before = self._table, self._table.position
        is_trusted = self._is_as_it_was_left()
        try:
            added, removed, done = self._write_changes(is_trusted)
            self._following.refuse_if_erased_meanwhile()
        except archiver.ArchiverError, OSError:
            if self._written:  # They may hold a call that another run has just purged.
                self._place.destroy(self._written.__contains__)
            raise
        if is_trusted and not (added or removed) and before and before.purged == self._purged:
            return f"{done}, unchanged"
        files = [file for file in table.files if file not in removed] + added
        position = Position(self._archive.snapshot, self._contents(self._archive.snapshot, files), 0)
        # A first run has nothing to purge, unless one before it was killed.
        is_clean = before.purged == self._purged if before else not table.stored
        table.commit(added, removed, self._schema, position._replace(purged=self._purged if is_clean else 0))
        if is_clean:
            self._delete_expired_files()
        else:
            self._purge()
            table.commit([], [], self._schema, position._replace(purged=self._purged))
        return done

    def _every_row(self) -> duckdb.DuckDBPyRelation:
        return for_delta(self._export.rows(ordered=False))

    def _contents(self, snapshot: int, files: list[DataFile]) -> int:
        return as_number(self._following.fingerprint(snapshot), sorted(file.name for file in files))

    def _is_as_it_was_left(self) -> bool:
        """Whether the table is known to be this selection of an earlier snapshot of this history."""
        table, position = self._table, self._table.position
        return (
            position is not None
            and position.snapshot <= self._archive.snapshot
            and position.contents == self._contents(position.snapshot, table.files)
            and all(file.name in table.stored for file in table.files)
            and table.has_schema(self._schema)
        )

    def _write_changes(self, is_trusted: bool) -> tuple[list[DataFile], list[DataFile], str]:
        """Stores the new files. Returns them, those that they replace, and a few words on it."""
        table = self._table
        if not table.has_schema(self._schema):
            added = self._store(archiver.batches(self._every_row()))
            return added, table.files, archiver.plural(_count(added), "row")
        present = [file for file in table.files if file.name in table.stored]
        if is_trusted and table.position and (changes := self._following.changes(table.position.snapshot)):
            found = differences.by_record(self._archive, present, *changes)
        else:
            found = differences.by_comparing(self._archive, present, self._local, self._every_row(), self._schema)
        new = self._store(batch for rows in found.new_rows for batch in archiver.batches(rows))
        rewritten = [file for file in found.suspects if self._has_outdated_rows(file, found)]
        small = [file for file in present if file.size < _SMALL_BYTES and file not in rewritten]
        if len(small) >= _MOST_SMALL_FILES:
            rewritten += small
        kept = self._store(self._rows_that_stay(rewritten, found))
        removed = rewritten + [file for file in table.files if file not in present]
        gone = _count(removed) - _count(kept)
        total = archiver.plural(_count(table.files) - gone + _count(new), "row")
        return kept + new, removed, f"{total}, {_count(new):,} added and {gone:,} removed" if new or gone else total

    def _has_outdated_rows(self, file: DataFile, found: Differences) -> bool:
        return bool(
            self._archive.sql(f"SELECT 1 FROM {self._local.sql(file)} WHERE {found.is_outdated} LIMIT 1").fetchall()
        )

    def _rows_that_stay(self, files: list[DataFile], found: Differences) -> Iterator[pa.RecordBatch]:
        columns = ", ".join(map(archiver.sql_identifier, self._schema.names))
        for file in sorted(files, key=lambda file: file.records or (0, 0)):
            rows = self._archive.sql(f"SELECT {columns} FROM {self._local.sql(file)} WHERE NOT {found.is_outdated}")
            yield from archiver.batches(rows)

    def _store(self, batches: Iterable[pa.RecordBatch]) -> list[DataFile]:
        stored, scratch = [], self._local.scratch
        for file in data_files.write_files(batches, self._schema, scratch, self._table.next_version):
            self._written.add(file.name)
            self._place.put(scratch / file.name, file.name)
            (scratch / file.name).unlink()
            stored.append(file)
        return stored

    def _delete_expired_files(self) -> None:
        if any(map(self._is_unused, self._table.stored)) and (expired := self._table.expired_files()):
            self._place.destroy(lambda name: name in expired and self._is_unused(name))

    def _purge(self) -> None:
        if kept := self._place.destroy(self._is_unused):
            raise archiver.PartlyDoneError(
                f"The table is level, but {self._table.url} would not delete {archiver.plural(len(kept), 'old file')} "
                f"that may hold what was erased, such as {kept[0]}. Lift the lock or allow deleting. "
                "Each run tries again."
            )

    def _is_unused(self, name: str) -> bool:
        """A file for a later version may belong to a run that is still going."""
        is_data = name.endswith(".parquet") and not name.startswith(LOG)
        is_past = (data_files.written_for(name) or 0) < self._table.next_version
        return is_data and is_past and all(file.name != name for file in self._table.files)


def _count(files: list[DataFile]) -> int:
    return sum(file.rows or 0 for file in files)
