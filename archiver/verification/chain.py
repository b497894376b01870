"""Checking the log: signatures, links, and the files that it lists. No trust in any key is involved."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from archiver import ranges
from archiver.errors import CheckFailedError
from archiver.store import files
from archiver.store.entries import (
    NAMESPACE,
    Added,
    Entry,
    RecordFile,
    Rewrite,
    entry_path,
    written_for,
)
from archiver.store.log import Log, listing, read_document
from archiver.store.merkle import MerkleRoot
from archiver.store.signing import fingerprint, is_endorsed, sound_entry
from archiver.verification.extent import WHOLE, Extent
from archiver.verification.obstacles import is_litter
from archiver.verification.report import Verdict
from archiver.verification.trust import Signed


class Commit(NamedTuple):
    number: int
    snapshot: int
    records: Added
    erasure: Rewrite | None


@dataclass
class Chain:
    verdict: Verdict = field(default_factory=Verdict)
    head: Entry | None = None
    signed: list[Signed] = field(default_factory=list)
    commits: list[Commit] = field(default_factory=list)
    """The entries that add or erase records."""
    live: dict[str, RecordFile] = field(default_factory=dict)
    is_read_through: bool = False


def check_chain(root: Path, chain: Chain | None = None, extent: Extent = WHOLE) -> Chain:
    """Give a `chain` to fill in, and the faults found so far are kept if an error ends the check."""
    chain = chain or Chain()
    # Files first: a writer publishes them before their entry, so none can be from further ahead than one.
    on_disk = {f"records/{name}" for name in files.names_in(root / "records")}
    numbers, strays = listing(root)
    retired: dict[RecordFile, int] = {}
    retired_keys: set[str] = set()
    fail = chain.verdict.fail
    for path in sorted({*strays, *on_disk}):
        if is_litter(path):
            chain.verdict.notes.append(f"{path} is no part of the archive. Nothing reads it.")
            on_disk.discard(path)
        elif path not in on_disk:
            fail(f"{path} does not belong in the log.")
    if start := extent.first_entry:
        numbers = [number for number in numbers if number >= start]
        chain.live = {file.path: file for file in Log(root).up_to(start - 1).record_files()}
    before: tuple[Entry, str] | None = None
    for expected, number in zip([start, *(n + 1 for n in numbers)], numbers, strict=False):
        name = entry_path(number)
        if number != expected:
            fail(
                f"{entry_path(expected)} is missing"
                + (f", as are {n} after it." if (n := number - expected - 1) else ".")
            )
            before = None
        try:
            entry, document = sound_entry(root, number), read_document(root, number)
        except CheckFailedError as error:
            fail(error)
            before = None
            continue
        if fault := _breaks_rule(entry, before, retired_keys, chain.live if not chain.verdict.faults else None):
            fail(f"{name} {fault}")
        if entry.rotation:
            retired_keys.add(entry.rotation.retired_key)
            if entry.rotation.endorsement is None:
                chain.verdict.notes.append(
                    f"Entry {number} replaced {fingerprint(entry.rotation.retired_key)} as lost."
                )
        if entry.rewrite:
            retired |= {
                chain.live[path]: number for path in entry.rewrite.retired if path in on_disk and path in chain.live
            }
            chain.live = {file.path: file for file in entry.rewrite.kept}
        chain.live |= {file.path: file for file in entry.files}
        erasure = entry.rewrite if entry.rewrite and entry.rewrite.stub_count else None
        if entry.records.count or erasure:
            chain.commits.append(Commit(number, entry.snapshot, entry.records, erasure))
        chain.signed.append(Signed(name, entry.key, NAMESPACE, entry.time))
        chain.head, before = entry, (entry, hashlib.sha256(document).hexdigest())
    chain.is_read_through = True
    _check_files(root, chain, on_disk, retired, extent)
    return chain


def _breaks_rule(
    entry: Entry, before: tuple[Entry, str] | None, retired_keys: set[str], live: dict[str, RecordFile] | None
) -> str | None:
    if not entry.fits_its_type:
        return f"does not hold what a {entry.type} entry holds."
    if (entry.type == "init") != (entry.number == 0):
        return "is out of place: the log starts with its one init entry."
    if not entry.records.count and entry.records.root != MerkleRoot().hexdigest():
        return "has a Merkle root but no records."
    if before is None:
        start = (
            entry.previous,
            entry.snapshot,
            entry.records.end,
            entry.files,
            entry.previous_files,
            entry.last_erasure,
        )
        return "is not a valid first entry." if entry.number == 0 and start != (None, 0, 1, [], 0, 0) else None
    last, last_hash = before
    if entry.previous != last_hash or entry.archive != last.archive:
        return f"does not follow {entry_path(last.number)}: one of them was replaced."
    erasure = entry.number if entry.rewrite and entry.rewrite.stub_count else last.last_erasure
    expected = (last.snapshot + bool(entry.capture), last.records.end, last.last_files, erasure)
    if (entry.snapshot, entry.records.first, entry.previous_files, entry.last_erasure) != expected:
        return "does not go on from the numbers in the entry before it."
    if entry.last_timestamp != (entry.number if entry.timestamp else last.last_timestamp):
        return "does not name the newest timestamp."
    forgets_unread = any(ranges.left_out(entry.unread, *unread) for unread in last.unread)
    if entry.format < last.format or forgets_unread or not set(last.features) <= set(entry.features):
        return "takes back what the entry before it declared."
    if entry.rotation:
        if entry.rotation.retired_key != last.key or entry.key in {last.key, *retired_keys}:
            return "does not replace the current key with a new one."
        if entry.rotation.endorsement is not None and not is_endorsed(entry):
            return "is not endorsed by the key that it retires."
    elif entry.key != last.key:
        return f"is signed by {fingerprint(entry.key)}, which is not the archive's key at that point."
    if any(written_for(file.path) != entry.number for file in entry.files):
        return "lists a file that is named for another entry."
    if entry.rewrite and live is not None:
        kept = [file for file in live.values() if file.path not in entry.rewrite.retired]
        if set(kept) != set(entry.rewrite.kept) or not live.keys() >= set(entry.rewrite.retired):
            return "does not account for the record files that were in use."
    return None


def _check_files(root: Path, chain: Chain, on_disk: set[str], retired: dict[RecordFile, int], extent: Extent) -> None:
    """`retired` has each retired file that is still on disk, with the entry that retired it."""
    verdict, log_is_sound = chain.verdict, not chain.verdict.faults
    for file in [*chain.live.values(), *retired]:
        try:
            if extent.has_every_record or extent.has_any(file.first, file.end):
                files.check_sha256(root, file.path, file.sha256)
        except CheckFailedError as error:
            if file not in retired or (root / file.path).exists():  # A writer may delete a retired file at any time.
                verdict.fail(error)
    if not chain.head or not log_is_sound:
        return
    staged = {name for folder in files.names_in(root / "tmp") for name in files.names_in(root / "tmp" / folder)}
    for path in sorted(on_disk - chain.live.keys() - {file.path for file in retired}):
        if written_for(path) == chain.head.number + 1 or Path(path).name in staged:
            verdict.notes.append(f"{path} is from a run that has not committed. Nothing reads it.")
        elif 0 < (written_for(path) or 0) < extent.first_entry:
            continue  # An entry that was not read may have retired it.
        elif (root / path).exists():
            verdict.fail(f"{path} is not listed in the log.")
    if any(number <= chain.head.last_erasure for number in retired.values()):
        verdict.notes.append("An erasure was cut short, and its content is still on disk. Run `archiver rebuild`.")
