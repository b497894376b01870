"""The exception tree. Every message names the cause and the next step."""

from collections.abc import Iterable


class ArchiverError(Exception):
    """Something could not be done."""


class UsageError(ArchiverError):
    """An argument, query, input file or setting is wrong."""


class PartlyDoneError(ArchiverError):
    """Some of the work is done and kept; the rest failed."""


class LockedError(ArchiverError):
    """Another process is writing to the archive."""


class CheckFailedError(ArchiverError):
    """The archive is damaged, altered or stale."""


def nearest_hint(name: str, known: Iterable[str], otherwise: str) -> str:
    """The next step after a name that is not known."""
    from difflib import get_close_matches

    nearest = get_close_matches(name, list(known), n=1)
    return f"Did you mean `{nearest[0]}`?" if nearest else otherwise
