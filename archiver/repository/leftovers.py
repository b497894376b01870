"""Clearing away record files that are not live. One is deleted only on proof that nothing needs it.

| The file | The proof | It is |
|---|---|---|
| Never committed | It is still in the staging folder of a writer that has stopped | deleted |
| Retired by an erasure | One signed entry listed it, and the erasure's does not | deleted |
| Retired by a packing | One signed entry listed it, and the newest ones do not | deleted after a day |
| Named for an entry that the log lacks | None: that entry may have been lost | set aside |

Anything else stays where it is, for `verify` to report.
"""

import uuid
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from archiver.errors import DamagedFileError
from archiver.repository.staging import Staging
from archiver.store import files
from archiver.store.entries import RecordFile, entry_path, written_for
from archiver.store.log import Log
from archiver.store.signing import sound_entry

SET_ASIDE = "set-aside"


def clear_dead_writers(staging: Staging, log: Log) -> list[str]:
    """Returns the paths of the record files that had to be set aside."""
    # In this order: a writer has a file in its staging folder from before it is in records/ until it is committed.
    on_disk = _record_files_on_disk(log)
    living, dead = staging.other_folders()
    on_their_way = {f"records/{name}" for folder in living for name in files.names_in(folder)}
    for folder in dead:
        remove_uncommitted(folder, log)
        with suppress(PermissionError):  # A killed run of root's may have left a folder of its own.
            files.remove(folder)
    orphans = [
        path
        for path, number in on_disk.items()
        if number > log.head.number and path not in on_their_way
        if not (log.root / entry_path(number)).exists() and (log.root / path).exists()
    ]
    for path in orphans:
        set_aside(staging, log.head.number, path)
    return orphans


def remove_uncommitted(folder: Path, log: Log) -> None:
    """Take back the record files that a writer, which has now stopped, published from this staging folder."""
    with suppress(PermissionError):
        for path in (f"records/{name}" for name in files.names_in(folder)):
            if (number := written_for(path)) and (log.root / path).exists() and _is_uncommitted(path, number, log):
                files.remove(log.root / path)


def _is_uncommitted(path: str, number: int, log: Log) -> bool:
    if number > log.head.number and not (log.root / entry_path(number)).exists():
        return True
    return _was_committed(path, number, log) is False


def _was_committed(path: str, number: int, log: Log) -> bool | None:
    """Whether the entry that a file is named for lists it. None if that entry is damaged."""
    try:
        return any(file.path == path for file in sound_entry(log.root, number).files)
    except DamagedFileError:
        return None


def set_aside(staging: Staging, newest_entry: int, path: str) -> None:
    """Move a file out of the way, without destroying what a person may want to look at."""
    # The entry's number tells a later erasure that the file is older than it.
    place = staging.root / SET_ASIDE / f"{newest_entry:09}-{uuid.uuid4().hex[:8]}-{Path(path).name}"
    files.make_directory(place.parent, staging.owner)
    with suppress(FileNotFoundError):
        (staging.root / path).rename(place)


def finish_erasure(log: Log, live: Collection[RecordFile]) -> None:
    """Delete every file of this archive's that may have what the last erasure destroyed."""
    erasure = log.head.last_erasure
    older = {path: number for path, number in _not_live(log, live).items() if number < erasure}
    if older:
        with suppress(DamagedFileError):  # Those that a packing retired later keep their day of grace.
            rewrite = sound_entry(log.root, erasure).rewrite
            for file in rewrite.kept if rewrite else []:
                older.pop(file.path, None)
    spoiled = [path for path, number in older.items() if _was_committed(path, number, log) is not False]
    spoiled += [f"{SET_ASIDE}/{name}" for name in files.names_in(log.root / SET_ASIDE) if name[:9] < f"{erasure:09}"]
    _remove(log.root, spoiled)


def remove_past_their_grace(log: Log, live: Collection[RecordFile]) -> None:
    old = {path: number for path, number in _not_live(log, live).items() if files.is_past_its_grace(log.root / path)}
    retired = [path for path, number in old.items() if number <= log.head.number and _was_committed(path, number, log)]
    _remove(log.root, retired)


def _record_files_on_disk(log: Log) -> dict[str, int]:
    """Each one's path, and the entry that it was written for."""
    paths = (f"records/{name}" for name in files.names_in(log.root / "records"))
    return {path: number for path in paths if (number := written_for(path)) is not None}


def _not_live(log: Log, live: Collection[RecordFile]) -> dict[str, int]:
    listed = {file.path for file in live}
    return {path: number for path, number in _record_files_on_disk(log).items() if path not in listed}


def _remove(root: Path, paths: Iterable[str]) -> None:
    folders = set()
    for path in paths:
        files.remove(root / path)
        folders.add((root / path).parent)
    for folder in folders:
        files.sync(folder)
