"""Whom to trust, from OpenSSH's allowed-signers format. Never from a key found in the archive."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path

from archiver.errors import UsageError
from archiver.store.signing import KEY_TYPE
from archiver.text_files import read_text

PRINCIPAL = "archiver"
_MOST_BYTES = 1 << 20


@dataclass(frozen=True)
class Signer:
    key: str
    namespaces: tuple[str, ...] = ("*",)
    valid_after: datetime | None = None
    valid_before: datetime | None = None

    def allows(self, namespace: str, time: datetime) -> bool:
        matched = [pattern for pattern in self.namespaces if fnmatchcase(namespace, pattern.removeprefix("!"))]
        in_time = (self.valid_after or time) <= time <= (self.valid_before or time)
        return in_time and bool(matched) and not any(pattern.startswith("!") for pattern in matched)


def is_trusted(signers: Iterable[Signer], key: str, namespace: str, time: datetime) -> bool:
    return any(signer.key == key and signer.allows(namespace, time) for signer in signers)


def read_signers(path: Path) -> list[Signer]:
    return parse_signers(read_text(path, _MOST_BYTES), str(path))


def parse_signers(text: str, name: str) -> list[Signer]:
    """A bare public key, as in a .pub file, is read too."""
    signers = []
    for number, line in enumerate(text.splitlines(), 1):
        before, found, after = line.strip().partition(KEY_TYPE.decode())
        if not found or before.startswith("#") or before.endswith("sk-"):
            continue
        try:
            words = shlex.shlex(before, posix=True)
            words.whitespace, words.whitespace_split = " \t,", True
            options = {option.lower(): value for option, _, value in (word.partition("=") for word in words)}
            times = (_time(options.get(option)) for option in ("valid-after", "valid-before"))
            signer = Signer(f"{found} {after.split()[0]}", tuple(options.get("namespaces", "*").split(",")), *times)
        except (ValueError, IndexError):
            raise UsageError(f"{name}, line {number} is not an allowed-signers line. See ssh-keygen(1).") from None
        if "cert-authority" not in options:
            signers.append(signer)
    if not signers:
        raise UsageError(f"{name} names no Ed25519 key. Its lines look like: {PRINCIPAL} ssh-ed25519 AAAA...")
    return signers


def _time(text: str | None) -> datetime | None:
    if text is None:
        return None
    return datetime.strptime(text.upper().removesuffix("Z").ljust(14, "0"), "%Y%m%d%H%M%S").replace(tzinfo=UTC)
