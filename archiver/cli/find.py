import asyncio
import sys

import click

from archiver.bland.api import Bland
from archiver.bland.api_key import read_api_key
from archiver.bland.client import Client
from archiver.cli.context import Locations, pass_locations
from archiver.cli.printing import say, show
from archiver.cli.progress import progress_bar
from archiver.config import BlandSettings
from archiver.errors import PartlyDoneError, keep_secret
from archiver.text import plural
lazy from archiver.retention.phone_numbers import PhoneNumber
lazy from archiver.retention.phone_search import Findings, PhoneSearch

_LONGEST_NUMBER = 250


@click.command("find")
@click.option("--phone", required=True, metavar="NUMBER", help="With its country code, or - to read it from stdin.")
@pass_locations
def command(locations: Locations, phone: str) -> None:
    """Ask Bland for the calls and conversations of a phone number.

    It prints their ids, one a line, for --call-ids on `erase`, `hold add` and
    `export`. The number is stored nowhere. The archive has no phone numbers to
    search, so calls that Bland has deleted cannot be found this way.
    """
    settings = locations.config().bland
    found = asyncio.run(_search(settings, sys.stdin.readline(_LONGEST_NUMBER) if phone == "-" else phone))
    for call_id in dict.fromkeys([*found.calls, *found.conversations]):
        show(call_id)
    texts = "" if found.conversations_refused else f" and {plural(len(found.conversations), 'conversation')}"
    say(f"Found {plural(len(found.calls), 'call')}{texts}.")
    say("Calls that Bland has deleted cannot be found this way, though the archive may still have them.")
    if found.has_no_sms:
        say("Text conversations were not searched, since the organization's plan has none.")
    elif found.conversations_refused:
        raise PartlyDoneError(f"Text conversations could not be searched. {found.conversations_refused}")


async def _search(settings: BlandSettings, phone: str) -> Findings:
    number = PhoneNumber(phone)
    for spelling in number.spellings():
        keep_secret(spelling)  # Bland's errors may quote what it was asked.
    client = Client(settings, read_api_key())
    try:
        with progress_bar() as progress:
            return await PhoneSearch(Bland(client), number, progress).run()
    finally:
        await client.close()
