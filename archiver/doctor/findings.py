"""What the doctor found, in words that are safe to paste into a bug report."""

import os
import re
from typing import Literal

from msgspec import Struct

from archiver.config import Config
from archiver.errors import describe

Result = Literal["passed", "failed", "could not check", "confirmed", "contradicted", "could not be tested"]

_PATH_VARIABLES = ("BLAND_API_KEY_FILE", "SSL_CERT_FILE", "SSL_CERT_DIR")
_PRIVATE = {
    r"(?<=answered )(\w+) \(.*\)": r"\1",  # A server's own words can name anything.
    r"\b\w+://(?!HOST|BUCKET|api\.bland\.ai)\S*[\w/]": "[address]",
    r"(?<!\w)(['\"]).*?\1(?!\w)": "[text]",
    r"(?<![\w.:/])(?:~|\.{1,2}|\[path\])?/[^\s,:;()`]*[\w/]": "[path]",
    r"SHA256:\S*[\w+/]": "[key]",
    r"\b[0-9a-fA-F]{8}[0-9a-fA-F-]{8,}\b": "[id]",
}


class Finding(Struct, frozen=True):
    result: Result
    text: str
    applies: bool = True
    """False for something that the organization does not use, so that nothing rests on it."""

    @property
    def is_fault(self) -> bool:
        return self.result in ("failed", "contradicted")

    @property
    def is_open(self) -> bool:
        return self.applies and self.result in ("could not check", "could not be tested")


def confirmed(text: str) -> Finding:
    return Finding("confirmed", text)


def contradicted(text: str) -> Finding:
    return Finding("contradicted", text)


def untested(text: str, applies: bool = True) -> Finding:
    return Finding("could not be tested", text, applies)


def anonymous(error: Exception, *private: object) -> str:
    """An error's message without paths, addresses, ids, quoted text or anything in `private`."""
    text = describe(error)
    named = [*map(str, private), *(os.environ.get(name, "").strip() for name in _PATH_VARIABLES)]
    for name in sorted(named, key=len, reverse=True):
        if len(name) > 1:
            text = text.replace(name, "[path]" if name.startswith("/") else "[address]")
    for pattern, replacement in _PRIVATE.items():
        text = re.sub(pattern, replacement, text)
    return text


def paths_of(config: Config) -> list[object]:
    """For `anonymous`, whose patterns cannot tell where a path with a space in it ends."""
    named = [config.path, config.archive, config.signing_key, config.signers]
    named += [config.timestamps.certificates] if config.timestamps else []
    return [place for path in named for spelled in (path, path.resolve()) for place in (spelled, *spelled.parents)]
