"""Deleting from a mirror the record files that the archive has retired, with all their versions."""

import archiver
from archiver_s3.bucket import Bucket, Version
from archiver_s3.layout import RECORDS, written_by


def sweep(log: archiver.Log, bucket: Bucket, retired: list[str] | None) -> tuple[int, list[Version]]:
    """Delete the given files, or with None all that are not in use. The whole log must be in the mirror.

    Returns how many copies were deleted, and those that the store kept.
    """
    live = {file.path: file for file in log.record_files()}

    def is_ours_to_drop(name: str) -> bool:
        number = written_by(name)
        # The archive may have moved on, and a second run be sending its newer files.
        return number > 0 and not (number > log.head.number and (log.root / name).exists())

    def is_dead(version: Version) -> bool:
        if file := live.get(version.name):
            hidden = not (version.is_latest or version.is_marker)
            return hidden and bucket.sha256(version.name, version.id) != file.sha256
        return is_ours_to_drop(version.name)

    if retired is None:
        bucket.abort_uploads(RECORDS, is_ours_to_drop)
        dead = list(filter(is_dead, bucket.versions(RECORDS)))
    else:
        # Names sort by entry, so the listing skips whatever a lock keeps from earlier packings.
        names, just_before = set(retired), min(retired).removesuffix(".parquet")
        dead = [version for version in bucket.versions(RECORDS, just_before) if version.name in names]
    kept = [version for version in bucket.delete(dead) if not version.is_marker]
    return sum(not version.is_marker for version in dead) - len(kept), kept


def may_hold_erased(log: archiver.Log, versions: list[Version]) -> list[Version]:
    """Those written before an erasure that share records with a file it retired, and any that the log never listed."""
    if not (versions and log.head.last_erasure):
        return []
    spoiled: list[tuple[int, archiver.RecordFile]] = []
    number = log.head.last_erasure
    while number:
        rewrite = log.entry(number).rewrite
        spoiled += [(number, file) for name in (rewrite.retired if rewrite else []) if (file := _listed(log, name))]
        number = min(log.entry(number - 1).last_erasure, number - 1)
    live = {file.path for file in log.record_files()}

    def is_suspect(name: str) -> bool:
        if name in live or not (file := _listed(log, name)):
            return True
        return any(written_by(name) < at and file.first < held.end and held.first < file.end for at, held in spoiled)

    return [version for version in versions if is_suspect(version.name)]


def _listed(log: archiver.Log, name: str) -> archiver.RecordFile | None:
    number = written_by(name)
    files = log.entry(number).files if number <= log.head.number else []
    return next((file for file in files if file.path == name), None)
