"""Spare copies of the few log entries that a writer cannot do without.

Those are the newest entry, the newest snapshot's, and the ones that list the live record files. Damage to
any other entry does not stop a writer, so with these spares no single damaged entry does. A spare needs no
protection of its own: it is used only if it is signed and its hash fits the entries around it.
"""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from archiver.errors import DamagedFileError
from archiver.repository.leftovers import set_aside
from archiver.repository.staging import Staging
from archiver.store import files
from archiver.store.entries import Entry, NewerFormatError, entry_path
from archiver.store.log import Log, read_document
from archiver.store.signing import read_signed_entry, sound_entry

FOLDER = "cache/entries"


def keep_spares(staging: Staging, log: Log, numbers: Iterable[int]) -> None:
    """Have a spare of these entries and of no others. They are not synced, since a torn one is passed over."""
    folder, wanted = log.root / FOLDER, {str(number): log.document(number) for number in numbers}
    files.make_directory(folder, staging.owner)
    for name, document in wanted.items():
        if _read(folder / name) != document:
            staged = staging.write(document)
            files.give(staged, staging.owner)
            staged.replace(folder / name)
    for name in set(files.names_in(folder)) - wanted.keys():
        files.remove(folder / name)


def put_back_from_spares(staging: Staging) -> list[str]:
    """Returns a message for each entry that was put back."""
    root, mended = staging.root, []
    for number in sorted(int(name) for name in files.names_in(root / FOLDER) if name.isdecimal()):
        spare = _read(root / FOLDER / str(number))
        if spare == _read(root / entry_path(number)):
            continue
        try:
            sound_entry(root, number)
        except DamagedFileError as fault:
            if (entry := fitting_entry(root, number, spare)) and _has_its_files(root, entry):
                put_back(staging, entry_path(number), staging.write(spare), number)
                mended.append(f"{fault} It was put back from its spare copy.")
    return mended


def _has_its_files(root: Path, entry: Entry) -> bool:
    """After going back to a backup, the next entry's spare fits the log, but its records are gone."""
    is_followed = (root / entry_path(entry.number + 1)).exists()
    return is_followed or all((root / file.path).exists() for file in entry.files)


def put_back(staging: Staging, path: str, sound_copy: Path, newest_entry: int) -> None:
    set_aside(staging, newest_entry, path)
    staging.publish_new(sound_copy, path)
    files.remove(sound_copy)


def fitting_entry(root: Path, number: int, document: bytes) -> Entry | None:
    """The entry in a document, if a sound neighbour on disk shows that it belongs at that number."""
    try:
        entry = read_signed_entry(document, entry_path(number))
    except DamagedFileError, NewerFormatError:
        return None
    with suppress(DamagedFileError, NewerFormatError):
        following = sound_entry(root, number + 1)
        return entry if following.previous == hashlib.sha256(document).hexdigest() else None
    with suppress(DamagedFileError, NewerFormatError):
        before = sound_entry(root, number - 1)
        before_hash = hashlib.sha256(read_document(root, number - 1)).hexdigest()
        signer = entry.rotation.retired_key if entry.rotation else entry.key
        return entry if (entry.number, entry.previous, signer) == (number, before_hash, before.key) else None
    return None


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""
