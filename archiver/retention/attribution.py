"""Who did something to the archive, and why."""

import getpass
import os
from collections.abc import Iterable
from typing import NamedTuple, Self

from archiver.call_ids import mentioned_ids
from archiver.errors import UsageError
from archiver.retention.call_records import find_call_records
from archiver.retention.search import Search

_MOST_CHARACTERS = 1000


class Attribution(NamedTuple):
    by: str
    """The name that they gave, or else their login."""
    login: str
    reason: str

    @classmethod
    def of(cls, by: str | None, reason: str | None) -> Self:
        login = _login_name()
        return cls(permanent_text(by or "", "--by") or login, login, permanent_text(reason or "", "--reason"))


def permanent_text(text: str, name: str, most: int = _MOST_CHARACTERS) -> str:
    if len(text) > most:
        raise UsageError(f"{name} is longer than the limit of {most:,} characters. Shorten it.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise UsageError(f"{name} is not UTF-8 text. Check the terminal's encoding.") from None
    return text.strip()


def refuse_call_ids_in(words: Iterable[str], search: Search, call_ids: Iterable[str] = ()) -> None:
    """For words that are kept for ever. Neither these ids nor that of any stored call may be among them."""
    text = " ".join(words)
    stored = find_call_records(search, mentioned_ids(text)).values()
    if any(call.is_known for call in stored) or any(call_id.lower() in text.lower() for call_id in call_ids):
        raise UsageError("Names and reasons are kept for ever, so they must not hold a call's id. Reword it.")


def _login_name() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # Containers often run as a user with no name.
        return f"uid {os.getuid()}"
