"""A turn at writing: the lock, the clean-up after a killed run, commits, and the tables that follow them."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path

import duckdb

from archiver.errors import ArchiverError, CheckFailedError
from archiver.store import files, rewrite
from archiver.store.lock import writer_lock
from archiver.store.log import Log
from archiver.store.signing import SigningKey, check_key_is_current
from archiver.store.writer import Writer
from archiver.tables import manifest as manifests
from archiver.tables.updater import TableUpdater
from archiver.times import utc_now

CACHE = "cache"


def cache_path(log: Log) -> Path:
    """Named after the last erasure, so that whatever was cached before one is known by its name."""
    return log.root / CACHE / f"index-{log.head.last_erasure}.sqlite"


def clear_leftovers(log: Log) -> None:
    rewrite.remove_unlisted(log, log.record_files())
    for name in files.names_in(log.root / CACHE):
        if not name.startswith(cache_path(log).name):
            files.remove(log.root / CACHE / name)


class Session:
    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self.log = writer.log
        self._tables = TableUpdater(writer.log, writer.key)
        writer.on_batch = self._tables.add_records

    def tidy(self, last: bool = True) -> str | None:
        """Bring the tables level. A failure is returned, since what was committed stands.

        Records are packed only after the `last` commit: a failed packing leaves the writer unusable.
        """
        try:
            try:
                if last:
                    rewrite.pack(self.writer)
            finally:
                self._tables.publish()
        except (OSError, duckdb.Error, ArchiverError) as error:
            return (
                f"The snapshot is stored, but its upkeep failed: {error} "
                "Run `archiver verify`, then `archiver rebuild`."
            )
        return None


@contextmanager
def locked_log(root: Path) -> Iterator[Log]:
    Log(root)  # Fails before a lock file is put in a folder that is no archive.
    with writer_lock(root):
        yield Log(root)


@contextmanager
def open_writer(
    root: Path, key: SigningKey, clock: Callable[[], datetime] = utc_now, any_key: bool = False
) -> Iterator[Writer]:
    with locked_log(root) as log:
        if not any_key:
            check_key_is_current(log.head, key)
        _refuse_shortened_log(log)
        with closing(Writer(log, key, clock)) as writer:
            clear_leftovers(log)
            yield writer


def rebuild(root: Path, key: SigningKey | None) -> Log:
    with locked_log(root) as log:
        if key:
            check_key_is_current(log.head, key)
        clear_leftovers(log)
        files.remove(root / CACHE)
        TableUpdater(log, key, afresh=True).publish()
    return log


def _refuse_shortened_log(log: Log) -> None:
    manifest = None
    with suppress(CheckFailedError):
        manifest = manifests.parse(manifests.read_document(log.root) or b"")
    # The records of a dropped entry would be taken for a killed run's, and removed.
    if manifest and manifests.is_ahead(manifest, log):
        raise CheckFailedError(
            f"The tables were built from log entry {manifest.entry}, which is now missing or different. "
            "Put the log back from a copy, or run `archiver rebuild` to go on from the log as it is."
        )
