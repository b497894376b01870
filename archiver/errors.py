"""The exception tree. Every message names the cause and the next step."""

import errno
import os
import re
from collections.abc import Iterable
from difflib import get_close_matches

HOW_TO_REPAIR = "`archiver repair --from COPY` puts it back from a backup or a mirror."
_SECRET_VARIABLES = (
    *("BLAND_API_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"),
    "AWS_CONTAINER_AUTHORIZATION_TOKEN",
)
_SHORTEST_SECRET = 8  # Anything shorter is a dummy, and would match ordinary text.
_PASSWORD_IN_A_URL = re.compile(r"(?<=://)[^\s/:@]*:[^\s/]*@")
_NEXT_STEPS = {
    errno.ENOSPC: "Free some space on that disk",
    errno.EDQUOT: "Free some space on that disk, or raise this user's quota",
    errno.EFBIG: "Raise the limit on a file's size (`ulimit -f`)",
    errno.EROFS: "Mount it for writing or choose another place",
    errno.EACCES: "Check its owner and its permissions",
    errno.EPERM: "Check its owner and its permissions",
    errno.ENOENT: "Check the path, and that its volume is mounted",
    errno.ENOTDIR: "Check the path: a part of it is a file",
    errno.EISDIR: "Name a file, not a folder",
    errno.EEXIST: "Move it away or choose another name",
    errno.ELOOP: "Check the symbolic links in the path",
    errno.ENAMETOOLONG: "Choose a shorter path",
    errno.EMFILE: "Raise the limit on open files (`ulimit -n`)",
    errno.ENOMEM: "Give the process more memory",
    errno.EIO: "Look in the system's log for a failing disk or mount",
    errno.ESTALE: "Mount that file system again",
}
_other_secrets: set[str] = set()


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


def describe(error: BaseException) -> str:
    """The error as a user is told it."""
    return without_secrets(_explain(error))


def _explain(error: BaseException) -> str:
    if isinstance(error, DamagedFileError):
        if error.is_evidence:
            return f"{error} {HOW_TO_REPAIR}"
        return f"{error} It is only derived from the records: `archiver rebuild` makes it again now."
    if isinstance(error, OSError):
        place = f" ({error.filename})" if error.filename else ""
        return f"{str(error.strerror or error).rstrip('.')}{place}. {next_step(error)}, and run again."
    if isinstance(error, MemoryError):
        return f"Out of memory. {_NEXT_STEPS[errno.ENOMEM]}, and run again."
    return str(error)


def next_step(error: OSError) -> str:
    return _NEXT_STEPS.get(error.errno or 0, "Put that right")


def is_interruption(error: BaseException | None) -> bool:
    """Whether Ctrl-C or SIGTERM is behind it. DuckDB turns one that arrives during a query into a RuntimeError."""
    if isinstance(error, KeyboardInterrupt) or (isinstance(error, RuntimeError) and str(error) == "Query interrupted"):
        return True
    return error is not None and is_interruption(error.__cause__)


def keep_secret(secret: str) -> None:
    """Have `without_secrets` remove a secret that did not come from the environment."""
    _other_secrets.add(secret)


def without_secrets(text: str) -> str:
    """Libraries and servers quote what they were given, so every message passes through here."""
    for secret in (*_other_secrets, *(os.environ.get(name, "") for name in _SECRET_VARIABLES)):
        for part in secret.split():  # A line break in it may be shown as an escape.
            if len(part) >= _SHORTEST_SECRET:
                text = text.replace(part, "[secret removed]")
    return _PASSWORD_IN_A_URL.sub("[secret removed]@", text)


def nearest_hint(name: str, known: Iterable[str], otherwise: str) -> str:
    """The next step after a name that is not known."""
    nearest = get_close_matches(name, list(known), n=1)
    return f"Did you mean `{nearest[0]}`?" if nearest else otherwise
