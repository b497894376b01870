"""The folder in which a restore gathers its files. One that was cut short leaves it, and the next goes on from it.

Nothing in it is believed because it is there: an entry is kept only if the one after it names its hash, and a
record file only if it has its signed hash. So it does not matter what left it, or from which mirror.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from archiver.errors import CheckFailedError, DamagedFileError, LockedError, UsageError
from archiver.repository.replication import layout
from archiver.repository.replication.storage import Storage
from archiver.repository.replication.transfer import ENTRIES_AT_ONCE, FILES_AT_ONCE, counted, for_each
from archiver.store import files
from archiver.store.damage import find_damage
from archiver.store.entries import RecordFile, entry_path
from archiver.store.files import Owner
from archiver.store.log import listing, parse_entry_at, read_document, refuse_inside_an_archive

FOLDER = ".restoring"


def refuse_unless_free(directory: Path) -> None:
    refuse_inside_an_archive(directory)
    found = set(files.names_in(directory)) - {"lost+found"}
    if FOLDER in found and not (directory / FOLDER / "records").exists():
        found.discard("records")  # It was killed after it had moved those out.
    if found - {FOLDER}:
        raise UsageError(f"{directory} is not empty. Restore to a new folder, or move this one away.")


@contextmanager
def opened(directory: Path, key_owner: Owner | None) -> Iterator[Path]:
    """It lies inside `directory`, which may be a mount point. The log moves out last, and makes that an archive."""
    root, is_new = directory / FOLDER, not directory.exists()
    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = files.Lock(directory)
    except BlockingIOError:
        raise LockedError(f"Another restore is writing to {directory}. Wait for it to finish.") from None
    with closing(lock):
        refuse_unless_free(directory)
        _prepare(directory, root)
        try:
            yield root
        except CheckFailedError, UsageError:  # Running it again would end the same way.
            shutil.rmtree(root, ignore_errors=True)
            if is_new:
                directory.rmdir()
            raise
        _hand_over(directory, key_owner)
        for folder in (root / "records", *(root / "log").iterdir(), root / "log"):
            files.sync(folder)
        for name in ("records", "log"):
            (root / name).rename(directory / name)
            files.sync(directory)
        shutil.rmtree(root)


def fetch_entries(storage: Storage, root: Path, numbers: Sequence[int]) -> None:
    """Leave exactly these entries, which are in order, as the mirror has them."""

    def fetch(number: int) -> None:
        _download(storage, root, entry_path(number))

    found, wanted = set(listing(root)[0]), set(numbers)
    for number in found - wanted:
        files.remove(root / entry_path(number))
    for shard in {entry_path(number).rpartition("/")[0] for number in numbers}:
        files.make_directory(root / shard)
    for_each("Fetching log entries", fetch, [number for number in numbers if number not in found], ENTRIES_AT_ONCE)
    for number in counted("Checking entries fetched earlier", sorted(found & wanted, reverse=True)):
        if _is_named_by_the_next(root, number):
            files.sync(root / entry_path(number))
        else:
            fetch(number)


def fetch_record_files(storage: Storage, root: Path, wanted: Sequence[RecordFile]) -> None:
    """Leave exactly these. Another may hold what has been erased since it was fetched."""

    def fetch(file: RecordFile) -> None:
        if find_damage(root, [file]):
            _download(storage, root, file.path)
        else:
            files.sync(root / file.path)

    # An entry is read only if its paths are plain names in records/, so none leads outside.
    for path in {f"records/{name}" for name in files.names_in(root / "records")} - {file.path for file in wanted}:
        files.remove(root / path)
    for_each("Fetching record files", fetch, wanted, FILES_AT_ONCE)


def _download(storage: Storage, root: Path, name: str) -> None:
    (root / name).unlink(missing_ok=True)
    layout.download(storage, name, root / name)


def _is_named_by_the_next(root: Path, number: int) -> bool:
    with suppress(DamagedFileError):
        following = parse_entry_at(read_document(root, number + 1), number + 1)
        return following.previous == hashlib.sha256(read_document(root, number)).hexdigest()
    return False


def _prepare(directory: Path, root: Path) -> None:
    files.make_private(directory)
    if (directory / "records").exists():
        (directory / "records").rename(root / "records")
    for name in set(files.names_in(root)) - {"log", "records"}:
        files.remove(root / name)
    for name in ("log", "records", "tmp"):  # The last is for verifying, where the system has no temporary folder.
        files.make_directory(root / name)


def _hand_over(directory: Path, key_owner: Owner | None) -> None:
    """What root restores goes to whoever has the key, since they are the one to go on with it."""
    owner = Owner.of_archive(directory)
    if os.geteuid() == 0 and key_owner and key_owner.user != 0:
        owner = key_owner
    if owner.group_may_read or owner.user != os.geteuid():
        for path in (directory / FOLDER).rglob("*"):
            files.give(path, owner)
        if owner is key_owner:
            files.give(directory, owner)
