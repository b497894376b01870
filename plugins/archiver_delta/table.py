"""The table's log, through deltalake: which files it has, and how far it has followed the archive.

Commits are lists of files. deltalake's own merge and delete are not used, since they write the values that
they matched into the log, where an erasure could not reach them.
"""

import hashlib
import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import unquote

import deltalake
import pyarrow as pa
from deltalake.exceptions import CommitFailedError, DeltaError
from deltalake.transaction import AddAction, CommitProperties, RemoveAction, Transaction, create_table_with_add_actions

import archiver
from archiver_delta.data_files import RECORD, DataFile, has_record_numbers, written_for
from archiver_delta.places import LOG, Place


class Position(NamedTuple):
    """It is stored in the same commit as the rows, as application transactions, which can hold only numbers."""

    snapshot: int
    contents: int
    """Stands for the selection, the archive's history up to the snapshot, and the table's files."""
    purged: int
    """Stands for the last erasure after which the table's unused files were all deleted."""


def as_number(*facts: object) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(facts).encode()).digest()[:8]) >> 1


class Table:
    def __init__(self, place: Place, archive_id: str) -> None:
        self._place = place
        self._application = f"archiver/{archive_id}"
        self._log: deltalake.DeltaTable | None = None
        self.stored = place.names()
        self._options = place.options()
        self.position: Position | None = None
        self.files: list[DataFile] = []
        if any(name.startswith(LOG) and name.endswith((".json", ".parquet")) for name in self.stored):
            self._load()
        elif any(written_for(name) is None and not name.startswith((LOG, ".")) for name in self.stored):
            raise archiver.UsageError(f"{self.url} holds files that are no Delta table. Give a new or empty place.")

    @property
    def url(self) -> str:
        return unquote(self._place.url).removeprefix("file://")

    @property
    def next_version(self) -> int:
        return self._log.version() + 1 if self._log else 0

    def has_schema(self, schema: pa.Schema) -> bool:
        return self._log is not None and self._log.schema().to_json() == deltalake.Schema.from_arrow(schema).to_json()

    def commit(self, added: Sequence[DataFile], removed: Sequence[DataFile], schema: pa.Schema, to: Position) -> None:
        """With a new schema, every file must be among the removed. It fails if anyone has committed meanwhile."""
        now = int(time.time() * 1000)
        additions = [AddAction(file.name, file.size, {}, now, True, _statistics(file)) for file in added]
        marks = [Transaction(f"{self._application}/{name}", number) for name, number in to._asdict().items()]
        properties = CommitProperties(app_transactions=marks, max_commit_retries=0)
        with self._errors():
            if self._log is None:
                create_table_with_add_actions(
                    self._place.url,
                    deltalake.Schema.from_arrow(schema),
                    additions,
                    configuration=_configuration(schema),
                    storage_options=self._options,
                    commit_properties=properties,
                )
            elif self.has_schema(schema):
                removals = [RemoveAction(file.name, True, now, file.size, {}) for file in removed]
                self._log.create_write_transaction(
                    [*additions, *removals], "append", schema, commit_properties=properties
                )
            else:
                self._log.create_write_transaction([*additions], "overwrite", schema, commit_properties=properties)
        self._load(self.next_version)

    def expired_files(self) -> set[str]:
        """Those that no reader can need any more, by the table's own retention."""
        with self._errors():
            return set(self._log.vacuum(dry_run=True, full=True)) if self._log else set()

    def _load(self, version: int | None = None) -> None:
        with self._errors():
            self._log = log = deltalake.DeltaTable(self._place.url, version, self._options)
            numbers = [log.transaction_version(f"{self._application}/{name}") for name in Position._fields]
            actions = pa.RecordBatchReader.from_stream(log.get_add_actions(flatten=True)).read_all()
            self.files = [_data_file(action) for action in actions.to_pylist()]
        if None in numbers:
            raise archiver.UsageError(f"The Delta table at {self.url} is not this archive's. Give a new place.")
        if log.protocol().min_reader_version > 1 or log.metadata().partition_columns:
            raise archiver.ArchiverError(
                f"Another program has changed how the Delta table at {self.url} stores its rows. "
                "Delete it, and export again."
            )
        self.position = Position._make(numbers)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except CommitFailedError as error:
            raise archiver.ArchiverError(
                f"The commit to {self.url} failed, as when another run gets there first ({error}). Run it again."
            ) from error
        except (DeltaError, OSError) as error:
            raise archiver.ArchiverError(
                f"Cannot use the log of the Delta table at {self.url} ({error}). Run it again, or if the log is "
                "damaged, delete the table and export again."
            ) from error


def _configuration(schema: pa.Schema) -> dict[str, str]:
    """It asks other writers, too, to keep no values in the log."""
    if has_record_numbers(schema):
        return {"delta.dataSkippingStatsColumns": RECORD}
    return {"delta.dataSkippingNumIndexedCols": "0"}


def _statistics(file: DataFile) -> str:
    bounds = {"minValues": {RECORD: file.records[0]}, "maxValues": {RECORD: file.records[1]}} if file.records else {}
    return json.dumps({"numRecords": file.rows, **bounds})


def _data_file(action: dict[str, Any]) -> DataFile:
    lowest, highest = action.get(f"min.{RECORD}"), action.get(f"max.{RECORD}")
    records = (lowest, highest) if isinstance(lowest, int) and isinstance(highest, int) else None
    return DataFile(unquote(action["path"]), action["size_bytes"], action["num_records"], records)
