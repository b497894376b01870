"""Verifying an archive, with a separate verdict on each thing that can be known."""

from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from archiver import ranges
from archiver.background import Background
from archiver.errors import ArchiverError, CheckFailedError
from archiver.queries.archive import Trust, open_archive
from archiver.store.log import Log, newest_number
from archiver.store.scratch import Scratch
from archiver.store.signers import Signer
from archiver.tables.engine import DEFAULT_MEMORY
from archiver.text import plural
from archiver.times import utc_now
from archiver.verification import checkpoint
from archiver.verification.chain import Chain, check_chain
from archiver.verification.contents import check_records
from archiver.verification.coverage import read_coverage
from archiver.verification.extent import CORRECTIONS, WHOLE, Extent, Slice, one_slice, since_entry
from archiver.verification.obstacles import checking
from archiver.verification.report import Report, Verdict
from archiver.verification.tables import TablesCheck
from archiver.verification.timestamps import check_log_timestamps
from archiver.verification.trust import check_signers

_MOST_SHORTFALLS_NOTED = 10
_MOST_ATTEMPTS = 3


def verify_archive(
    root: Path,
    signers: list[Signer] | None,
    against: str | None = None,
    corrections_only: bool = False,
    timestamp_certificates: Path | None = None,
    *,
    since_checkpoint: bool = False,
    only_slice: Slice | None = None,
) -> Report:
    """`against` is text that holds checkpoints. With no `signers`, who signed cannot be checked.

    Each of these leaves something unread, says what, and gives no verdict on coverage:
    `corrections_only` opens no record of a call or a production run, which are nearly all of an archive;
    `since_checkpoint` reads what came after the newest checkpoint; `only_slice` reads one part of several.
    """
    root, held = root.resolve(), None if against is None else checkpoint.read_checkpoints(against)

    def plan() -> Extent:
        if since_checkpoint and held:
            log = Log(root)
            # One from beyond the log's end fails its own verdict.
            return since_entry(log, min(log.head.number, max(found.entry for found, _ in held)))
        if only_slice:
            return one_slice(Log(root), only_slice)
        return CORRECTIONS if corrections_only else WHOLE

    earlier_faults: set[str] = set()
    for _ in range(_MOST_ATTEMPTS):
        erasure = _last_erasure(root)
        report = _verify_once(root, signers, held, plan, timestamp_certificates)
        found = [report.verdicts.get(name, Verdict()) for name in ("chain", "tables")]
        faults = {fault for verdict in found for fault in verdict.faults}
        # An erasure deletes files from under a reader. What is wrong twice running is not its doing.
        was_disturbed = _last_erasure(root) != erasure and any(verdict.result != "passed" for verdict in found)
        if not was_disturbed or faults & earlier_faults:
            return report
        earlier_faults = faults
    busy = Verdict().could_not_check("Erasures kept changing the archive. Run it again when they have ended.")
    return Report(report.verdicts | {"chain": busy, "tables": busy})


def _last_erasure(root: Path) -> int | None:
    with suppress(ArchiverError, OSError):
        return Log(root).head.last_erasure
    return None


def _verify_once(
    root: Path,
    signers: list[Signer] | None,
    held: checkpoint.Held | None,
    plan: Callable[[], Extent],
    timestamp_certificates: Path | None,
) -> Report:
    chain, extent = Chain(), WHOLE
    verdicts = {"chain": chain.verdict}
    with checking(chain.verdict):
        if newest_number(root) is None:
            raise CheckFailedError(f"There is no archive at {root}: log/ holds no entry.")
        extent = plan()
        with closing(Scratch(root)) as scratch, closing(TablesCheck(root, scratch.path, extent)) as derived:
            _check_contents(root, chain, derived, scratch.path, extent, verdicts)
    _conclude(chain, extent)
    why = "The log or the records are damaged." if chain.verdict.faults else chain.verdict.summary
    if chain.head and chain.is_read_through:
        verdicts["signer"] = check_signers(chain.signed, signers)
    if held is None:
        verdicts["checkpoint"] = checkpoint.unchecked()
    elif chain.head and chain.is_read_through:
        with suppress(ArchiverError, OSError):
            verdicts["checkpoint"] = checkpoint.check_checkpoints(held, Log(root).up_to(chain.head.number), signers)
    names = ["chain", "tables", "signer", "checkpoint"]
    names += ["timestamps"] * extent.has_the_rest + ["coverage"] * (extent == WHOLE)
    if chain.head and chain.verdict.result == "passed":
        if "timestamps" in names:
            verdicts["timestamps"] = check_log_timestamps(root, chain.head, timestamp_certificates)
        if "coverage" in names:
            verdicts["coverage"] = _coverage(root, chain.head.snapshot, not verdicts["tables"].faults)
    return Report({name: verdicts.get(name) or Verdict().could_not_check(why) for name in names})


def _check_contents(
    root: Path, chain: Chain, derived: TablesCheck, scratch: Path, extent: Extent, verdicts: dict[str, Verdict]
) -> None:
    """The log, the records and, since they are derived from the records as those are read, the tables."""
    check_chain(root, chain, extent)
    if not chain.head or chain.verdict.result != "passed":
        return
    log = Log(root).up_to(chain.head.number)
    derived.begin(log, chain.verdict)
    with closing(Background()) as background:
        check_records(root, chain, scratch, lambda group: background.run(derived.take_in, group), extent)
        background.wait()
    if not chain.verdict.faults:
        with checking(derived.verdict):
            derived.finish(log)
        verdicts["tables"] = derived.verdict.conclude(derived.verdict.summary)


def _conclude(chain: Chain, extent: Extent) -> None:
    verdict, head = chain.verdict, chain.head
    if not head:
        verdict.conclude("")
        return
    rewrites = [commit.erasure for commit in chain.commits if commit.erasure]
    expired = sum(rewrite.expired for rewrite in rewrites)
    erased = sum(rewrite.stub_count for rewrite in rewrites) - expired
    verdict.facts = {"archive": head.archive, "snapshot": head.snapshot, "entries": head.number + 1}
    verdict.facts |= {"records": head.records.end - 1, "erased_records": erased, "expired_records": expired}
    if not extent.has_every_record:
        read = ranges.count(ranges.within(extent.records, 1, head.records.end))
        verdict.facts |= {"entries_read": head.number + 1 - extent.first_entry, "records_read": read}
    counted = {"entries": plural(head.number + 1, "log entry", "log entries")}
    counted["records"] = plural(head.records.end - 1, "record")
    verdict.conclude(_what_is_intact(extent).format_map(verdict.facts | counted))
    if erased:
        verdict.notes.append(f"{erased:,} of the records were erased, on the record: see the erasures table.")
    if expired:
        verdict.notes.append(f"{expired:,} of the records have expired, on the record: see the expiries table.")


def _what_is_intact(extent: Extent) -> str:
    if extent.unopened:
        return (
            "{entries} and the files of {records} are intact, up to snapshot {snapshot}. "
            "Each record was checked by itself too, except those of calls and production runs."
        )
    if extent.has_every_record:
        return "{entries} and {records} are intact, up to snapshot {snapshot}."
    if extent.slice:
        return (
            f"Slice {extent.slice.number} of {extent.slice.of} is intact: "
            "the whole log, up to snapshot {snapshot}, and {records_read:,} of the {records}. "
            "The others were left unread, for the other slices."
        )
    return (
        "What came after the checkpoint is intact, up to snapshot {snapshot}. That took reading {entries_read:,} of "
        "{entries} and {records_read:,} of {records}. The rest, and the timestamps, were left "
        "unread, so neither damage to them nor a new record that misnames its older version would show."
    )


def _coverage(root: Path, snapshot: int, tables_are_sound: bool) -> Verdict:
    verdict = Verdict(result="reported")
    trust: Trust = "tables" if tables_are_sound else "records"
    with checking(verdict), open_archive(root, snapshot or None, trust=trust, memory=DEFAULT_MEMORY) as archive:
        coverage = read_coverage(archive, now=utc_now())
        verdict.summary, verdict.facts = coverage.headline, msgspec.to_builtins(coverage)
        found = [shortfall.text for shortfall in coverage.shortfalls if shortfall.text not in coverage.headline]
        verdict.notes = found[:_MOST_SHORTFALLS_NOTED]
        if rest := found[_MOST_SHORTFALLS_NOTED:]:
            verdict.notes.append(f'And {len(rest):,} more: archiver sql "FROM coverage" lists them all.')
    return verdict.conclude(verdict.summary)
