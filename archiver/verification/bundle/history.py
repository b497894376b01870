"""The part of the log that a bundle carries, and what it shows against a checkpoint.

A signature alone does not bind the key's holder, who can sign a made-up entry. A checkpoint does, for the entries
that lead to it by their hashes. So log.gz has every entry from the oldest that is cited to the newest that is needed.
"""

import gzip
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from archiver.errors import CheckFailedError
from archiver.store.entries import Entry, parse_entry
from archiver.store.log import Log
from archiver.store.signers import Signer
from archiver.store.signing import read_signed_entry
from archiver.text import plural
from archiver.times import format_time
from archiver.verification.bundle import layout
from archiver.verification.checkpoint import Held, check_entry_hash, check_origin
from archiver.verification.obstacles import is_litter
from archiver.verification.report import Verdict

_LINES_IN_AN_ENTRY = 7
_LONGEST_LINE = 64 << 20


@dataclass
class History:
    entries: dict[int, Entry]
    """Those in data/log/, whose signatures hold."""
    hashes: dict[int, str]
    """Of every entry that the bundle carries."""
    is_linked: bool
    """Whether each leads to the next."""


def write_links(bag: Path, log: Log, first: int, last: int) -> None:
    with (bag / layout.LINKS).open("wb") as file, gzip.GzipFile("", "wb", 6, file, mtime=0) as stream:
        for number in range(first, last + 1):
            stream.write(log.document(number))


def read_history(bag: Path, info: layout.Info) -> History:
    entries, hashes = {}, {}
    for name in layout.files_under(bag, layout.ENTRIES):
        if not is_litter(name):
            document = (bag / name).read_bytes()
            entry = read_signed_entry(document, name)
            if (name, entry.archive) != (layout.entry_file(entry.number), info.archive):
                raise CheckFailedError(f"{name} is another entry, or of another archive.")
            entries[entry.number], hashes[entry.number] = entry, hashlib.sha256(document).hexdigest()
    if entries[info.entry].snapshot != info.snapshot:
        raise CheckFailedError(f"{layout.INFO} names another snapshot than its log entry does.")
    if info.layout == 1:
        if any(entry.format > 1 for entry in entries.values()):
            raise CheckFailedError(f"{layout.INFO} claims an older layout than the bundle's log entries allow.")
        is_linked = all(entries[number].previous == hashes.get(number - 1) for number in sorted(entries)[1:])
        return History(entries, hashes, is_linked)
    linked = {entry.number: entry_hash for entry, entry_hash in _read_links(bag)}
    for number, entry_hash in hashes.items():
        if linked.get(number) != entry_hash:
            raise CheckFailedError(f"{layout.entry_file(number)} is not the entry that {layout.LINKS} has.")
    tokens = [entry.timestamp.token for entry in entries.values() if entry.timestamp and entry.number > info.entry]
    if (token := bag / layout.TIMESTAMP).exists() and token.read_bytes() not in tokens:
        raise CheckFailedError(f"{layout.TIMESTAMP} is not the token of a log entry that follows the snapshot.")
    return History(entries, linked, is_linked=True)


def linked_entries(bag: Path, info: layout.Info) -> Iterator[Entry]:
    return (entry for entry, _ in _read_links(bag)) if info.layout > 1 else iter(())


def _read_links(bag: Path) -> Iterator[tuple[Entry, str]]:
    """Each entry with its hash."""
    before = None
    with gzip.open(bag / layout.LINKS) as stream:
        while document := b"".join(stream.readline(_LONGEST_LINE) for _ in range(_LINES_IN_AN_ENTRY)):
            entry, entry_hash = parse_entry(document, layout.LINKS), hashlib.sha256(document).hexdigest()
            if before and (entry.number - 1, entry.previous) != before:
                raise CheckFailedError(f"{layout.LINKS}: entry {entry.number} does not follow the one before it.")
            before = entry.number, entry_hash
            yield entry, entry_hash


def check_checkpoints(held: Held | None, history: History, info: layout.Info, signers: list[Signer] | None) -> Verdict:
    if held is None:
        summary = "Without one, a history that the key's holder wrote afresh would not show. Give one to --against."
        return Verdict(summary, "not checked")
    verdict = Verdict(facts={"checkpoints": len(held)})
    for checkpoint, document in held:
        try:
            check_origin(checkpoint, document, info.archive, signers)
            if checkpoint.entry in history.hashes:
                check_entry_hash(checkpoint, history.hashes[checkpoint.entry])
        except CheckFailedError as error:
            verdict.fail(error)
        if checkpoint.entry not in history.hashes or not history.is_linked:
            verdict.could_not_check(
                f"The bundle lacks the entries that link it to the checkpoint of snapshot {checkpoint.snapshot}. "
                "Ask for one that was made with --checkpoint and that file."
            )
    newest = max((checkpoint for checkpoint, _ in held), key=lambda checkpoint: checkpoint.entry)
    when = f"snapshot {newest.snapshot} as it was signed at {format_time(newest.time)}"
    found = f"The bundle's records lead to {when}."
    if newest.entry < info.entry:
        found = f"The bundle goes on from {when}. What was captured after that is not covered by it."
    return verdict.conclude(f"Checked {plural(len(held), 'checkpoint')}. {found}")
