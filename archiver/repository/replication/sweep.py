"""Deleting from a mirror the record files that the archive has retired, with all their versions."""

from archiver.repository.replication.layout import RECORDS
from archiver.repository.replication.storage import Storage, StoredCopy
from archiver.store.entries import RecordFile, written_for
from archiver.store.log import Log


def sweep(log: Log, storage: Storage, only: list[str] | None) -> tuple[int, list[StoredCopy]]:
    """Delete the given files, or with None all that are not live. The whole log must be in the mirror.

    Returns how many copies were deleted, and those that the store kept.
    """
    live = {file.path: file for file in log.record_files()}

    def is_ours_to_drop(name: str) -> bool:
        number = written_for(name)
        # The archive may have moved on, and a second mirroring be sending its newer files.
        return number is not None and not (number > log.head.number and (log.root / name).exists())

    def is_dead(copy: StoredCopy) -> bool:
        if file := live.get(copy.name):
            is_hidden = not (copy.is_latest or copy.is_marker)
            return is_hidden and storage.sha256(copy.name, copy.version) != file.sha256
        return is_ours_to_drop(copy.name)

    if only is None:
        storage.abandon_uploads(RECORDS, is_ours_to_drop)
        dead = list(filter(is_dead, storage.copies(RECORDS)))
    else:
        # Names sort by entry, so the listing skips whatever a lock keeps from earlier packings.
        names, just_before = set(only), min(only).removesuffix(".parquet")
        dead = [copy for copy in storage.copies(RECORDS, after=just_before) if copy.name in names]
    kept = [copy for copy in storage.delete(dead) if not copy.is_marker]
    return sum(not copy.is_marker for copy in dead) - len(kept), kept


def may_have_erased_content(log: Log, copies: list[StoredCopy]) -> list[StoredCopy]:
    """Those written before an erasure that share records with a file it retired, and any that the log never listed."""
    if not (copies and log.head.last_erasure):
        return []
    spoiled = [
        (erasure.number, file)
        for erasure in log.erasures(after=0)
        for name in (erasure.rewrite.retired if erasure.rewrite else [])
        if (file := _listed(log, name))
    ]
    live = {file.path for file in log.record_files()}

    def is_suspect(name: str) -> bool:
        if name in live or not (file := _listed(log, name)):
            return True
        written = written_for(name) or 0
        return any(
            written < erasure and file.first < other.end and other.first < file.end for erasure, other in spoiled
        )

    return [copy for copy in copies if is_suspect(copy.name)]


def _listed(log: Log, name: str) -> RecordFile | None:
    number = written_for(name) or 0
    listed = log.entry(number).files if number <= log.head.number else []
    return next((file for file in listed if file.path == name), None)
