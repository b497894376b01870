"""Making a working archive from a mirror. Nothing in the mirror is trusted until it has been verified."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path

from archiver.errors import ArchiverError, CheckFailedError, UsageError
from archiver.repository.keys import KeyFiles
from archiver.repository.replication import layout, workspace
from archiver.repository.replication.storage import Storage
from archiver.repository.replication.transfer import progress
from archiver.repository.replication.unpacking import LaterFiles
from archiver.repository.repository import Repository
from archiver.store.entries import entry_path, written_for
from archiver.store.files import Owner
from archiver.store.log import Log
from archiver.store.signers import Signer
from archiver.store.signing import sound_entry
from archiver.verification.report import Report
from archiver.verification.verify import verify_archive

_MOST_FAULTS_SHOWN = 3


@dataclass(frozen=True)
class Restored:
    log: Log
    report: Report
    has_key: bool
    is_behind_the_mirror: bool
    """Whether the mirror has later files, with which this archive's next ones would clash."""
    shortfall: str | None
    """Why the archive stops short of the entry that was wanted."""


def restore(
    storage: Storage,
    directory: Path,
    keys: KeyFiles | None,
    signers: list[Signer] | None,
    against: str | None,
    up_to: int | None,
) -> Restored:
    workspace.refuse_unless_free(directory)
    download = _Download(storage, directory / workspace.FOLDER, up_to)
    with workspace.opened(directory, Owner.of(keys.path) if keys and keys.path.exists() else None) as root:
        try:
            entry = download.fetch(keys)
            progress.info("Verifying")
            report = verify_archive(root, signers, against)
        except CheckFailedError as error:
            raise _refusal(storage, [str(error)]) from None
        if failed := {name: verdict.faults for name, verdict in report.verdicts.items() if verdict.faults}:
            raise _refusal(storage, [fault for faults in failed.values() for fault in faults], [*failed] == ["signer"])
        if report.verdicts["chain"].result != "passed":
            raise ArchiverError(f"What was fetched could not be verified. {report.verdicts['chain'].summary}")
    progress.info("Building the tables")
    with Repository.open(directory, keys) as repository:
        repository.rebuild_followers()
        return Restored(repository.log, report, repository.has_key, download.newest > entry, download.shortfall(entry))


class _Download:
    def __init__(self, storage: Storage, root: Path, up_to: int | None) -> None:
        self._storage = storage
        self._root = root
        self._up_to = up_to
        # The reverse of the order of writing, so that a mirroring in progress does not look like damage.
        bookmark = layout.read_bookmark(storage)
        numbers = layout.entry_numbers(storage)
        self._record_files = {name: entry for name in storage.names(layout.RECORDS) if (entry := written_for(name))}
        if not numbers:
            raise UsageError(f"{storage.url} holds no mirror. Give the address or folder that one was written to.")
        self._finished = bookmark.entry if bookmark else 0
        self.newest = max(*numbers, 0, *self._record_files.values())
        self._wanted = sorted(number for number in numbers if up_to is None or number <= up_to)
        self._last_erasure = 0

    def fetch(self, keys: KeyFiles | None) -> int:
        """Download up to the newest wanted entry that can be restored, and return its number."""
        root, present = self._root, set(self._wanted)
        first_absent = next(number for number in count() if number not in present)
        if first_absent == 0:
            raise CheckFailedError(f"{entry_path(0)} is missing.")
        workspace.fetch_entries(self._storage, root, self._wanted)
        whole = Log(root)
        self._last_erasure = whole.head.last_erasure
        unbroken = whole.up_to(first_absent - 1)

        later_names = [name for name, entry in self._record_files.items() if entry > unbroken.head.number]
        later_files = LaterFiles(self._storage, later_names, root / "later")
        lacking = [file for file in unbroken.record_files() if file.path not in self._record_files]
        if self._up_to is not None and all(map(later_files.source_of, lacking)):
            entry = unbroken.head.number
        else:
            entry = _newest_with_its_files(unbroken, set(self._record_files))
            self._refuse_a_loss(whole, unbroken, entry, lacking[0].path if lacking else entry_path(first_absent))
            lacking = []
        for number in self._wanted:
            if number > entry:
                sound_entry(root, number)
                (root / entry_path(number)).unlink()
        log = Log(root)
        workspace.fetch_record_files(self._storage, root, [file for file in log.record_files() if file not in lacking])
        later_files.put_back(log, lacking, keys)
        return entry

    def _refuse_a_loss(self, whole: Log, unbroken: Log, entry: int, first_lacking: str) -> None:
        """A mirroring that was cut short leaves newer entries without their files. Anything else is damage."""
        if self._up_to is not None:
            if unbroken.head.snapshot and not unbroken.entry(entry).snapshot:
                raise CheckFailedError(f"{first_lacking} is missing, and no snapshot can be restored without it.")
        elif entry < self._finished:
            # A file that a later entry retired is meant to be gone, and can be cut out of its replacement.
            retired = {path for number in self._wanted if (r := whole.entry(number).rewrite) for path in r.retired}
            best = unbroken.head.number
            if best < self._finished:
                first_lacking = entry_path(best + 1)
            else:
                best = _newest_with_its_files(unbroken, self._record_files.keys() | retired)
            snapshot = whole.entry(best).snapshot
            way_out = f" `--up-to {best}` would restore snapshot {snapshot}." if snapshot else ""
            raise CheckFailedError(
                f"{first_lacking} is missing, though a run finished with entry {self._finished}.{way_out}"
            )

    def shortfall(self, entry: int) -> str | None:
        if entry == self._wanted[-1]:
            return None
        said = (
            f"The mirror goes on to entry {self._wanted[-1]}, but lacks files that the entries after {entry} need, as "
            "it does when a run is cut short. If the original archive survives, mirror it again and restore anew."
        )
        if self._last_erasure > entry:
            said += " Those entries include an erasure, which this archive may lack: run `archiver erase` again."
        return said


def _newest_with_its_files(log: Log, available: set[str]) -> int:
    newest = 0
    lacking: set[str] = set()
    for entry in log.entries():
        if entry.rewrite:
            lacking = {file.path for file in entry.rewrite.kept} - available
        lacking |= {file.path for file in entry.files} - available
        if not lacking:
            newest = entry.number
    return newest


def _refusal(storage: Storage, faults: list[str], only_the_signer: bool = False) -> CheckFailedError:
    step = "Recover the objects' earlier versions if the store keeps them, and run `archiver restore` again."
    if only_the_signer:
        step = "If this archive has other keys than you expected, run `archiver restore` with its --signers file."
    shown = " ".join(faults[:_MOST_FAULTS_SHOWN])
    return CheckFailedError(f"{storage.url} failed verification, and nothing was restored. {shown} {step}")
