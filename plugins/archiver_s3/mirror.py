"""Bringing a mirror level with the archive.

The order keeps it restorable wherever a run is killed: the record files in use, then the entries,
then the deletion of what those entries retired, then the bookmark.
"""

import hashlib
import io
import time
from pathlib import Path

import archiver
from archiver_s3 import layout
from archiver_s3.bucket import PART_BYTES, Bucket, OccupiedError, concurrently, sha256_of
from archiver_s3.layout import Bookmark
from archiver_s3.sweep import may_hold_erased, sweep

RETRY_SECONDS = 24 * 3600
_ELSEWHERE = "Mirror to a new prefix."


def mirror(root: Path, bucket: Bucket) -> str:
    log = archiver.Log(root)
    try:
        return _run(log, bucket, bucket.settings.recheck)
    finally:
        # A run by hand holds no lock, so what it sent may have been erased meanwhile, and swept before it arrived.
        while (newer := archiver.Log(root)).head.last_erasure != log.head.last_erasure:
            _run(log := newer, bucket, recheck=True)


def _run(log: archiver.Log, bucket: Bucket, recheck: bool) -> str:
    found, version = layout.read_bookmark(bucket)
    last = None if recheck else found
    stored = layout.entry_numbers(bucket, last.entry if last else 0)
    if last and last.entry not in stored:
        last, stored = None, layout.entry_numbers(bucket)
    _refuse_another_history(log, bucket, stored)
    start = last.entry + 1 if last else 0
    retired, large = _survey(log, start)

    entries = [number for number in range(start, log.head.number + 1) if number not in stored]
    if 0 in entries:  # It claims the prefix, so that two archives cannot both begin there.
        _send_entry(log, bucket, 0)
    files = _send_files(log, bucket, start)
    concurrently(lambda number: _send_entry(log, bucket, number), filter(None, entries))

    for name in large:  # One by one, since MinIO lists uploads only by their whole key.
        bucket.abort_uploads(name)
    erased_copies, retry_at = (last.erased_copies, last.retry_at) if last else (0, None)
    whole = not last or log.head.last_erasure >= start or (retry_at is not None and retry_at <= time.time())
    deleted, kept = sweep(log, bucket, None if whole else retired) if whole or retired else (0, [])
    if whole:
        erased_copies, retry_at = len(may_hold_erased(log, kept)), None
    if kept and retry_at is None:
        retry_at = time.time() + RETRY_SECONDS
    if (bookmark := Bookmark(log.head.number, erased_copies, retry_at)) != found:
        layout.write_bookmark(bucket, bookmark, version)

    if erased_copies:
        raise archiver.PartlyDoneError(
            f"{bucket.url} is up to date, but erased content may remain in "
            f"{archiver.plural(erased_copies, 'copy', 'copies')} of record files that Object Lock or a policy keeps. "
            "Deleting is tried again daily, or at once with --recheck."
        )
    return _summary(len(entries), files, deleted, len(kept))


def _summary(entries: int, files: list[archiver.RecordFile], deleted: int, kept: int) -> str:
    said = "the mirror was up to date"
    if entries or files:
        megabytes = sum(file.size for file in files) / 1e6
        said = f"mirrored {archiver.plural(entries, 'log entry', 'log entries')}"
        said += f" and {archiver.plural(len(files), 'record file')}"
        said += f" ({megabytes:,.1f} MB)" if megabytes >= 0.1 else ""
    said += f"; deleted {archiver.plural(deleted, 'retired copy', 'retired copies')}" if deleted else ""
    return said + (
        f"; Object Lock or a policy keeps {archiver.plural(kept, 'retired copy', 'retired copies')}" if kept else ""
    )


def _refuse_another_history(log: archiver.Log, bucket: Bucket, stored: set[int]) -> None:
    """Each entry holds the hash of the one before, so the newest speaks for all."""
    if not stored:
        if any(map(layout.written_by, bucket.names(layout.RECORDS))):
            raise archiver.UsageError(f"{bucket.url} holds record files but no log. {_ELSEWHERE}")
        return
    newest = max(stored)
    name = archiver.entry_path(newest)
    with bucket.open(name) as stream:
        document = stream.read()
    if log.holds(newest, hashlib.sha256(document).hexdigest()):
        return
    try:
        theirs = archiver.read_signed_entry(document, f"{bucket.url}/{name}")
    except archiver.CheckFailedError as error:
        raise archiver.CheckFailedError(
            f"{error} Find out who changed it, run `archiver verify` here, and mirror to a new prefix."
        ) from None
    if theirs.archive != log.head.archive:
        raise archiver.UsageError(f"{bucket.url} holds a different archive ({theirs.archive}). {_ELSEWHERE}")
    how = (
        f"goes on to entry {newest}, past this one's end" if newest > log.head.number else f"has another entry {newest}"
    )
    raise archiver.CheckFailedError(
        f"{bucket.url} has diverged from this archive: its log {how}. Nothing was written. "
        "Compare them with `archiver restore`, and to keep both, mirror to a new prefix."
    )


def _survey(log: archiver.Log, start: int) -> tuple[list[str], list[str]]:
    """Check the new entries, since a lock would keep a bad one. Returns the files they retire, and their large ones."""
    retired: list[str] = []
    large: list[str] = []
    before = log.entry(start - 1) if start else None
    for number in range(start, log.head.number + 1):
        name = archiver.entry_path(number)
        entry = archiver.read_signed_entry(log.document(number), name)
        key = entry.rotation.retired_key if entry.rotation else entry.key
        if before and (entry.previous, key) != (log.hash(number - 1), before.key):
            raise archiver.CheckFailedError(f"{name} does not follow the entry before it.")
        retired += entry.rewrite.retired if entry.rewrite else []
        large += [file.path for file in entry.files if file.size > PART_BYTES]
        before = entry
    return retired, large


def _send_entry(log: archiver.Log, bucket: Bucket, number: int) -> None:
    try:
        bucket.create(archiver.entry_path(number), io.BytesIO(log.document(number)), log.hash(number), locked=True)
    except OccupiedError as error:
        raise OccupiedError(f"{error} Another archive is writing there. {_ELSEWHERE}") from None


def _send_files(log: archiver.Log, bucket: Bucket, start: int) -> list[archiver.RecordFile]:
    """Only files in use go: a retired one may hold erased content, and its records are in its replacement."""

    def is_lacking(file: archiver.RecordFile) -> bool:
        return not bucket.holds(file.path, file.sha256)

    def send(file: archiver.RecordFile) -> None:
        try:
            stream = (log.root / file.path).open("rb")
        except FileNotFoundError:
            raise archiver.CheckFailedError(f"{file.path} is missing, so it was not mirrored.") from None
        with stream:
            if sha256_of(stream) != file.sha256:
                raise archiver.CheckFailedError(f"{file.path} does not have its signed hash, so it was not mirrored.")
            bucket.create(file.path, stream, file.sha256, locked=bucket.settings.lock_records)

    new = [file for file in log.record_files() if layout.written_by(file.path) >= start]
    try:
        files = [file for file, lacking in zip(new, concurrently(is_lacking, new), strict=True) if lacking]
        concurrently(send, (file for file in files if file.size <= PART_BYTES))
        for file in files:
            if file.size > PART_BYTES:  # Its parts go concurrently.
                send(file)
    except OccupiedError as error:
        raise OccupiedError(
            f"{error} If the archive that this one was restored from left it unfinished, delete it; "
            "otherwise mirror to a new prefix."
        ) from None
    return files
