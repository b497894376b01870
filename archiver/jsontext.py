"""JSON as bytes: what no parser will do for us."""

import json
import re
from decimal import Decimal
from typing import Any

MOST_NESTING = 200
ANY_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_BACKSLASH = ord("\\")  # A number is found several times as quickly as a string of one byte.
_ESCAPE = re.compile(
    rb"\\(?:\\|u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|(u[dD][89a-fA-F][0-9a-fA-F]{2}))"
)
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")


def without_lone_surrogates(text: bytes) -> bytes:
    """Put U+FFFD for each half of a split emoji, which parsers refuse. No byte changes its offset."""
    if _BACKSLASH not in text or not ANY_SURROGATE.search(text):
        return text
    return _ESCAPE.sub(lambda match: rb"\ufffd" if match[1] else match[0], text)


def nests_deeper_than(text: bytes, limit: int) -> bool:
    # Most objects have too few brackets to need a closer look. Deleting them is five times as quick as `count`.
    if len(text) - len(text.replace(b"{", b"").replace(b"[", b"")) <= limit:
        return False
    if _BACKSLASH in text:
        text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = text.translate(_AS_BRACKETS, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(structure.split(b'"')[::2])
    for _ in range(limit):
        if b"[" * (limit + 1) in brackets:
            return True
        if b"[]" not in brackets:
            return False
        brackets = brackets.replace(b"[]", b"")
    return b"[]" in brackets


def _number(digits: str) -> tuple[Decimal | str]:
    # In a tuple, so that 1 is not equal to true.
    try:
        return (Decimal(digits),)
    except ArithmeticError:
        return (digits,)


def _parse_exactly(text: bytes) -> Any:
    return json.loads(text, parse_int=_number, parse_float=_number)


def same_json(left: bytes, right: bytes) -> bool:
    """Equal but for key order, white space and the spelling of escapes and numbers."""
    return left == right or bool(_parse_exactly(left) == _parse_exactly(right))
