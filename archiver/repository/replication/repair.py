"""Putting back damaged or missing files from a copy.

The copy is not trusted. A record file is taken only if it has the hash that an entry signed, and an entry
only if the next one signed its hash. Where there is no next one, it has to follow the entry before, under that
entry's key. Nothing is deleted: the damaged file is set aside.
"""

import hashlib
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from archiver.errors import DamagedFileError, UsageError
from archiver.repository.keys import KeyFiles
from archiver.repository.leftovers import set_aside
from archiver.repository.replication import layout
from archiver.repository.replication.storage import Storage
from archiver.repository.repository import Repository, locked
from archiver.repository.spares import fitting_entry, put_back, put_back_from_spares
from archiver.repository.staging import Staging
from archiver.store import files
from archiver.store.damage import find_damage
from archiver.store.entries import Entry, NewerFormatError, entry_path, written_for
from archiver.store.log import NoArchiveError, listing, read_document
from archiver.store.signers import Signer
from archiver.store.signing import is_endorsed, read_signed_entry, sound_entry
from archiver.tables import manifest as manifests
from archiver.verification.chain import check_chain


@dataclass
class Repaired:
    put_back: list[str] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)
    """Damaged files that nothing needs any more."""
    mended: list[str] = field(default_factory=list)
    """What was put right without the copy."""
    faults: list[str] = field(default_factory=list)
    """What is still wrong."""


def repair(root: Path, storage: Storage, keys: KeyFiles | None) -> Repaired:
    with locked(root) as staging:
        trusted = keys.trusted_signers() if keys else None
        # Our own spares first: a copy that has gone its own way could have another entry that fits.
        repaired = Repaired(mended=put_back_from_spares(staging))
        repaired.put_back += _EntryRepair(staging, storage, trusted or []).run()
        try:
            repository = Repository(staging, keys)
        except NoArchiveError:
            raise UsageError(
                f"{storage.url} is not known to be a copy of this archive, so nothing was changed."
            ) from None
        except DamagedFileError:  # Without these entries, it is not known which record files there should be.
            repaired.faults = check_chain(staging.root).verdict.faults
            return repaired
        with closing(repository):
            repaired.mended += repository.mended
            _repair_record_files(staging, storage, repository, repaired)
            repaired.faults = check_chain(staging.root).verdict.faults
            if (lost := manifests.lost_entry(repository.log)) is not None:
                repaired.faults.append(f"The archive had reached {entry_path(lost)}, which is missing or different.")
            else:
                repository.finish_erasure()
                repository.damage.look_again()
                if any(path.startswith(layout.LOG) for path in repaired.put_back):
                    repository.followers.forget_snapshots()
                repository.update_followers()
    return repaired


def _repair_record_files(staging: Staging, storage: Storage, repository: Repository, repaired: Repaired) -> None:
    """Only live files are fetched, so an older copy cannot bring back what was erased."""
    log, live = repository.log, {file.path: file for file in repository.record_files}
    for error in find_damage(log.root, live.values()):
        staged = staging.new_path("copy")
        with suppress(FileNotFoundError):
            layout.download(storage, error.path, staged)
            if files.sha256(staged) == live[error.path].sha256:
                put_back(staging, error.path, staged, log.head.number)
                repaired.put_back.append(error.path)
        files.remove(staged)
    for name in files.names_in(log.root / "records"):
        path, number = f"records/{name}", written_for(f"records/{name}")
        if path not in live and number is not None and number <= log.head.number:
            with suppress(DamagedFileError):
                retired = [file for file in sound_entry(log.root, number).files if file.path == path]
                if find_damage(log.root, retired):
                    set_aside(staging, log.head.number, path)
                    repaired.set_aside.append(path)


class _EntryRepair:
    def __init__(self, staging: Staging, storage: Storage, trusted: list[Signer]) -> None:
        self._staging = staging
        self._root = staging.root
        self._storage = storage
        self._trusted_keys = {signer.key for signer in trusted}
        self._available = layout.entry_numbers(storage)
        if not self._available and not any(storage.names(layout.RECORDS)):
            raise UsageError(
                f"{storage.url} has no log/ or records/. Give a copy of the archive's folder, or a mirror."
            )
        self._newest = max(listing(self._root)[0], default=-1)

    def run(self) -> list[str]:
        """Returns the paths that were put back."""
        unsound = self._find_unsound()
        self._refuse_another_archive(unsound)
        # Backwards first, since the next entry's word is the better proof.
        mended = {number for number in sorted(unsound, reverse=True) if self._fetch(number)}
        mended |= {number for number in sorted(unsound - mended) if self._fetch(number)}
        while self._fetch(self._newest + 1):  # The log may have lost its newest entries.
            self._newest += 1
            mended.add(self._newest)
        return [entry_path(number) for number in sorted(mended)]

    def _find_unsound(self) -> set[int]:
        """The entries that are missing, that are not signed, or that are not the ones that the next entry names."""
        unsound: set[int] = set()
        following: Entry | None = None
        for number in range(self._newest, -1, -1):
            try:
                entry = sound_entry(self._root, number)
                entry_hash = hashlib.sha256(read_document(self._root, number)).hexdigest()
            except DamagedFileError, NewerFormatError:
                unsound.add(number)
                following = None
                continue
            if following and following.previous != entry_hash:
                unsound |= {number, number + 1}  # Either could be the stranger.
            following = entry
        return unsound

    def _refuse_another_archive(self, unsound: set[int]) -> None:
        sound = next((number for number in range(self._newest + 1) if number not in unsound), None)
        if sound is not None and self._available:
            with suppress(DamagedFileError, NewerFormatError):
                theirs = read_signed_entry(layout.read_entry(self._storage, min(self._available)), "")
                if theirs.archive != sound_entry(self._root, sound).archive:
                    raise UsageError(
                        f"{self._storage.url} holds a different archive ({theirs.archive}), so nothing was changed."
                    )

    def _fetch(self, number: int) -> bool:
        """True if the copy's entry differs from ours, fits, and was put in its place."""
        if number not in self._available:
            return False
        document = layout.read_entry(self._storage, number)
        with suppress(DamagedFileError):
            if document == read_document(self._root, number):
                return False
        entry = fitting_entry(self._root, number, document) if self._newest >= 0 else self._our_first_entry(document)
        if not entry or not self._is_vouched_for(entry):
            return False
        put_back(self._staging, entry_path(number), self._staging.write(document), max(0, self._newest))
        return True

    def _our_first_entry(self, document: bytes) -> Entry | None:
        """With the whole log gone, only the trusted keys or the tables can say whether a copy is of this archive."""
        with suppress(DamagedFileError):
            entry = read_signed_entry(document, entry_path(0))
            if tables := manifests.read_document(self._root):
                return entry if manifests.parse(tables).archive == entry.archive else None
            return entry if entry.key in self._trusted_keys else None
        return None

    def _is_vouched_for(self, entry: Entry) -> bool:
        """Anyone can write an entry that calls the key lost, and sign it with their own."""
        if not entry.rotation or is_endorsed(entry) or entry.key in self._trusted_keys:
            return True
        with suppress(DamagedFileError):
            return sound_entry(self._root, entry.number + 1).key == entry.key
        return False
