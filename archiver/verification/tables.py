"""Checking that what queries read, tables/ and archive.duckdb, says what the records say."""

import shutil
import uuid
from contextlib import suppress
from pathlib import Path

import duckdb
import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from msgspec.structs import replace

from archiver import ranges
from archiver.errors import CheckFailedError
from archiver.store import files
from archiver.store.following import drop_what_was_erased
from archiver.store.log import Log
from archiver.store.parquet import row_groups
from archiver.tables import database
from archiver.tables import manifest as manifests
from archiver.tables.database import Origin
from archiver.tables.definitions import declarations
from archiver.tables.derive import Deriver
from archiver.tables.follower import TableFollower
from archiver.tables.manifest import Manifest, Part
from archiver.tables.snapshots import write_snapshots
from archiver.verification.contents import Group
from archiver.verification.extent import Extent
from archiver.verification.report import Verdict
from archiver.verification.table_rows import RowComparison

_REBUILD = "Run `archiver rebuild`."
_WRONG_LIST = f"{manifests.PATH} does not list the tables that the records give."


class TablesCheck:
    """Make it before the log is read: a writer publishes these after their entry, so they are never ahead."""

    def __init__(self, root: Path, scratch: Path, extent: Extent) -> None:
        self.verdict = Verdict()
        self._root = root
        self._scratch = scratch
        self._extent = extent
        self._uncompared = {
            table for table in declarations().steps if set(declarations().kinds_behind(table)) & set(extent.unopened)
        }
        self._database = scratch / "copy" / database.PATH
        self._database.parent.mkdir()
        # A copy, since an open client may hold a lock on the file.
        with suppress(FileNotFoundError):
            shutil.copyfile(root / database.PATH, self._database)
        self._document = manifests.read_document(root)
        self._manifest: Manifest | None = None
        self._in_use: Manifest | None = None
        self._origin: Origin | None = None
        self._catalog: tuple[bytes, list[tuple[object, ...]]] = b"", []
        self._deriver = Deriver(self._new_path("spill"), self._expect)
        self._changed: set[str] = set()
        """The files that failed their hashes, of which there is no more to say."""
        self._comparisons: dict[str, RowComparison] = {}
        self._parts_to_come: list[Part] = []

    def begin(self, log: Log, chain: Verdict) -> None:
        """Check the manifest and the files' hashes. Tables from a lost entry are a fault of the `chain`."""
        manifest = self._usable_manifest(log, chain)
        try:
            self._origin = self._read_origin(log) if self._extent.has_the_rest else None
        except CheckFailedError as error:
            self.verdict.fail(error)
        # Other clients still read what archive.duckdb lists, so losing the manifest must not spare those files.
        if not manifest and self._origin and not manifests.why_unusable(self._origin.manifest, log):
            manifest = self._origin.manifest
        if manifest and _counts_a_record_twice(manifest, log):
            self.verdict.fail(_WRONG_LIST)
        elif manifest:
            self._manifest = manifest
            self._in_use = self._as_queries_use_it(manifest, log)
            self._parts_to_come = [part for part in self._in_use.parts if self._extent.has_all(part.first, part.end)]

    def _as_queries_use_it(self, manifest: Manifest, log: Log) -> Manifest:
        """Queries pass over files that are gone or older than an erasure, and read the rest, so those are compared."""
        follower = TableFollower(log, manifest, self._new_path)
        drop_what_was_erased(follower, log)
        in_use = replace(manifest, parts=follower.parts, blanks=follower.blanks, snapshots=follower.snapshots)
        lacks_records = ranges.left_out(follower.taken(), 1, log.entry(manifest.entry).records.end)
        if in_use != manifest or lacks_records or not in_use.snapshots:
            self._stale("The tables lack some rows, for which queries go back to the records.")
        return in_use

    def _usable_manifest(self, log: Log, chain: Verdict) -> Manifest | None:
        if self._document is None:
            if log.head.number:
                self._stale(f"There is no {manifests.PATH}.")
            return None
        try:
            manifest = manifests.parse(self._document)
            if manifest.key is not None:
                manifests.check_signature(manifest, self._document, log)
        except CheckFailedError as error:
            self.verdict.fail(error)
            return None
        if manifest.key is not None and manifests.is_ahead(manifest, log):
            chain.fail(
                f"{manifests.PATH} was built from log entry {manifest.entry}, which is now missing or different."
            )
            return None
        self._check_hashes(manifest)
        if reason := manifests.why_unusable(manifest, log):
            self._stale(f"The tables {reason}, so queries go back to the records.")
            return None
        if manifest.entry < log.head.number:
            self._stale(f"The tables are behind the log, at snapshot {manifest.snapshot}.")
        return manifest

    def take_in(self, group: Group) -> None:
        """Takes every group, in order. Each part is compared as soon as its last record has come."""
        while self._parts_to_come and self._parts_to_come[0].first < group.end:
            part, rows = self._parts_to_come[0], group.to_derive
            if part.first > group.first or part.end < group.end:
                rows = rows.filter(pc.and_(pc.greater_equal(rows["seq"], part.first), pc.less(rows["seq"], part.end)))
            if len(rows):
                self._deriver.add(rows)
            if part.end > group.end:
                return
            self._deriver.flush()
            if self._comparisons.keys() != part.files.keys() - self._uncompared:
                self.verdict.fail(_WRONG_LIST)
            self._conclude_comparisons()
            del self._parts_to_come[0]

    def _expect(self, table: str, derived: pa.Table) -> None:
        """Takes the next rows of the part that is being derived."""
        file = self._parts_to_come[0].files.get(table)
        if file is None:
            self.verdict.fail(_WRONG_LIST)
            return
        if table not in self._comparisons:
            self._comparisons[table] = RowComparison(self._root, table, [file], derived.schema)
        self._comparisons[table].expect(derived)

    def _conclude_comparisons(self) -> None:
        for comparison in self._comparisons.values():
            if (fault := comparison.fault()) and comparison.path not in self._changed:
                self.verdict.fail(fault)
        self._comparisons = {}

    def _compare_the_rest(self, manifest: Manifest, log: Log) -> None:
        """The files that no record gives rows to: the blanks, and the table of snapshots."""
        schemas = self._deriver.schemas([table for table in declarations().steps if table in manifest.blanks])
        if schemas.keys() != manifest.blanks.keys():
            self.verdict.fail(_WRONG_LIST)
        for table, schema in schemas.items():
            self._comparisons[table] = RowComparison(self._root, table, [manifest.blanks[table]], schema)
        if manifest.snapshots:
            derived = self._new_path("snapshots")
            write_snapshots(log.up_to(manifest.entry), 0, derived)
            comparison = RowComparison(self._root, "snapshots", manifest.snapshots, pq.read_schema(derived))
            for rows in row_groups(derived):
                comparison.expect(rows)
            self._comparisons["snapshots"] = comparison
        self._conclude_comparisons()

    def close(self) -> None:
        self._deriver.close()

    def _new_path(self, name: str) -> Path:
        return self._scratch / f"{name}-{uuid.uuid4().hex}"

    def finish(self, log: Log) -> Verdict:
        listed = self._manifest.files() if self._manifest else []
        for path in manifests.unlisted_files(self._root, listed) if self._extent.has_the_rest else []:
            with suppress(FileNotFoundError):
                if not manifests.matches_its_name(self._root, path):
                    self.verdict.fail(f"{path} was changed: its SHA-256 is not the signed one.")
        if self._in_use and not self.verdict.faults and not self._extent.first_entry:
            self._compare_the_rest(self._in_use, log)
        if self._origin and not self.verdict.faults:
            try:
                self._check_database(log, self._origin)
            except CheckFailedError as error:
                self.verdict.fail(error)
        if self.verdict.result == "reported":
            return self.verdict.conclude(f"Out of date, so not all of it was compared with the records. {_REBUILD}")
        if self._uncompared:
            return self.verdict.conclude(
                "The tables of corrections and test runs say what the records say. Those of calls and production runs "
                "match their signed hashes, but were not compared with the records; nor was archive.duckdb."
            )
        if not self._extent.has_every_record:
            database_was = "passed too" if self._extent.has_the_rest else "was left unread too"
            return self.verdict.conclude(
                "The table files that come from those records alone say what the records say. "
                f"The others were left unread. archive.duckdb {database_was}."
            )
        return self.verdict.conclude("tables/ and archive.duckdb say what the records say.")

    def _stale(self, note: str) -> None:
        self.verdict.notes.append(note)
        if not self.verdict.faults:
            self.verdict.result = "reported"

    def _check_hashes(self, manifest: Manifest) -> None:
        elsewhere = [part for part in manifest.parts if not self._extent.has_all(part.first, part.end)]
        unread = {file.path for part in elsewhere for file in part.files.values()}
        for file in (file for file in manifest.files() if file.path not in unread):
            if (self._root / file.path).exists() and files.sha256(self._root / file.path) != file.sha256:
                self._changed.add(file.path)
                self.verdict.fail(f"{file.path} was changed: its SHA-256 is not the signed one.")

    def _read_origin(self, log: Log) -> Origin | None:
        name = database.PATH
        if not self._database.exists():
            if log.head.number:
                self._stale(f"There is no {name}.")
            return None
        if (journal := self._root / database.JOURNAL).exists() and journal.stat().st_size:
            raise CheckFailedError(f"{name} was changed: a client left its changes in {journal.name}.")
        try:
            self._catalog = database.read_catalog(self._database)
            origin = msgspec.json.decode(self._catalog[0].partition(b"\n")[0], type=Origin)
        except duckdb.OutOfMemoryException:
            raise
        except duckdb.Error, msgspec.DecodeError, UnicodeDecodeError:
            raise CheckFailedError(f"{name} was changed: it is not a file that archiver wrote.") from None
        made_from = origin.manifest
        if not log.contains(made_from.entry, made_from.entry_hash):
            raise CheckFailedError(f"{name} was made from a log entry that this archive does not hold.")
        if made_from.key is not None:
            manifests.check_signature(made_from, self._catalog[0], log, name)
        return origin

    def _check_database(self, log: Log, origin: Origin) -> None:
        name, made_from, checked = database.PATH, origin.manifest, self._manifest
        signed_hash = checked and checked.entry == made_from.entry and checked.database_sha256
        if signed_hash and files.sha256(self._database) != signed_hash:
            raise CheckFailedError(f"{name} was changed: its SHA-256 is not the signed one.")
        if not checked or checked.tables() != made_from.tables():
            self._stale(f"{name} does not go with the present tables.")
        record_files = log.up_to(made_from.entry).record_files()
        paths = [file.path for file in record_files] + [file.path for file in made_from.files()]
        if origin.root != str(self._root):
            self._stale(f"{name} still reads from {origin.root}, where the archive was.")
        elif not origin.is_of_this_release:
            self._stale(f"{name} was written by another release, so its views were not compared.")
        elif origin.damaged_record_files:
            self._stale(f"{name} was written while a record file was damaged, so its views were not compared.")
        elif not all((self._root / path).exists() for path in paths):
            self._stale(f"{name} reads files that are gone, so its views were not compared.")
        else:
            fresh = self._scratch / name
            database.write_database(
                fresh, origin.sources(record_files, log.entry(made_from.entry).unread), self._catalog[0]
            )
            if database.read_catalog(fresh) != self._catalog:
                raise CheckFailedError(f"{name} was changed: its views are not the ones that archiver defines.")


def _counts_a_record_twice(manifest: Manifest, log: Log) -> bool:
    """Or one that the log does not have."""
    bounds = [1, *(bound for part in manifest.parts for bound in (part.first, part.end)), log.head.records.end]
    return bounds != sorted(bounds) or any(part.first == part.end for part in manifest.parts)
