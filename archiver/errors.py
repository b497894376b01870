"""The exception tree. Every message names the cause and the next step."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches

HOW_TO_REPAIR = "`archiver repair --from` a backup or a mirror puts it back."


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


class DamagedFileError(CheckFailedError):
    """One file is missing or is not as it was signed. `describe` adds the next step, which depends on the file."""

    def __init__(self, path: str, fault: str) -> None:
        super().__init__(f"{path} {fault}")
        self.path = path

    @property
    def is_evidence(self) -> bool:
        """False for a file that can be derived again."""
        return self.path.startswith(("log/", "records/"))


def describe(error: Exception) -> str:
    """The error as a user is told it."""
    if isinstance(error, DamagedFileError):
        if error.is_evidence:
            return f"{error} {HOW_TO_REPAIR}"
        return f"{error} It is only derived from the records: `archiver rebuild` makes it again now."
    if isinstance(error, OSError):
        place = f" ({error.filename})" if error.filename else ""
        steps = {
            errno.ENOSPC: "Free some space on that disk",
            errno.EACCES: "Check its owner and its permissions",
        }
        step = steps.get(error.errno or 0, "Check the disk's space and the permissions")
        return f"{error.strerror or error}{place}. {step}, and run again."
    return str(error)


def nearest_hint(name: str, known: Iterable[str], otherwise: str) -> str:
    """The next step after a name that is not known."""
    nearest = get_close_matches(name, list(known), n=1)
    return f"Did you mean `{nearest[0]}`?" if nearest else otherwise
