"""What `erase`, `expire` and `hold` share."""

from typing import BinaryIO

import click

from archiver.bland.shapes import normal_call_id
from archiver.call_ids import read_call_ids
from archiver.config import Config
from archiver.errors import UsageError
from archiver.repository.repository import Repository
from archiver.retention.search import Progress
lazy from archiver.export.schedule import follows_erasures, name_of
lazy from archiver.export.scheduled import ExportResult, run_mirrors

_MOST_CALLS = 30_000
"""What is known of each call is in memory at once, and this keeps an erasure under 400 MB."""

by_option = click.option("--by", metavar="NAME", help="Who is doing it. Your login name is recorded as well.")
call_option = click.option(
    "--call",
    "typed",
    multiple=True,
    metavar="ID",
    callback=lambda context, option, typed: [normal_call_id(call_id.strip()) for call_id in typed],
    help="A call id. May be repeated.",
)
call_ids_option = click.option(
    "--call-ids", "call_list", type=click.File("rb"), metavar="FILE", help="A list or CSV of call ids; - is stdin."
)
yes_option = click.option("--yes", is_flag=True, help="Do it. Without this, only show what would happen.")


def listed_calls(call_list: BinaryIO | None) -> list[str]:
    call_ids = read_call_ids(call_list) if call_list else []
    if call_list and not call_ids:
        raise UsageError("The list holds no call id, so nothing was done. Check that it is the right file.")
    if len(call_ids) > _MOST_CALLS:
        raise UsageError(f"The list has {len(call_ids):,} calls, and the limit is {_MOST_CALLS:,}. Split it.")
    return call_ids


def update_followers(repository: Repository, progress: Progress) -> None:
    progress("Updating the tables and the index", 0, 1)
    repository.update_followers()


def update_mirrors(config: Config, progress: Progress) -> list[ExportResult]:
    """Call it without the lock. Until a mirror has run, a restore from it would undo what was just done."""
    if not config.exports:
        return []
    progress("Updating the mirrors", 0, 1)
    return run_mirrors(config)


def outputs_out_of_reach(config: Config | None) -> list[str]:
    """What each scheduled export that is no mirror has written, and may still hold."""
    if not config or not config.exports:
        return []
    places = []
    for export in config.exports:
        if not follows_erasures(export):
            if export.incremental:
                fate = "The next increment says what to delete; earlier ones are not changed."
            elif "{snapshot}" in export.output or "://" in export.output or export.output == "-":
                fate = "What it has written is not changed."
            else:
                fate = "The next snapshot replaces it."
            places.append(f"{export.output}, from the export {name_of(export)!r}. {fate}")
    return places
