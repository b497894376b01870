"""Bringing a mirror level with the archive. It only reads the archive, and takes no lock.

The order keeps a mirror restorable wherever this is killed: the live record files, then the entries,
then the deletion of what those entries retired, then the bookmark.
"""

import hashlib
import io
from functools import partial
from pathlib import Path

from archiver.errors import ArchiverError, CheckFailedError, DamagedFileError, PartlyDoneError, UsageError
from archiver.repository.replication import layout
from archiver.repository.replication.layout import Bookmark
from archiver.repository.replication.storage import Storage
from archiver.repository.replication.sweep import may_have_erased_content, sweep
from archiver.repository.replication.transfer import ENTRIES_AT_ONCE, FILES_AT_ONCE, counted, for_each
from archiver.store import files
from archiver.store.entries import RecordFile, entry_path, written_for
from archiver.store.log import Log
from archiver.store.signing import read_signed_entry, sound_entry
from archiver.text import plural
from archiver.times import utc_now

_RETRY_SECONDS = 24 * 3600
_LARGE_FILE_BYTES = 8 << 20
"""Larger files go one at a time, so that a storage can send their parts side by side."""
_ELSEWHERE = "Mirror to a new prefix or folder."


class ErasedCopiesKeptError(PartlyDoneError):
    """The mirror is up to date, but its store would not delete what was erased."""


def mirror(root: Path, storage: Storage, recheck: bool) -> str:
    """Returns what was done, in words. With `recheck`, the bookmark is not believed."""
    log = Log(root)
    try:
        return _mirror_once(log, storage, recheck)
    finally:
        # What was sent may have been erased meanwhile, and swept by another mirroring before it arrived.
        while (newer := Log(root)).head.last_erasure != log.head.last_erasure:
            log = newer
            _mirror_once(log, storage, recheck=True)


def _mirror_once(log: Log, storage: Storage, recheck: bool) -> str:
    found = layout.read_bookmark(storage)
    last = None if recheck else found
    stored = layout.entry_numbers(storage, last.entry if last else 0)
    if last and last.entry not in stored:
        last, stored = None, layout.entry_numbers(storage)
    if stored and max(stored) > log.head.number:  # A later snapshot may have been mirrored since the log was read.
        log = Log(log.root)
    refuse_another_history(log, storage, stored)
    start = last.entry + 1 if last else 0
    retired, large = _survey(log, start)

    entries = [number for number in range(start, log.head.number + 1) if number not in stored]
    if 0 in entries:  # It claims the place, so that two archives cannot both begin there.
        _send_entry(log, storage, 0)
    sent_files = _send_files(log, storage, start)
    later = [number for number in entries if number]
    for_each("Sending log entries", partial(_send_entry, log, storage), later, ENTRIES_AT_ONCE)
    for name in large:  # One by one, since MinIO lists uploads only by their whole name.
        storage.abandon_uploads(name, lambda name: True)

    now = utc_now().timestamp()
    erased_copies, retry_at = (last.erased_copies, last.retry_at) if last else (0, None)
    if not last or log.head.last_erasure >= start or (retry_at is not None and retry_at <= now):
        deleted, kept = sweep(log, storage, only=None)
        erased_copies, retry_at = len(may_have_erased_content(log, kept)), None
    else:
        deleted, kept = sweep(log, storage, only=retired) if retired else (0, [])
    if kept and retry_at is None:
        retry_at = now + _RETRY_SECONDS
    if (bookmark := Bookmark(log.head.number, erased_copies, retry_at)) != found:
        layout.write_bookmark(storage, bookmark)

    if erased_copies:
        raise ErasedCopiesKeptError(
            f"{storage.url} is up to date, but erased content may remain in "
            f"{plural(erased_copies, 'copy', 'copies')} of record files that Object Lock or a policy keeps. "
            "Deleting is tried again daily, or at once with --recheck."
        )
    return _summary(len(entries), sent_files, deleted, len(kept))


def _summary(entries: int, sent_files: list[RecordFile], deleted: int, kept: int) -> str:
    said = "the mirror was up to date"
    if entries or sent_files:
        said = f"mirrored {plural(entries, 'log entry', 'log entries')} and {plural(len(sent_files), 'record file')}"
    if (megabytes := sum(file.size for file in sent_files) / 1e6) >= 0.1:
        said += f" ({megabytes:,.1f} MB)"
    if deleted:
        said += f"; deleted {plural(deleted, 'retired copy', 'retired copies')}"
    if kept:
        said += f"; Object Lock or a policy keeps {plural(kept, 'retired copy', 'retired copies')}"
    return said


def refuse_another_history(log: Log, storage: Storage, stored: set[int]) -> None:
    """Each entry has the hash of the one before, so the newest speaks for all."""
    if not stored:
        if any(map(written_for, storage.names(layout.RECORDS))):
            raise UsageError(f"{storage.url} holds record files but no log. {_ELSEWHERE}")
        return
    newest = max(stored)
    document = layout.read_entry(storage, newest)
    if log.contains(newest, hashlib.sha256(document).hexdigest()):
        return
    try:
        theirs = read_signed_entry(document, f"{storage.url}/{entry_path(newest)}")
    except CheckFailedError as error:
        raise CheckFailedError(
            f"{error} Find out who changed it, run `archiver verify` here, and mirror to a new prefix or folder."
        ) from None
    if theirs.archive != log.head.archive:
        raise UsageError(f"{storage.url} holds a different archive ({theirs.archive}). {_ELSEWHERE}")
    if newest > log.head.number:
        how = f"goes on to entry {newest}, past this one's end"
    else:
        sound_entry(log.root, newest)  # If ours is merely damaged, that is the thing to say.
        how = f"has another entry {newest}"
    raise CheckFailedError(
        f"{storage.url} has diverged from this archive: its log {how}. Nothing was written. "
        "Compare them with `archiver restore`, and to keep both, mirror to a new prefix or folder."
    )


def _survey(log: Log, start: int) -> tuple[list[str], list[str]]:
    """Check the new entries, since a lock would keep a bad one. Returns the files they retire, and their large ones."""
    retired: list[str] = []
    large: list[str] = []
    before = sound_entry(log.root, start - 1) if start else None
    for number in counted("Checking log entries", range(start, log.head.number + 1)):
        entry = sound_entry(log.root, number)
        key = entry.rotation.retired_key if entry.rotation else entry.key
        if before and (entry.previous, key) != (log.hash(number - 1), before.key):
            raise DamagedFileError(entry_path(number), "does not follow the entry before it.")
        retired += entry.rewrite.retired if entry.rewrite else []
        large += [file.path for file in entry.files if file.size > _LARGE_FILE_BYTES]
        before = entry
    # The sweep deletes whatever these do not list.
    for entry in log.file_entries():
        if entry.number < start:
            sound_entry(log.root, entry.number)
    return retired, large


def _send_entry(log: Log, storage: Storage, number: int) -> None:
    name = entry_path(number)
    try:
        storage.create(name, io.BytesIO(log.document(number)), log.hash(number))
    except FileExistsError:
        raise _occupied(storage, name, f"Another archive is writing there. {_ELSEWHERE}") from None


def _send_files(log: Log, storage: Storage, start: int) -> list[RecordFile]:
    """Only live files go: a retired one may have erased content, and its records are in its replacement."""
    sent = []

    def send_if_lacking(file: RecordFile) -> None:
        if (found := storage.sha256(file.path)) == file.sha256:
            return
        if found:
            raise _occupied(storage, file.path, "Move it away, and run this again with --recheck.")
        files.check_sha256(log.root, file.path, file.sha256)
        with (log.root / file.path).open("rb") as stream:
            try:
                storage.create(file.path, stream, file.sha256)
            except FileExistsError:
                raise _occupied(storage, file.path, f"Something else is writing there. {_ELSEWHERE}") from None
        sent.append(file)

    new = [file for file in log.record_files() if (written_for(file.path) or 0) >= start]
    small, large = [f for f in new if f.size <= _LARGE_FILE_BYTES], [f for f in new if f.size > _LARGE_FILE_BYTES]
    for_each("Sending small record files", send_if_lacking, small, FILES_AT_ONCE)
    for_each("Sending large record files", send_if_lacking, large, at_once=1)
    return sent


def _occupied(storage: Storage, name: str, next_step: str) -> ArchiverError:
    return ArchiverError(f"{storage.url}/{name} exists with other content, and was left as it is. {next_step}")
