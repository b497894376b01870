import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import BinaryIO

import click
lazy from rich.console import Console

from archiver.bland.api_key import read_api_key
from archiver.call_ids import read_call_ids
from archiver.capture.snapshot import Outcome, take_snapshot
from archiver.cli.context import Locations, json_option, pass_locations
from archiver.cli.printing import say, show_json
from archiver.cli.progress import showing_progress
from archiver.config import Config
from archiver.errors import CheckFailedError, LockedError, PartlyDoneError, is_interruption
from archiver.export.schedule import forget_removed_exports
from archiver.repository import job_history
from archiver.store.entries import NewerFormatError
from archiver.store.log import NoArchiveError
lazy from archiver.export.scheduled import ExportResult, run_after_a_failure, run_scheduled

_MOST_PROBLEMS_SHOWN = 10


@click.command("snapshot")
@click.option("--full", is_flag=True, help="Read everything again, not only what is likely to have changed.")
@click.option(
    "--call-ids",
    type=click.File("rb"),
    metavar="FILE",
    help="Also ask about the calls in this list or CSV; - is stdin.",
)
@click.option("--quiet", "-q", is_flag=True, help="Print nothing on success, or if another writer has the lock.")
@json_option
@pass_locations
def command(locations: Locations, full: bool, call_ids: BinaryIO | None, quiet: bool, as_json: bool) -> None:
    """Capture what changed in Bland, then run the scheduled exports.

    The API key comes from BLAND_API_KEY, or the file that BLAND_API_KEY_FILE names.
    """
    config = locations.config()
    named = read_call_ids(call_ids) if call_ids else []
    if call_ids and not named and not quiet:
        say("The --call-ids list is empty, so this is an ordinary snapshot.")
    try:
        outcome = _take(config, full, named, quiet)
    except LockedError:
        if quiet:  # Overlapping runs are routine under cron, and `status` tells of a lock that is held too long.
            raise LockedError from None
        raise
    with nullcontext() if quiet else showing_progress():
        exports = _run_exports(config, outcome)
    problems = _problems(outcome, exports)
    if as_json:
        _show_json(outcome, problems, exports)
    if outcome.error:
        raise outcome.error
    if problems or not (quiet or as_json):
        say(f"Snapshot {outcome.snapshot} is {outcome.status}: {_counted(outcome.counts)}.")
        if unanswered := outcome.counts.get("named_without_run"):
            say(f"No production run is stored for {unanswered:,} of the {len(named):,} named calls.")
        for done in exports:
            if done.ok:
                say(done.message)
    for problem in problems[:_MOST_PROBLEMS_SHOWN]:
        about = ", ".join(
            f"{name[:-3].replace('_', ' ')} {value}" for name, value in problem.items() if name.endswith("_id")
        )
        say(f"- {problem['message']}" + (f" ({about})" if about else ""))
    if problems:
        is_only_the_files = all(problem["code"] in ("damaged", "mended") for problem in problems)
        raise PartlyDoneError(
            "The snapshot is stored, but the archive's files need a look. Run `archiver verify`."
            if is_only_the_files
            else "Not all of it succeeded. The next snapshot tries again; `archiver status` lists the gaps."
        )


def _take(config: Config, full: bool, call_ids: list[str], quiet: bool) -> Outcome:
    try:
        with job_history.recording_failure(config.archive, job_history.SNAPSHOT), _progress_line(not quiet) as report:
            outcome = take_snapshot(config, read_api_key(), full, call_ids, report)
    except CheckFailedError, NewerFormatError, NoArchiveError:
        if config.exports:
            run_after_a_failure(config, with_mirrors=False)
        raise
    if outcome.status == "complete":
        job_history.forget(config.archive, job_history.SNAPSHOT)
    return outcome


def _run_exports(config: Config, outcome: Outcome) -> list[ExportResult]:
    forget_removed_exports(config)
    if not config.exports or any(problem.code == "interrupted" for problem in outcome.problems):
        return []
    try:
        if outcome.error:
            return run_after_a_failure(config, with_mirrors=True)
        return run_scheduled(config)
    except BaseException as error:
        if not is_interruption(error):
            raise
        raise PartlyDoneError(
            f"Snapshot {outcome.snapshot} is stored, but a signal stopped its exports. The next snapshot runs them."
        ) from None


def _counted(counts: Mapping[str, int]) -> str:
    return "{new:,} new, {changed:,} changed, {missing:,} missing; {requests:,} requests".format_map(counts)


def _problems(outcome: Outcome, exports: list[ExportResult]) -> list[dict[str, str]]:
    problems = [{"code": p.code, "message": p.message, **p.where.ids()} for p in outcome.problems]
    return problems + [{"code": "export_failed", "message": done.message} for done in exports if not done.ok]


def _show_json(outcome: Outcome, problems: list[dict[str, str]], exports: list[ExportResult]) -> None:
    result = {"snapshot": outcome.snapshot, "status": outcome.status, "counts": outcome.counts}
    show_json({**result, "problems": problems, "exports": exports})


@contextmanager
def _progress_line(shown: bool) -> Iterator[Callable[[Mapping[str, int]], None]]:
    if not (shown and sys.stderr.isatty()):
        yield lambda counts: None
        return
    with Console(stderr=True).status("Asking Bland") as status:
        yield lambda counts: status.update(_counted(counts))
