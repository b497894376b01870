"""Choosing which test runs to read: changed ones, unlisted ones in rotation, and the rolling re-read."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import unquote

from archiver.bland import shapes
from archiver.bland.api import MOST_TEST_RUNS, Where
from archiver.bland.errors import NotFoundError
from archiver.capture.discovery import Disposition
from archiver.capture.progress import digest
from archiver.capture.recorder import key_of
from archiver.capture.rows import is_settled, read_rows
from archiver.capture.run import Run
from archiver.capture.tasks import for_each

MOST_POLLED_BY_ID = 100
_MOST_REREAD_PER_DISPOSITION = 25
_MOST_CELLS_IN_FLIGHT = 25_000
_TOPIC = "the test run"


@dataclass
class RunList:
    """A disposition whose list of test runs was read."""

    where: Where
    listed: dict[Where, shapes.TestRun]
    unlisted: list[Where] = field(default_factory=list)
    missing: list[Where] = field(default_factory=list)


async def list_test_runs(run: Run, disposition: Disposition) -> RunList | None:
    where = disposition.where
    held = run.index.under("test_run", key_of(*where))
    with run.scope("test runs", where):
        try:
            bodies = await run.bland.test_runs(where)
        except NotFoundError as error:
            if disposition.listed or not error.denies("disposition", "agent"):
                raise
            mark_disposition_gone(run, where)
            return None
        found = run.store_children("test_run", bodies, shapes.TestRun, where, whole=False)
        if len(found) == len(bodies):
            run.recorder.all_identified("test_run", where)
        if len(bodies) < MOST_TEST_RUNS:
            run.recorder.set_gap("capped_list", where, None, "test runs")
        elif found and key_of(*where, found[-1][0].id) not in held:
            detail = f"Bland lists only the newest {MOST_TEST_RUNS} test runs. Older ones may never have been seen."
            run.recorder.set_gap("capped_list", where, detail, "test runs")
        result = RunList(where, {where._replace(test_run_id=fields.id): fields for fields, _ in found})
        for key, state in held.items():
            test_run = where._replace(test_run_id=unquote(key.rpartition("/")[2]))
            if test_run not in result.listed:
                (result.missing if state.missing else result.unlisted).append(test_run)
        return result
    return None


def shows_anything(run: Run, disposition: Where) -> bool:
    kinds = ("test_run", "disposition_version")
    return any(not held.missing for kind in kinds for held in run.index.under(kind, key_of(*disposition)).values())


def mark_disposition_gone(run: Run, disposition: Where) -> None:
    for key in run.index.under("test_run", key_of(*disposition)):
        _mark_test_run_gone(run, disposition._replace(test_run_id=unquote(key.rpartition("/")[2])))
    for kind in ("disposition_version", "backfill"):
        run.recorder.mark_missing(run.index.under(kind, key_of(*disposition)).values())
    run.recorder.close_gaps_under("failed_scope", disposition)


def _mark_test_run_gone(run: Run, where: Where) -> None:
    run.recorder.mark_missing(filter(None, [run.index.get("test_run", key_of(*where))]))
    for kind in ("test_row", "annotation"):
        run.recorder.mark_missing(run.index.under(kind, key_of(where.test_run_id)).values())


async def read_test_runs(run: Run, lists: list[RunList]) -> None:
    listed = {where: fields for found in lists for where, fields in found.listed.items()}
    polled = _next_in_rotation(run, [where for found in lists for where in found.unlisted])
    rereads = [_due_for_reread(run, found) for found in lists]
    due = {where for chosen, _ in rereads for where in chosen}

    async def read(where: Where) -> None:
        with run.scope(_TOPIC, where):
            fields = listed.get(where) or await _poll(run, where)
            again = where in due or run.recorder.has_gap("failed_scope", where, _TOPIC)
            if fields and (again or not is_settled(run, where)):
                await read_rows(run, where, fields, thorough=again)

    await for_each(dict.fromkeys([*listed, *polled, *sorted(due)]), read, _readers(run, listed.values()))
    if polled:
        run.progress.unlisted_cursor = digest(key_of(*polled[-1]))
    # One that failed has an open gap, which gets it read again.
    for found, (_, reread_to) in zip(lists, rereads, strict=True):
        run.progress.disposition(key_of(*found.where)).reread_to = reread_to


def _readers(run: Run, test_runs: Iterable[shapes.TestRun]) -> int:
    """Fewer at once where they are large: a page of rows with 50 values each runs to tens of megabytes."""
    cells = max((test_run.counted("totalValueCount") or 1 for test_run in test_runs), default=1)
    return max(1, min(run.workers, _MOST_CELLS_IN_FLIGHT // max(cells, 1)))


async def _poll(run: Run, where: Where) -> shapes.TestRun | None:
    try:
        body = await run.bland.test_run(where)
    except NotFoundError as error:
        if not error.denies("test run"):
            raise
        _mark_test_run_gone(run, where)
        return None
    found = run.store_children("test_run", [body], shapes.TestRun, where._replace(test_run_id=None), whole=False)
    return found[0][0] if found else None


def _next_in_rotation(run: Run, unlisted: list[Where]) -> list[Where]:
    """A fixed order, resumed where it stopped, takes the least recently checked first."""
    places = {where: digest(key_of(*where)) for where in unlisted}
    ordered = sorted(unlisted, key=lambda where: (places[where] <= run.progress.unlisted_cursor, places[where]))
    if not run.full:
        run.backlog["test_runs"] += max(0, len(ordered) - MOST_POLLED_BY_ID)
    return ordered[:MOST_POLLED_BY_ID]


def _due_for_reread(run: Run, found: RunList) -> tuple[list[Where], int]:
    """Each test run has its own moment in the period. Also returns the time up to which these cover."""
    every = [*found.listed, *found.unlisted, *found.missing]
    since = run.progress.disposition(key_of(*found.where)).reread_to
    if run.full or since is None:
        return every if run.full else [], run.now
    since = max(since, run.now - run.reread_period)
    moments = sorted((since + 1 + (digest(key_of(*where)) - since - 1) % run.reread_period, where) for where in every)
    due = [(moment, where) for moment, where in moments if moment <= run.now]
    if len(due) <= _MOST_REREAD_PER_DISPOSITION:
        return [where for _, where in due], run.now
    reread_to = due[_MOST_REREAD_PER_DISPOSITION - 1][0]
    run.backlog["test_runs"] += sum(moment > reread_to for moment, _ in due)
    return [where for moment, where in due if moment <= reread_to], reread_to
