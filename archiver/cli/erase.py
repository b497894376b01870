from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import click

from archiver.cli import retention
from archiver.cli.context import Locations, json_option, pass_locations
from archiver.cli.printing import say, show, show_json
from archiver.cli.progress import progress_bar
from archiver.cli.writing import writing
from archiver.config import Config
from archiver.errors import HOW_TO_REPAIR, ArchiverError, PartlyDoneError, UsageError, describe
from archiver.retention.attribution import Attribution
from archiver.retention.erasure import ErasurePlan
from archiver.retention.receipt import Receipt, read_receipt, save_receipt
from archiver.retention.search import Search, search_without_the_lock
from archiver.store.log import Log
from archiver.text import bulleted, in_a_line, plural
from archiver.times import format_time

_NEVER_IN_REACH = (
    "Exports and bundles made by hand.",
    "Mirrors that are not in the config, until their next run; locked copies, until the lock expires.",
    "Backups, file-system snapshots, and disk blocks not yet overwritten.",
    "Bland's own copy.",
)


@click.command("erase")
@retention.call_option
@retention.call_ids_option
@click.option("--member", metavar="ID_OR_EMAIL", help="Erase this reviewer's name and email. Their corrections stay.")
@click.option(
    "--receipt",
    "receipt_path",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Repeat the erasure in this receipt, as after restoring a backup.",
)
@click.option("--reason", metavar="TEXT", help="Why. It is kept for ever, so name no caller. Needed with --yes.")
@retention.by_option
@retention.yes_option
@json_option
@pass_locations
def command(
    locations: Locations,
    typed: list[str],
    call_list: BinaryIO | None,
    member: str | None,
    receipt_path: Path | None,
    reason: str | None,
    by: str | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Destroy calls, or a reviewer's identity, on the record.

    What is erased is never captured again, and what is under a hold stays. The
    archive still verifies, as do older checkpoints. The config's mirrors are
    updated at once. The receipt is saved in receipts/, beside the config.
    """
    if [bool(typed or call_list), member is not None, receipt_path is not None].count(True) != 1:
        raise UsageError("Say what to erase: either calls with --call or --call-ids, or --member, or --receipt.")
    listed = retention.listed_calls(call_list)
    earlier = read_receipt(receipt_path, Log(locations.archive()).head.archive) if receipt_path else None
    who = Attribution.of(by, reason or (earlier.reason if earlier else None))
    if yes and not who.reason:
        raise UsageError("An erasure is recorded with its reason. Add --reason.")

    def make_plan(search: Search) -> ErasurePlan:
        plan = ErasurePlan(search, who)
        if earlier:
            plan.add_receipt(earlier)
        elif member is not None:
            plan.add_member(member)
        else:
            plan.add_calls(typed, listed)
        return plan

    if yes:
        _erase(locations.config(), make_plan, as_json)
        return
    with progress_bar() as progress, search_without_the_lock(locations.archive(), progress) as search:
        plan = make_plan(search)
    receipt = plan.preview()
    receipt.out_of_reach = _out_of_reach(receipt, locations.config_if_any())
    _report(plan, receipt, as_json)
    if as_json:
        return
    if plan.reaches_anything:
        show("\nNothing was changed. To erase for good, add --yes" + ("." if who.reason else " and a --reason."))
    else:
        show("\nNothing was changed, and nothing can be erased while it is held. See `archiver hold list`.")


def _erase(config: Config, make_plan: Callable[[Search], ErasurePlan], as_json: bool) -> None:
    with progress_bar() as progress:
        with writing(config) as repository:
            plan = make_plan(Search(repository.log, repository.index, progress))
            if not plan.reaches_anything:
                raise ArchiverError(f"{' '.join(_held(plan))} Nothing was erased. See `archiver hold list`.")
            receipt = plan.carry_out(repository, progress)
            retention.update_followers(repository, progress)
        mirrors = retention.update_mirrors(config, progress)
    failures = [mirror.message for mirror in mirrors if not mirror.ok]
    receipt.mirrors = [mirror.name for mirror in mirrors if mirror.ok]
    receipt.out_of_reach = failures + _out_of_reach(receipt, config)
    _report(plan, receipt, as_json)
    try:
        say(f"The receipt is saved as {save_receipt(receipt, config.path.parent / 'receipts')}.")
    except OSError as error:
        say(f"The receipt could not be saved: {describe(error)} With --json, the same command prints it.")
    undone = {
        "what a hold keeps is still here": receipt.held,
        "a damaged file may have more of it": receipt.damaged_files,
        "a mirror may still have it": failures,
    }
    if any(undone.values()):
        faults = ", and ".join(fault for fault, is_so in undone.items() if is_so)
        raise PartlyDoneError(f"The erasure is recorded, but {faults}. Run it again once that has changed.")


def _out_of_reach(receipt: Receipt, config: Config | None) -> list[str]:
    damaged = [
        f"{path}, which is damaged, and the table rows that came from it. {HOW_TO_REPAIR} Then erase again."
        for path in receipt.damaged_files
    ]
    return [*damaged, *retention.outputs_out_of_reach(config), *_NEVER_IN_REACH]


def _held(plan: ErasurePlan) -> list[str]:
    return [f"The hold {name!r} keeps {in_a_line(ids)}." for name, ids in plan.held.items()]


def _report(plan: ErasurePlan, receipt: Receipt, as_json: bool) -> None:
    """Ids go to stderr alone, so that the receipt can be filed."""
    for message in _held(plan):
        say(message)
    if plan.not_stored:
        say(f"The archive holds nothing of {in_a_line(plan.not_stored)}.")
    if as_json:
        show_json(receipt)
        return
    _show_what_goes(receipt)
    for name, count in receipt.held.items():
        show(f"Kept under the hold {name!r}: {count:,}.")
    if receipt.mentioned_in:
        records = [f"{mention.record_seq} ({mention.kind})" for mention in receipt.mentioned_in]
        show(f"Still named in {plural(len(records), 'record')} of other things: {in_a_line(records)}.")
    if receipt.erased_at:
        login = "" if receipt.login == receipt.erased_by else f" (login {receipt.login})"
        show(f"\nWhen    {format_time(receipt.erased_at)}\nBy      {receipt.erased_by}{login}")
        show(f"Reason  {receipt.reason}\nEntry   {receipt.entry}, {receipt.entry_hash}")
    for name in receipt.mirrors:
        show(f"Mirror  {name} is up to date.")
    show(bulleted("\nOut of this erasure's reach:", receipt.out_of_reach))


def _show_what_goes(receipt: Receipt) -> None:
    verb = "Erased" if receipt.erased else "Would erase"
    if going := [call for call in receipt.calls if call.records]:
        count = len({seq for call in going for seq in call.record_seqs})
        show(f"{verb} {plural(count, 'record')} of {plural(len(going), 'call')}:")
        kinds: Counter[str] = Counter()
        for call in going:
            kinds.update(call.records)
        for kind, versions in sorted(kinds.items()):
            show(f"  {versions:>7,}  {kind}")
    if before := sum(call.already_erased for call in receipt.calls):
        show(f"{plural(before, 'call was', 'calls were')} erased before.")
    if absent := len(receipt.calls) - len(going) - before:
        fate = "will" if receipt.erased else "would"
        show(f"{plural(absent, 'call has', 'calls have')} no readable record here, and {fate} never be captured.")
    for member in receipt.members:
        if member.already_erased:
            show(f"Member {member.user_id} was erased before.")
        else:
            records = plural(len(member.record_seqs), "record")
            show(f"{verb} the name and email of member {member.user_id}, in {records}. Their corrections stay.")
