"""What an exporter needs to keep one copy of the selected rows level, and to rid it of what was erased."""

import hashlib
from dataclasses import replace

import duckdb
import msgspec

from archiver.export import increments
from archiver.export.output import refuse_if_erased_since
from archiver.export.selection import Selection, agent_ids, disposition_ids, no_rows, select
from archiver.queries.archive import Archive
from archiver.tables.definitions import tables_version, views_version


class Following:
    def __init__(self, archive: Archive, selection: Selection) -> None:
        self._archive = archive
        self._selection = selection

    @property
    def last_erasure(self) -> str:
        """Text that changes with each erasure or expiry."""
        return self._archive.log.hash(self._archive.log.head.last_erasure)

    def no_rows(self) -> duckdb.DuckDBPyRelation:
        """The columns and types of the selected rows."""
        return no_rows(self._archive, self._selection)

    def fingerprint(self, snapshot: int) -> str:
        """Text that stays the same while this selection of that snapshot means the same rows, erasures apart.

        It changes with the options, with a release, and when the archive has gone back to a backup.
        """
        archive, selection = self._archive, self._selection
        entry_hash = archive.log.hash(archive.log.snapshot_entry(snapshot).number)
        named = agent_ids(archive, selection), disposition_ids(archive, selection)
        options = replace(selection, calls_may_be_absent=False)
        facts = [entry_hash, options, named, tables_version(), views_version()]
        return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()

    def changes(self, after: int) -> tuple[duckdb.DuckDBPyRelation, duckdb.DuckDBPyRelation] | None:
        """The `record_seq` of rows to take out of a copy of that snapshot, and then the rows to put in.

        None if the rows cannot be followed record by record, and have to be compared.
        """
        archive, selection, table = self._archive, self._selection, self._selection.table_name
        # A new row can push an old one out of a sample, and a new definition can change what an old answer shows.
        if not table or not after or selection.sample or "text" in selection.redact:
            return None
        if table != "records" and not increments.changes_by_record(archive, table):
            return None
        if table == "records" and increments.has_erased_since(archive, after):
            return None  # A stub is a row too, and may or may not pass the filters.
        outdated = increments.outdated_records(archive, table, after)
        new_rows = select(archive, replace(selection, after_snapshot=after), ordered=False, deletions=False)
        return archive.sql(f"FROM {outdated}"), new_rows

    def refuse_if_erased_meanwhile(self) -> None:
        """Call it just before the rows are published."""
        refuse_if_erased_since(self._archive.log)
