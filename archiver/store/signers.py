"""Whom to trust, from OpenSSH's allowed-signers format. Never from a key found in the archive.

A file means here what it means to `ssh-keygen -Y verify -I archiver`, with `-O verify-time` set to when the thing
was signed. Like ssh-keygen, this passes over a line that it cannot use. Unlike it, it keeps the reason.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path

from archiver.errors import UsageError
from archiver.text_files import read_bytes

PRINCIPAL = "archiver"
_MOST_BYTES = 1 << 20
_QUOTED = r'"(?:\\"|\\(?!")|[^"\\])*"'
_PRINCIPALS = re.compile(r'([^ \t\r"]*)(?:"([^"]*)"|[ \t\r])[ \t\r]*')
_OPTIONS = re.compile(rf'((?:{_QUOTED}|\\"|[^ \t"])*+)[ \t]+')
_OPTION = re.compile(rf"(?:cert-authority|(namespaces|valid-after|valid-before)=({_QUOTED}))?(?:\Z|,(?!\Z))", re.I)
_KEY = re.compile(r"ssh-ed25519[ \t]+(AAAAC3NzaC1lZDI1NTE5AAAAI[A-P][A-Za-z0-9+/]{42})\r*(?![^ \t])")
_TIME = re.compile(r"([0-9]{8}(?:[0-9]{4}(?:[0-9]{2})?)?)(Z|UTC)?", re.I)


@dataclass(frozen=True)
class Signer:
    key: str
    namespaces: tuple[str, ...] = ("*",)
    valid_after: datetime | None = None
    valid_before: datetime | None = None
    passed_over: str | None = None
    """Why the line that names this key gives it no trust."""

    def allows(self, namespace: str, time: datetime) -> bool:
        time = time.replace(microsecond=0)
        in_time = (self.valid_after or time) <= time <= (self.valid_before or time)
        return not self.passed_over and in_time and _matches(namespace, self.namespaces)


def is_trusted(signers: Iterable[Signer], key: str, namespace: str, time: datetime) -> bool:
    return any(signer.key == key and signer.allows(namespace, time) for signer in signers)


def read_signers(path: Path) -> list[Signer]:
    return parse_signers(read_bytes(path, _MOST_BYTES).decode(errors="replace"), str(path))


def parse_signers(text: str, name: str) -> list[Signer]:
    """Refuses a file that trusts no key that could have signed."""
    signers = []
    for number, whole_line in enumerate(text.split("\n"), 1):
        line = whole_line.partition("\0")[0].lstrip(" \t\r")
        if not line.startswith("#") and (key := _KEY.search(line)):
            try:
                signers.append(_parse_line(line))
            except ValueError as fault:
                reason = _unseen_fault(line) or str(fault)
                signers.append(Signer(f"ssh-ed25519 {key[1]}", passed_over=f"{name}, line {number} {reason}."))
    if all(signer.passed_over for signer in signers):
        fault_of_all = _unseen_fault(text) or "names no Ed25519 key in plain UTF-8 text"
        said = signers[0].passed_over if signers else f"{name} {fault_of_all}."
        raise UsageError(f"{said} A signers file has lines like: {PRINCIPAL} ssh-ed25519 AAAA...")
    return signers


def _unseen_fault(text: str) -> str | None:
    """Why text that looks right on the screen may not be. It words a refusal, and decides nothing."""
    if re.search("\xa0ssh-ed25519|ssh-ed25519\xa0", text):
        return "has a no-break space, which ssh-keygen does not take for a space. Type the spaces again"
    if re.search(r"\r[^\r\n]*ssh-ed25519", text):
        return "ends lines with a carriage return alone, which ssh-keygen does not read. Save it with LF or CRLF"
    return None


def _parse_line(line: str) -> Signer:
    if _KEY.match(line) or not (start := _PRINCIPALS.match(line)):
        raise ValueError(f"does not start with the name `{PRINCIPAL}`")
    principals, rest = start[1] + (start[2] or ""), line[start.end() :]
    if not _matches(PRINCIPAL, principals.split(",")):
        if principals.startswith("\ufeff"):
            raise ValueError("starts with a byte order mark, which ssh-keygen does not read. Save it without one")
        raise ValueError(f"is for `{principals}`, and not for `{PRINCIPAL}`")
    options: dict[str, str] = {}
    if not _KEY.match(rest) and (given := _OPTIONS.match(rest)):
        options, rest = _parse_options(given[1]), rest[given.end() :]
    if not (key := _KEY.match(rest)):
        raise ValueError("has something other than a name and options before its key")
    after, before = (_parse_time(options.get(option)) for option in ("valid-after", "valid-before"))
    if after and before and before <= after:
        raise ValueError("has a valid-before that is not later than its valid-after")
    return Signer(f"ssh-ed25519 {key[1]}", tuple(options.get("namespaces", "*").split(",")), after, before)


def _parse_options(text: str) -> dict[str, str]:
    options: dict[str, str] = {}
    while text:
        if not (option := _OPTION.match(text)):
            raise ValueError(f"has an option that ssh-keygen does not accept, at `{text}`")
        if option[1] is None and option[0].strip(","):
            raise ValueError("trusts the key only to certify others")
        if option[1]:
            if option[1].lower() in options:
                raise ValueError(f"has {option[1]} twice")
            options[option[1].lower()] = option[2][1:-1].replace('\\"', '"')
        text = text[option.end() :]
    return options


def _parse_time(text: str | None) -> datetime | None:
    """Without a Z, it is the local time of whoever checks."""
    if text is None:
        return None
    try:
        if spelled := _TIME.fullmatch(text):
            moment = datetime.strptime(spelled[1].ljust(14, "0"), "%Y%m%d%H%M%S")  # noqa: DTZ007
            moment = moment.replace(tzinfo=UTC) if spelled[2] else moment.astimezone(UTC)
            if moment.timestamp() > 0:
                return moment
    except ValueError, OverflowError:
        pass
    raise ValueError(f"has `{text}` where a time such as 20270131 or 202701311200Z belongs")


def _matches(name: str, patterns: Iterable[str]) -> bool:
    """OpenSSH's pattern lists: * and ? are wild, and a match with a pattern that starts with ! overrules the rest."""
    matched = [pattern for pattern in patterns if fnmatchcase(name, pattern.removeprefix("!").replace("[", "[[]"))]
    return bool(matched) and not any(pattern.startswith("!") for pattern in matched)
