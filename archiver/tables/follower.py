"""The tables as a follower of the log. A writer publishes what it derives; a reader keeps it to itself."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from archiver import ranges
from archiver.errors import DamagedFileError
from archiver.ranges import Ranges
from archiver.store.log import Log
from archiver.tables.definitions import declarations
from archiver.tables.manifest import Manifest, TableFile
lazy from archiver.store.batch import Batch
lazy from archiver.tables.snapshots import write_snapshots
lazy from archiver.tables.writing import DerivedFiles

_MOST_RECORD_BYTES_IN_A_PART = 64 << 20
"""Uncompressed. It bounds how much has to be derived again when one record of a part is erased."""


@dataclass(frozen=True)
class NewPart:
    first: int
    end: int
    paths: dict[str, Path]


@dataclass(frozen=True)
class NewFiles:
    """What the published files lacked."""

    parts: list[NewPart]
    blanks: dict[str, Path]
    snapshots: Path | None
    skipped_entries: dict[int, DamagedFileError]


class TableFollower:
    """Starts from a manifest's files, less any that are gone, and derives the rest into new files."""

    def __init__(
        self, log: Log, manifest: Manifest | None, new_path: Callable[[str], Path], beside_capture: bool = False
    ) -> None:
        self._beside_capture = beside_capture
        self._log = log
        self._new_path = new_path
        self.entry = manifest.entry if manifest else 0
        self.parts = [part for part in manifest.parts if self._exist(part.files.values())] if manifest else []
        self.blanks = {name: file for name, file in manifest.blanks.items() if self._exist([file])} if manifest else {}
        is_whole = manifest and not manifest.skipped_entries and self._exist(manifest.snapshots)
        self.snapshots = list(manifest.snapshots) if manifest and is_whole else []
        self._new_parts: list[NewPart] = []
        self._open_first = self._open_end = self._open_bytes = 0

    def taken(self) -> Ranges:
        taken = ranges.add([], self._open_first, self._open_end)
        for first, end in [(p.first, p.end) for p in self.parts] + [(p.first, p.end) for p in self._new_parts]:
            taken = ranges.add(taken, first, end)
        return taken

    def take_in(self, batch: Batch) -> None:
        if batch.first != self._open_end or self._open_bytes >= _MOST_RECORD_BYTES_IN_A_PART:
            self._close_part()
            self._open_first = batch.first
        rows = batch.rows()
        self._derived.add(rows)
        self._open_end, self._open_bytes = batch.end, self._open_bytes + rows.nbytes

    def drop(self, records: Ranges, are_stubs: bool) -> None:
        """Only published parts can be older than an erasure."""
        self.parts = [part for part in self.parts if not ranges.within(records, part.first, part.end)]

    def finish(self) -> NewFiles:
        """Call it once, when every record has been taken in."""
        self._close_part()
        filled = {table for part in self.parts for table in part.files}
        filled |= {table for part in self._new_parts for table in part.paths}
        self.blanks = {table: file for table, file in self.blanks.items() if table not in filled}
        lacking = [table for table in declarations().steps if table not in filled and table not in self.blanks]
        blanks = self._derived.blanks(lacking) if lacking else {}
        if "_derived" in vars(self):
            self._derived.close()
        if self.snapshots and self.entry == self._log.head.number:
            return NewFiles(self._new_parts, blanks, None, {})

        path = self._new_path("snapshots")
        skipped = write_snapshots(self._log, self.entry + 1 if self.snapshots else 0, path)
        return NewFiles(self._new_parts, blanks, path, skipped)

    @cached_property
    def _derived(self) -> DerivedFiles:
        return DerivedFiles(self._new_path, self._beside_capture)

    def _close_part(self) -> None:
        if self._open_first < self._open_end:
            self._new_parts.append(NewPart(self._open_first, self._open_end, self._derived.finish_files()))
        self._open_first = self._open_end = self._open_bytes = 0

    def _exist(self, table_files: Iterable[TableFile]) -> bool:
        return all(os.path.exists(f"{self._log.root}/{file.path}") for file in table_files)  # noqa: PTH110 - quicker
