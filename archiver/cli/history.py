import click

from archiver.cli.context import Locations, at_option, json_option, pass_locations
from archiver.cli.history_text import tell_history
from archiver.cli.printing import show_json
from archiver.queries.archive import open_archive
from archiver.queries.history import call_history


@click.command("history")
@click.argument("call_id")
@click.option("--value", metavar="KEY", help="Only this value: its id, or any key that it has had.")
@at_option
@json_option
@pass_locations
def command(locations: Locations, call_id: str, value: str | None, at: str | None, as_json: bool) -> None:
    """Tell one call's story: who changed what, and why.

    Production results and their replacements, test results and each
    correction come in order, with what is known to be missed shown in place.
    """
    with open_archive(locations.archive(), at) as archive:
        history = call_history(archive, call_id, value)
    (show_json if as_json else tell_history)(history)
