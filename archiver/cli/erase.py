import getpass
import os

import click

from archiver.cli.context import Locations, json_option, pass_locations
from archiver.cli.printing import say, show, show_json
from archiver.errors import UsageError
from archiver.retention import erasure
from archiver.text import plural
from archiver.times import format_time

_OUT_OF_REACH = (
    "Exports and bundles made earlier.",
    "Mirrors, until their next run; locked copies, until the lock expires.",
    "Backups, file-system snapshots, and disk blocks not yet overwritten.",
    "Bland's own copy of the call.",
)


@click.command("erase")
@click.option("--call", "call_ids", multiple=True, required=True, metavar="ID", help="The call. May be repeated.")
@click.option("--reason", metavar="TEXT", help="Why. It is kept for ever, so name no caller. Needed with --yes.")
@click.option("--by", metavar="NAME", help="Who is erasing.  [default: your login name]")
@click.option("--yes", is_flag=True, help="Do it. Without this, only show what would go.")
@json_option
@pass_locations
def command(
    locations: Locations, call_ids: tuple[str, ...], reason: str | None, by: str | None, yes: bool, as_json: bool
) -> None:
    """Destroy one call's content, on the record.

    The call is never captured again. The archive still verifies, as do older
    checkpoints.
    """
    by = by or _login_name()
    if not yes:
        receipt = erasure.preview(locations.archive(), call_ids)
    elif reason and reason.strip():
        receipt = erasure.erase(locations.config(), call_ids, reason, by, tell=say)
    else:
        raise UsageError("An erasure is recorded with its reason. Add --reason.")
    if as_json:
        facts = {"erased": yes, "erased_by": by, "reason": reason, "out_of_reach": _OUT_OF_REACH}
        show_json({**facts, **vars(receipt)})
        return
    for call in receipt.calls:
        if call.already_erased:
            show(f"Call {call.call_id} was erased before.")
            continue
        show(f"{'Erased' if yes else 'Would erase'} {plural(len(call.record_seqs), 'record')} of call {call.call_id}:")
        for kind, count in sorted(call.records.items()):
            show(f"  {count:>5,}  {kind}")
        if call.mentions:
            show(
                f"  The id alone stays in {plural(call.mentions, 'other record')}, such as a test run's list of calls."
            )
    if receipt.erased_at:
        show(f"\nWhen    {format_time(receipt.erased_at)}\nBy      {by}\nReason  {reason}")
        show(f"Entry   {receipt.entry}, {receipt.entry_hash}")
    show("\nOut of this erasure's reach:" + "".join(f"\n  - {place}" for place in _OUT_OF_REACH))
    if not yes:
        show("\nNothing was changed. To erase for good, add --yes and a --reason.")


def _login_name() -> str:

    try:
        return getpass.getuser()
    except (KeyError, OSError):  # Containers often run as a user with no name.
        return f"uid {os.getuid()}"
