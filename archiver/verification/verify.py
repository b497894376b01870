"""Verifying a whole archive, with a separate verdict on each thing that can be known."""

import tempfile
from contextlib import closing
from pathlib import Path

import msgspec

from archiver.background import Background
from archiver.errors import CheckFailedError
from archiver.queries.archive import open_archive
from archiver.store.log import Log, newest_number
from archiver.store.signers import Signer
from archiver.times import utc_now
from archiver.verification import checkpoint
from archiver.verification.chain import check_chain
from archiver.verification.contents import check_records
from archiver.verification.coverage import read_coverage
from archiver.verification.report import Report, Verdict
from archiver.verification.tables import TablesCheck
from archiver.verification.trust import check_signers

_MOST_SHORTFALLS_NOTED = 10


def verify_archive(root: Path, signers: list[Signer] | None, against: str | None = None) -> Report:
    """`against` is the text of a checkpoint. With no `signers`, who signed is not checked."""
    root = root.resolve()
    if newest_number(root) is None:
        nothing = Verdict()
        nothing.fail(f"There is no archive at {root}: log/ holds no entry.")
        return Report({"chain": nothing.conclude("")})
    unreached = Verdict("The log or the records are damaged.", "could not check")
    tables, coverage, anchor = unreached, unreached, unreached if against else checkpoint.unchecked()
    with tempfile.TemporaryDirectory(prefix="archiver-") as scratch, closing(Background()) as background:
        derived = TablesCheck(root, Path(scratch))
        chain = check_chain(root)
        try:
            if chain.head:
                log = Log(root).up_to(chain.head.number)
                if against is not None:
                    anchor = checkpoint.check_checkpoints(checkpoint.read_checkpoints(against), log, signers)
                if not chain.verdict.faults:
                    derived.begin(log, chain.verdict)
                    check_records(root, chain, Path(scratch), lambda batch: background.run(derived.take_in, batch))
                if not chain.verdict.faults:
                    background.wait()
                    tables = derived.finish(log)
                    coverage = _coverage(root, log, tables_are_sound=not tables.faults)
        except CheckFailedError as error:
            if not chain.verdict.faults:
                chain.verdict.fail(error)
    if head := chain.head:
        erased = sum(commit.erasure.stub_count for commit in chain.commits if commit.erasure)
        chain.verdict.facts = {"archive": head.archive, "snapshot": head.snapshot, "entries": head.number + 1}
        chain.verdict.facts |= {"records": head.records.end - 1, "erased_records": erased}
    summary = "{entries:,} log entries and {records:,} records are intact, up to snapshot {snapshot}."
    chain.verdict.conclude(summary.format_map(chain.verdict.facts) if head else "")
    if head and erased:
        chain.verdict.notes.append(f"{erased:,} of the records were erased, on the record: see the erasures table.")
    signer = check_signers(chain.signed, signers) if head else unreached
    return Report(
        {"chain": chain.verdict, "tables": tables, "signer": signer, "checkpoint": anchor, "coverage": coverage}
    )


def _coverage(root: Path, log: Log, tables_are_sound: bool) -> Verdict:
    with open_archive(root, log.head.snapshot or None, trust="tables" if tables_are_sound else "records") as archive:
        coverage = read_coverage(archive, now=utc_now())
    verdict = Verdict(coverage.headline, "reported", facts=msgspec.to_builtins(coverage))
    found = [shortfall.text for shortfall in coverage.shortfalls if shortfall.text not in coverage.headline]
    verdict.notes = found[:_MOST_SHORTFALLS_NOTED]
    if rest := found[_MOST_SHORTFALLS_NOTED:]:
        verdict.notes.append(f'And {len(rest):,} more: archiver sql "FROM coverage" lists them all.')
    return verdict
