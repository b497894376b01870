import click

from archiver.cli.context import Locations, json_option, pass_locations
from archiver.cli.printing import say, show_json
from archiver.cli.writing import writing
from archiver.errors import UsageError
from archiver.stamping.stamp import stamp
from archiver.times import format_time


@click.command("timestamp")
@json_option
@pass_locations
def command(locations: Locations, as_json: bool) -> None:
    """Have an outside authority attest that the log exists now.

    The RFC 3161 authority under [timestamps] is sent only a hash. Its token
    goes into the log, where `archiver verify` checks it.
    """
    config = locations.config()
    if not config.timestamps:
        raise UsageError(
            f"{config.path} names no timestamp authority, and there is no default. "
            "Add a [timestamps] section with its `url` and `certificates`."
        )
    with writing(config) as repository:
        stamped = stamp(repository, config.timestamps)
        repository.update_followers()
    if as_json:
        show_json(stamped)
    else:
        say(f"The log up to snapshot {stamped.snapshot} existed at {format_time(stamped.time)}.")
        say(f"The token, signed by {stamped.authority}, is in log entry {stamped.entry}.")
    if stamped.clock_warning:
        say(stamped.clock_warning)
