"""What an exporter declares, and what it is handed."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import click
import duckdb

from archiver.config import Config
from archiver.errors import UsageError
from archiver.export import output as outputs
from archiver.export.destination import mirror_folder
from archiver.export.following import Following
from archiver.export.pipes import Pipe
from archiver.export.rows_only import RowsOnly
from archiver.export.selection import (
    Selection,
    agent_ids,
    agents_of_calls,
    can_apply,
    disposition_ids,
    population,
    select,
)
from archiver.queries.archive import Archive, Trust
from archiver.repository.keys import KeyFiles, configured_signers
from archiver.repository.replication.mirror import mirror
from archiver.repository.replication.storage import Storage
from archiver.store.signing import EXPORT_NAMESPACE, SigningKey
from archiver.verification.coverage import Coverage, read_coverage
from archiver.verification.report import Report
from archiver.verification.verify import verify_archive


@dataclass(frozen=True)
class Exporter:
    name: str
    help: str
    run: Callable[[Export], str | None]
    """Does the export. It may return a line for the user, such as "120 rows"."""
    options: Sequence[click.Option] = ()
    trust: Trust = "signed"
    """With "records", what the exporter reads is derived afresh, leaving the cached tables aside."""
    names_snapshots: bool = False
    """Whether each snapshot's export gets a place of its own under one and the same output."""
    damage_notice: Callable[[str], bytes] | None = None
    """For a file that vouches for the archive: what replaces it, given the fault, if damage stops the export."""
    redacts: bool = False
    """A promise that its own queries of the archive bring out nothing that `selection.redact` leaves out."""
    selects_rows: bool = True
    """Without it, `--help` leaves out the options that choose rows, which the exporter has to refuse."""


@dataclass
class Export:
    archive: Archive
    """Read-only, and pinned to the snapshot that is exported."""
    output: str
    selection: Selection
    options: Mapping[str, Any] = field(default_factory=dict)
    """The values of the exporter's own options, under click's names for them."""
    config: Config | None = None
    _pipes: list[Pipe] = field(default_factory=list, repr=False)

    def rows(
        self, ordered: bool = True, *, deletions: bool = True, first_by: str | None = None
    ) -> duckdb.DuckDBPyRelation:
        """The selected rows, sampled and redacted, and always in the same order unless `ordered` is off.

        An increment also has the rows that say what to delete, unless `deletions` is off.
        `first_by` is SQL to sort a table by before its usual order. Unlike a sort of the relation, that keeps to
        the memory budget however large the rows are.
        """
        return select(self._archive, self.selection, ordered, deletions, first_by)

    def population(self) -> duckdb.DuckDBPyRelation:
        """The `identity` of each row that a sample is drawn from, sorted."""
        return population(self._archive, self.selection)

    def following(self) -> Following:
        """For an exporter that keeps one copy level from run to run."""
        return Following(self._archive, self.selection)

    def of_every_table(self) -> tuple[dict[str, Export], list[str]]:
        """This export of each table, and the names of those that a filter or the redaction cannot apply to."""
        if self.selection.table or self.selection.query:
            raise UsageError("Ask either for every table or for one table or query, not both.")
        every = {name: replace(self, selection=replace(self.selection, table=name)) for name in self.archive.tables()}
        kept = {name: export for name, export in every.items() if can_apply(self._archive, export.selection)}
        return kept, [name for name in every if name not in kept]

    def origin(self) -> dict[str, str]:
        """What the rows are taken from, for formats that can say so."""
        return {
            "archive": self.archive.id,
            "snapshot": str(self.archive.snapshot),
            "snapshot_hash": self.archive.snapshot_hash,
            **({"query": self.selection.query} if self.selection.query else {}),
            **{name.replace(" ", "_"): value for name, value in self.selection.filters().items()},
        }

    def open(self) -> AbstractContextManager[IO[bytes]]:
        """A stream to the output. A file gets its name only if the block ends without an error."""
        return outputs.opened(self.output, self._archive.log, self.config, self._pipes)

    def staged_file(self) -> AbstractContextManager[Path]:
        """As `open`, for a library that wants a path to create."""
        return outputs.staged(self.output, self._archive.log, self.config, directory=False)

    def staged_directory(self, may_replace: Callable[[Path], bool] | None = None) -> AbstractContextManager[Path]:
        """An empty folder, which becomes the output if the block ends without an error.

        A folder with anything in it is replaced only if `may_replace` says so of it.
        """
        return outputs.staged(self.output, self._archive.log, self.config, directory=True, may_replace=may_replace)

    def mirror(self, storage: Storage | None = None, recheck: bool = False) -> str:
        """Bring a copy of the whole archive level, in a storage or else in the output folder. Says what was done."""
        if self.selection != Selection() or self.archive.snapshot != self._archive.log.head.snapshot:
            raise UsageError(
                "A mirror copies the whole archive as it is now, and finds what is new by itself. "
                "Drop --table, --query, --at, --sample, --redact and any filter (in archive.toml, `incremental` too)."
            )
        root = self._archive.path
        return mirror(root, storage or mirror_folder(self.output, root, self.config), recheck)

    @property
    def public_key(self) -> str:
        """The key that `sign` signs with, as OpenSSH writes it."""
        return self._key.public_key

    def sign(self, message: bytes) -> bytes:
        """An SSHSIG signature by the archive's key. Its namespace keeps it from passing for a log entry's."""
        return self._key.sign(message, EXPORT_NAMESPACE)

    def coverage(self, now: datetime | None = None) -> Coverage:
        """Of the selected agents and period. With `now`, it also tells of an outage that is still open."""
        archive, chosen = self._archive, self.selection
        agents = agent_ids(archive, chosen) or agents_of_calls(archive, chosen)
        return read_coverage(archive, chosen.since, chosen.until, agents, disposition_ids(archive, chosen), now)

    def verify(self, corrections_only: bool = False) -> Report:
        """What `archiver verify` finds, trusting the configured keys.

        `corrections_only` checks the log and every file's hash, but opens no record of a call or a production run.
        """
        return verify_archive(self._archive.path, configured_signers(self.config), None, corrections_only)

    @property
    def _archive(self) -> Archive:
        return self.archive.whole if isinstance(self.archive, RowsOnly) else self.archive

    @cached_property
    def _key(self) -> SigningKey:
        if self.config is None:
            raise UsageError("This export is signed, so it needs the archive's key. Name its config with --config.")
        return KeyFiles(self.config).current(self._archive.log.head)
