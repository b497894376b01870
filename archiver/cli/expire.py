import click
import msgspec

from archiver.cli import retention
from archiver.cli.context import Locations, json_option, pass_locations
from archiver.cli.printing import say, show, show_json
from archiver.cli.progress import progress_bar
from archiver.cli.writing import writing
from archiver.errors import HOW_TO_REPAIR, PartlyDoneError, UsageError
from archiver.retention.attribution import Attribution
from archiver.retention.expiry import Expiry, expire
from archiver.text import bulleted, plural
from archiver.times import format_time, parse_time


@click.command("expire")
@click.option(
    "--as-of",
    metavar="DATE",
    help="Count ages up to this date, if Bland has no new calls.  [default: the newest time from Bland]",
)
@retention.by_option
@retention.yes_option
@json_option
@pass_locations
def command(locations: Locations, as_of: str | None, by: str | None, yes: bool, as_json: bool) -> None:
    """Destroy the calls that are past the retention period.

    The period is `keep` under [retention] in the config. A call's age counts
    from the newest of Bland's times among its records. Held calls stay.
    """
    config, who = locations.config(), Attribution.of(by, None)
    if not config.retention.keep:
        raise UsageError(
            f"No retention period is set, so nothing expires. Set `keep` under [retention] in {config.path}."
        )
    today = parse_time(as_of) if as_of else None
    with progress_bar() as progress:
        with writing(config) as repository:
            expiry = expire(repository, config.retention.keep, today, who, yes, progress)
            if yes:
                retention.update_followers(repository, progress)
        mirrors = retention.update_mirrors(config, progress) if yes else []
    outputs = retention.outputs_out_of_reach(config) if expiry.calls else []
    failures = [mirror.message for mirror in mirrors if not mirror.ok]
    if as_json:
        level = [mirror.name for mirror in mirrors if mirror.ok]
        show_json({**msgspec.structs.asdict(expiry), "mirrors": level, "out_of_reach": failures + outputs})
    else:
        _show(expiry, outputs)
    if expiry.calls_in_damaged_files:
        calls = plural(expiry.calls_in_damaged_files, "old call")
        failures.append(f"A damaged file has records of {calls}, whose age could not be checked. {HOW_TO_REPAIR}")
    for failure in failures:
        say(f"- {failure}")
    if failures and yes:
        raise PartlyDoneError("Not all of it succeeded. Run it again once that is mended.")


def _show(expiry: Expiry, outputs: list[str]) -> None:
    if not (expiry.today and expiry.cutoff):
        show("The archive has none of Bland's times yet, so nothing is old enough to expire.")
        return
    show(f"Keeping {expiry.keep} before {format_time(expiry.today)} puts the cut-off at {format_time(expiry.cutoff)}.")
    if expiry.calls:
        records = plural(sum(expiry.records.values()), "record")
        show(f"{'Expired' if expiry.expired else 'Would expire'} {records} of {plural(expiry.calls, 'call')}:")
        for kind, count in sorted(expiry.records.items()):
            show(f"  {count:>9,}  {kind}")
    else:
        show("No call expires.")
    for name, count in sorted(expiry.held.items()):
        show(f"The hold {name!r} keeps {plural(count, 'older call')}.")
    if expiry.kept_by_newer_records:
        show(f"A newer result, test run or correction keeps {plural(expiry.kept_by_newer_records, 'older call')}.")
    if expiry.entry:
        show(f"\nEntry   {expiry.entry}, {expiry.entry_hash}")
    if outputs:
        show(bulleted("\nOut of reach, as are backups and exports made by hand:", outputs))
    if expiry.calls and not expiry.expired:
        show("\nNothing was changed. To destroy them for good, add --yes.")
