"""Text for people: captured text made safe to show, counts with their nouns, and long lists cut short."""

import re
from collections.abc import Sequence

# Control codes, and the marks that reorder or break the text around them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str, keep: str = "") -> str:
    """Show control codes as escapes, other than those in `keep`."""
    return _UNSAFE.sub(lambda match: match[0] if match[0] in keep else _escape(match[0]), text)


def _escape(character: str) -> str:
    return {"\n": "\\n", "\t": "\\t", "\r": "\\r"}.get(character, f"\\u{ord(character):04x}")


def plural(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def in_a_line(items: Sequence[str], most: int = 10) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def bulleted(title: str, items: Sequence[str], most: int | None = None) -> str:
    shown = items[:most]
    rest = [f"and {len(items) - len(shown):,} more"] if len(items) > len(shown) else []
    return "\n  - ".join([title, *shown, *rest])
