"""Making a working archive from a mirror. Nothing in the mirror is trusted until it has been verified."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import archiver
from archiver_s3 import layout
from archiver_s3.bucket import Bucket, concurrently

_WORKSPACE = ".restoring"
_MOST_FAULTS_SHOWN = 3


@dataclass(frozen=True)
class Restored:
    findings: list[str]
    shortfall: str | None
    """Why the archive stops short of the mirror's newest entry, if that was not asked for."""


def restore(
    bucket: Bucket, directory: Path, signers: list[archiver.Signer] | None, against: str | None, up_to: int | None
) -> Restored:
    with _workspace(directory) as root:
        # The reverse of the order of writing, so that a mirror run in progress does not look like damage.
        bookmark, _ = layout.read_bookmark(bucket)
        numbers = layout.entry_numbers(bucket)
        stored = set(bucket.names(layout.RECORDS))
        if not numbers:
            raise archiver.UsageError(
                f"{bucket.url} holds no mirror. Give the address that `archiver export s3 --mirror` wrote to."
            )
        finished = bookmark.entry if bookmark and up_to is None else 0
        wanted = sorted(number for number in numbers if up_to is None or number <= up_to)
        try:
            log, last_erasure = _fetch(bucket, root, wanted, stored, finished)
            report = archiver.verify_archive(root, signers, against)
        except archiver.CheckFailedError as error:
            raise _refusal(bucket, [str(error)]) from None
        if failed := {name: verdict.faults for name, verdict in report.verdicts.items() if verdict.faults}:
            raise _refusal(bucket, [fault for faults in failed.values() for fault in faults], [*failed] == ["signer"])

    head = log.head
    findings = [f"Restored snapshot {head.snapshot} (log entry {head.number}) to {directory}."]
    findings += [report.verdicts[name].summary for name in ("chain", "signer", *(["checkpoint"] if against else []))]
    if max(*numbers, 0, *map(layout.written_by, stored)) > head.number:
        findings.append("The mirror holds files from after that entry, so mirror this archive to a new prefix.")
    shortfall = None
    if head.number < wanted[-1]:
        shortfall = (
            f"The mirror goes on to entry {wanted[-1]}, but lacks files that the entries after {head.number} need, as "
            "it does when a run is cut short. If the original archive survives, mirror it again and restore anew."
        )
        if last_erasure > head.number:
            shortfall += " Those entries include an erasure, which this archive lacks: run `archiver erase` again."
    return Restored(findings, shortfall)


def make_usable(directory: Path, config: archiver.Config | None) -> str:
    """Build the tables, signed if the archive's key is at hand, and say how snapshots go on."""
    log, key = archiver.Log(directory), None
    if config:
        with suppress(archiver.UsageError, PermissionError):
            key = archiver.load_current_key(config, log)
    archiver.rebuild(directory, key)
    steps = []
    if not config:
        steps.append(f"Write an archive.toml whose `archive` is {directory}.")
    elif config.archive.resolve() != directory:
        steps.append(f"Set `archive` in {config.path} to {directory}.")
    if not key:
        steps.append(
            f"Point `signing_key` at the key {archiver.fingerprint(log.head.key)}, which no mirror holds. "
            "If it is lost, run `archiver rotate-key --lost`."
        )
    return "\n  - ".join(["To go on taking snapshots:", *steps]) if steps else "`archiver snapshot` goes on from here."


def _fetch(bucket: Bucket, root: Path, numbers: list[int], stored: set[str], finished: int) -> tuple[archiver.Log, int]:
    """Download up to the newest entry that can be restored. Also returns the last erasure in any entry."""
    present = set(numbers)
    hole = next(number for number in count() if number not in present)
    if not hole:
        raise archiver.CheckFailedError(f"{archiver.entry_path(0)} is missing.")
    names = [archiver.entry_path(number) for number in numbers]
    for shard in {(root / name).parent for name in names}:
        shard.mkdir(mode=0o700)
    concurrently(lambda name: _download(bucket, name, root), names)

    whole = archiver.Log(root)
    head, lacking = _newest_restorable(whole.up_to(hole - 1), stored)
    if head < finished:
        missing = min(lacking, default=archiver.entry_path(hole))
        raise archiver.CheckFailedError(
            f"{missing} is missing, though a run finished with entry {finished}. "
            f"`--up-to {head}` would restore snapshot {whole.entry(head).snapshot}."
        )
    for name in (archiver.entry_path(number) for number in numbers if number > head):
        archiver.read_signed_entry((root / name).read_bytes(), name)
        (root / name).unlink()
    log = archiver.Log(root)
    # An entry is read only if its paths are plain names in records/, so none leads outside.
    concurrently(lambda file: _download(bucket, file.path, root), log.record_files())
    return log, whole.head.last_erasure


def _newest_restorable(log: archiver.Log, stored: set[str]) -> tuple[int, set[str]]:
    """The newest entry whose record files are all stored, and the files that the log's head lacks."""
    newest = 0
    lacking: set[str] = set()
    for entry in log.entries():
        if entry.rewrite:
            lacking = {file.path for file in entry.rewrite.kept} - stored
        lacking |= {file.path for file in entry.files} - stored
        if not lacking:
            newest = entry.number
    return newest, lacking


def _download(bucket: Bucket, name: str, root: Path) -> None:
    with bucket.open(name) as source, open(root / name, "wb", opener=_private) as target:
        shutil.copyfileobj(source, target, 1 << 20)
        target.flush()
        os.fsync(target.fileno())


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _refusal(bucket: Bucket, faults: list[str], only_the_signer: bool = False) -> archiver.CheckFailedError:
    step = "Recover the objects' earlier versions if the bucket keeps them, and run `archiver restore` again."
    if only_the_signer:
        step = "If this archive has other keys than you expected, run `archiver restore` with its --signers file."
    shown = " ".join(faults[:_MOST_FAULTS_SHOWN])
    return archiver.CheckFailedError(f"{bucket.url} failed verification, and nothing was restored. {shown} {step}")


@contextmanager
def _workspace(directory: Path) -> Iterator[Path]:
    """A folder inside `directory`, which may be a mount point. The log moves out last, and makes it an archive."""
    root, is_new = directory / _WORKSPACE, not directory.exists()
    held = set() if is_new else {path.name for path in directory.iterdir()} - {"lost+found"}
    # A restore that was killed leaves the workspace, and perhaps the records that it had moved out.
    if held not in (set(), {_WORKSPACE}, {_WORKSPACE, "records"}):
        raise archiver.UsageError(f"{directory} is not empty. Restore to a new folder, or move this one away.")
    for name in sorted(held, reverse=True):
        shutil.rmtree(directory / name)
    directory.mkdir(parents=True, exist_ok=True)
    directory.chmod(0o700)
    try:
        for folder in (root, root / "log", root / "records"):
            folder.mkdir(mode=0o700)
        yield root
        for name in ("records", "log"):
            (root / name).rename(directory / name)
    finally:
        shutil.rmtree(root, ignore_errors=True)
        if is_new and not any(directory.iterdir()):
            directory.rmdir()
