from collections.abc import Callable
from typing import BinaryIO

import click
import msgspec

from archiver.call_ids import is_call_id
from archiver.cli import retention
from archiver.cli.context import Locations, chosen_format, format_option, json_option, pass_locations
from archiver.cli.printing import say, show, show_json, show_rows
from archiver.cli.progress import progress_bar
from archiver.cli.writing import writing
from archiver.errors import PartlyDoneError, UsageError
from archiver.queries.archive import open_archive
from archiver.repository.repository import Repository
from archiver.retention import holds
from archiver.retention.attribution import Attribution
from archiver.retention.holds import Hold, Scope
from archiver.retention.search import Search, search_without_the_lock
from archiver.store.entries import Entry
from archiver.text import in_a_line, plural
from archiver.times import format_time, parse_time

_reason_option = click.option("--reason", required=True, metavar="TEXT", help="Why. It is kept for ever.")
_SUMMARY = """
    name, CASE WHEN in_force THEN 'in force' ELSE 'released' END AS state,
    CASE WHEN named_calls > 0 THEN format('named calls: {:,}', named_calls) ELSE concat_ws(
        ', ', coalesce('agent ' || array_to_string(agent_ids, ' '), 'every agent'),
        'from ' || strftime(since, '%Y-%m-%d %H:%M:%SZ'), 'before ' || strftime(until, '%Y-%m-%d %H:%M:%SZ')
    ) END AS covers,
    placed_at AS placed, placed_by AS "by", reason, released_at AS released
"""


@click.group("hold")
def command() -> None:
    """Place, release and list legal holds.

    `erase` and `expire` leave a held call alone, and no option overrides that.
    A hold lasts until it is released.
    """


@command.command("add")
@click.argument("name")
@retention.call_option
@retention.call_ids_option
@click.option("--agent", "agents", multiple=True, metavar="ID_OR_NAME", help="This agent's calls. May be repeated.")
@click.option("--since", metavar="TIME", help="Calls created at or after this, in UTC.")
@click.option("--until", metavar="TIME", help="Calls created before this, in UTC.")
@_reason_option
@retention.by_option
@retention.yes_option
@json_option
@pass_locations
def add(
    locations: Locations,
    name: str,
    typed: list[str],
    call_list: BinaryIO | None,
    agents: tuple[str, ...],
    since: str | None,
    until: str | None,
    reason: str,
    by: str | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Hold calls by id, or by agent and period.

    The hold also covers whatever is captured of them later.
    """
    who = _attribution(by, reason)
    call_ids = typed + retention.listed_calls(call_list)
    scope = Scope(call_ids, agents, *(None if time is None else parse_time(time) for time in (since, until)))

    def plan(search: Search) -> holds.NewHold:
        new = holds.plan_hold(search, name, scope, who)
        for call_id in new.not_stored:
            if not is_call_id(call_id):
                raise UsageError(f"{call_id!r} is not the id of a call, so no hold was placed. Check the id.")
        return new

    new, entry, failures = _change(locations, yes, plan, holds.place_hold)
    if new.not_stored:
        say(f"The archive holds nothing of {in_a_line(new.not_stored)}. The hold covers what is captured later.")
    if new.erased:
        say(f"Left out, since they were erased: {in_a_line(new.erased)}.")
    if as_json:
        counts = {"not_stored": len(new.not_stored), "erased": len(new.erased)}
        show_json({"name": new.name, "placed": yes, **msgspec.structs.asdict(new.hold), **counts, "entry": entry})
    elif yes:
        show(f"Placed the hold {new.name!r} on {_covered(new.hold)}, in entry {entry}.")
    else:
        show(
            f"Would place the hold {new.name!r} on {_covered(new.hold)}.\n\nNo hold was placed. To place it, add --yes."
        )
    _raise_for(failures)


@command.command("release")
@click.argument("name")
@_reason_option
@retention.by_option
@retention.yes_option
@json_option
@pass_locations
def release(locations: Locations, name: str, reason: str, by: str | None, yes: bool, as_json: bool) -> None:
    """Release a hold, so that its calls can be erased and can expire."""
    who = _attribution(by, reason)
    (name, hold), entry, failures = _change(
        locations,
        yes,
        lambda search: holds.plan_release(search, name, who),
        lambda repository, found: holds.release_hold(repository, found[0], who),
    )
    if as_json:
        show_json({"name": name, "released": yes, **who._asdict(), "entry": entry})
    elif yes:
        show(f"Released the hold {name!r} on {_covered(hold)}, in entry {entry}.")
    else:
        show(f"Would release the hold {name!r} on {_covered(hold)}.\n\nIt is still in force. To release it, add --yes.")
    _raise_for(failures)


@command.command("list")
@format_option
@json_option
@pass_locations
def list_holds(locations: Locations, row_format: str, as_json: bool) -> None:
    """List the holds, those in force first."""
    row_format = chosen_format(row_format, as_json)
    with open_archive(locations.archive()) as archive:
        columns = _SUMMARY if row_format == "table" else "*"
        show_rows(archive.sql(f"SELECT {columns} FROM holds ORDER BY NOT in_force, record_seq"), row_format)


def _attribution(by: str | None, reason: str) -> Attribution:
    if not reason.strip():
        raise UsageError("This is recorded with its reason. Give one with --reason.")
    return Attribution.of(by, reason)


def _change[Plan](
    locations: Locations, yes: bool, plan: Callable[[Search], Plan], commit: Callable[[Repository, Plan], Entry]
) -> tuple[Plan, int | None, list[str]]:
    """Returns the plan, the entry if it was carried out, and what went wrong with any mirror."""
    with progress_bar() as progress:
        if not yes:
            with search_without_the_lock(locations.archive(), progress) as search:
                return plan(search), None, []
        config = locations.config()
        with writing(config) as repository:
            planned = plan(Search(repository.log, repository.index, progress))
            entry = commit(repository, planned)
            retention.update_followers(repository, progress)
        mirrors = retention.update_mirrors(config, progress)
    return planned, entry.number, [mirror.message for mirror in mirrors if not mirror.ok]


def _raise_for(failures: list[str]) -> None:
    if failures:
        raise PartlyDoneError(f"It is recorded here, but not in every mirror. {' '.join(failures)}")


def _covered(hold: Hold) -> str:
    if hold.named_calls:
        return plural(hold.named_calls, "named call")
    words = [f"the calls of agent {', '.join(hold.agent_ids)}" if hold.agent_ids else "every agent's calls"]
    words += [f"from {format_time(hold.since)}"] if hold.since else []
    words += [f"before {format_time(hold.until)}"] if hold.until else []
    return " ".join(words)
