"""Verifying a bundle, given only the bundle and what the auditor holds."""

import csv
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from gzip import BadGzipFile
from pathlib import Path

import duckdb

from archiver.errors import ArchiverError, CheckFailedError
from archiver.store.entries import NAMESPACE
from archiver.store.files import sha256
from archiver.store.scratch import Scratch
from archiver.store.signers import Signer
from archiver.store.signing import EXPORT_NAMESPACE, is_signed
from archiver.tables import engine
from archiver.text import plural
from archiver.verification.bundle import layout, proven
from archiver.verification.bundle.csv_copy import check_csv
from archiver.verification.bundle.history import History, check_checkpoints, linked_entries, read_history
from archiver.verification.bundle.rows import Tally, check_rows
from archiver.verification.bundle.sample import check_sample
from archiver.verification.checkpoint import read_checkpoints
from archiver.verification.obstacles import checking, is_litter
from archiver.verification.report import Report, Verdict
from archiver.verification.timestamps import check_timestamps
from archiver.verification.trust import Signed, check_signers

_MALFORMED = (
    *(ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError, FileNotFoundError),
    *(csv.Error, BadGzipFile, zlib.error, EOFError, duckdb.ConversionException),
)


def verify_bundle(
    bag: Path, signers: list[Signer] | None, against: str | None = None, certificates: Path | None = None
) -> Report | None:
    """None if the folder is not a bundle. `against` holds checkpoints, and `certificates` are for timestamps."""
    if not any((bag / name).exists() for name in (layout.DECLARATION, layout.MANIFEST)):
        return None
    held = None if against is None else read_checkpoints(against)
    files = Verdict()
    with _checking(files):
        info = _check_files(bag, files)
        if not files.faults:
            history = read_history(bag, info)
    files.conclude("Every file matches the signed manifests.")
    if files.result != "passed":
        why = "The bundle is damaged." if files.faults else files.summary
        unreached = ["signer", "proofs", *(["checkpoint"] if held else [])]
        return Report({"files": files} | {name: Verdict().could_not_check(why) for name in unreached})

    verdicts = {"files": files, "signer": _check_signers(info, history, signers)}
    verdicts["proofs"] = _check_proofs(bag, info, history)
    if info.sample:
        verdicts["sample"] = Verdict()
        with _checking(verdicts["sample"]):
            check_sample(bag, info, verdicts["sample"])
    verdicts["checkpoint"] = check_checkpoints(held, history, info, signers)
    verdicts["timestamps"] = Verdict()
    with _checking(verdicts["timestamps"]):
        verdicts["timestamps"] = check_timestamps(linked_entries(bag, info), certificates)
    summary = f"A bundle cannot show what it leaves out. {layout.COVER} rests on the signature alone."
    return Report(verdicts | {"selection": Verdict(summary, "not checked")})


@contextmanager
def _checking(verdict: Verdict) -> Iterator[None]:
    with checking(verdict):
        try:
            yield
        except _MALFORMED as error:
            verdict.fail(f"The bundle is not laid out as archiver writes one ({type(error).__name__}: {error}).")
    verdict.conclude(verdict.summary)


def _check_files(bag: Path, verdict: Verdict) -> layout.Info:
    present = set(layout.files_under(bag))
    for name in (layout.INFO, layout.MANIFEST, layout.TAG_MANIFEST, layout.SIGNATURE):
        if name not in present:
            raise CheckFailedError(f"{name} is missing.")
    listed = {layout.TAG_MANIFEST, layout.SIGNATURE}
    for manifest in (layout.TAG_MANIFEST, layout.MANIFEST):
        for line in (bag / manifest).read_text("utf-8", "replace").splitlines():
            digest, _, name = line.partition("  ")
            listed.add(name)
            # Only files found inside the bundle are opened, whatever a manifest names.
            if name not in present or not (bag / name).is_file():
                verdict.fail(f"{name} is missing.")
            elif sha256(bag / name) != digest:
                verdict.fail(f"{name} was changed: it does not match {manifest}.")
    for name in sorted(present - listed):
        if not is_litter(name):
            verdict.fail(f"{name} is not listed in the manifest.")
    info = layout.read_info(bag)
    tags, signature = ((bag / name).read_bytes() for name in (layout.TAG_MANIFEST, layout.SIGNATURE))
    if not is_signed(tags, signature, info.key, EXPORT_NAMESPACE):
        verdict.fail(f"{layout.SIGNATURE} is not a signature of {layout.TAG_MANIFEST} by the bundle's key.")
    if info.layout > layout.LAYOUT:
        raise ArchiverError("A newer release made this bundle. Upgrade archiver.")
    # Rows that nothing checks would pass for rows that were checked.
    for name in sorted(listed):
        if name.startswith("data/") and not name.startswith(f"{layout.ENTRIES}/") and name not in info.payload():
            verdict.fail(f"{name} does not belong in this bundle.")
    return info


def _check_signers(info: layout.Info, history: History, signers: list[Signer] | None) -> Verdict:
    entries = history.entries.values()
    signed = [Signed(layout.entry_file(entry.number), entry.key, NAMESPACE, entry.time) for entry in entries]
    # The bundle is made after its newest entry, which is the only signed time that it has.
    made_after = history.entries[max(history.entries)].time
    return check_signers([Signed(layout.SIGNATURE, info.key, EXPORT_NAMESPACE, made_after), *signed], signers)


def _check_proofs(bag: Path, info: layout.Info, history: History) -> Verdict:
    verdict = Verdict()
    with _checking(verdict), closing(Scratch(bag)) as scratch, engine.connect(scratch.path / "spill") as connection:
        proven.create_views(connection, bag, info, history.entries, scratch.path, verdict)
        proven.create_withheld(connection, bag, info, history.entries, verdict)
        tally = check_rows(connection, bag, info, verdict)
        check_csv(bag, info, verdict)
        _tell(tally, info, verdict)
    return verdict


def _tell(tally: Tally, info: layout.Info, verdict: Verdict) -> None:
    noun = "revision" if info.table == "audit_trail" else "result"
    verdict.facts = {"matched": tally.matched, "withheld": tally.withheld, "without_record": tally.without_record}
    verdict.facts["unproven_columns"] = +tally.unproven
    verdict.summary = f"Matched {plural(tally.matched, noun)}, in both files, to records in signed log entries."
    if "text" in info.redacted:
        verdict.summary = (
            f"The records of {plural(tally.withheld, noun)} are in signed log entries, but are withheld. "
            "That the rows say what those records say is not proven."
        )
    if "reviewers" in info.redacted:
        verdict.notes.append("Reviewers' records are withheld, so who is behind a pseudonym is not proven.")
    if tally.without_record:
        rows = plural(tally.without_record, "row")
        verdict.notes.append(f"On the bundle's signature alone: {rows} for uncaptured or erased revisions.")
    if unproven := ", ".join(f"{name} in {plural(n, 'row')}" for name, n in sorted((+tally.unproven).items())):
        verdict.notes.append(f"On the bundle's signature alone: {unproven}.")
