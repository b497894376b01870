"""Call ids: in lists as people save them, and inside records that are not about one known call."""

import base64
import binascii
import csv
import io
import re
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from archiver.bland.shapes import ids_in, is_uuid, normal_call_id
from archiver.errors import UsageError
from archiver.text_files import decode_text

_MOST_BYTES = 64 << 20
_ANY_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_MISTYPED_UUID = re.compile(r"[0-9a-fA-F-]{30,}|\w{7,9}(?:-\w{3,5}){3}-?\w*")
# A text conversation's id need not be a UUID. This takes `conv_12ab`, and no plain word, number or date.
_OTHER_ID = re.compile(r"(?=.*\d)(?=.*[g-zG-Z_])[A-Za-z][\w-]{5,99}", re.ASCII)
_WORD_WITH_A_DIGIT = re.compile(r"(?<![\w-])[A-Za-z][A-Za-z_-]*+\d[\w-]*+", re.ASCII)
_IN_BASE64 = re.compile(rb'\{"base64":"([^"]*)"\}')
_CALL_ID_FIELD = re.compile(rb'"(?:callId|call_id)"\s*:\s*"([^"\\]+)"')
_HEADINGS = ("callid", "callids", "cid", "call", "calls", "id")
_PADDING = " \t\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}'\"=“”\x1a"


def read_call_ids(source: Path | BinaryIO) -> list[str]:
    """The ids in a file, each once: one a line, or a CSV with a column for them."""
    if isinstance(source, Path):
        try:
            with source.open("rb") as stream:
                return read_call_ids(stream)
        except OSError as error:
            raise UsageError(f"Cannot read {source}: {error.strerror}. Check the path.") from None
    name = str(getattr(source, "name", "<stdin>"))
    # Ids are ASCII, so what a spreadsheet did to the other columns does not matter.
    return parse_call_ids(decode_text(source.read(_MOST_BYTES + 1), name, _MOST_BYTES, errors="replace"), name)


def is_call_id(text: str) -> bool:
    """Whether a list may hold it."""
    return is_uuid(text) or bool(_OTHER_ID.fullmatch(text) and not _MISTYPED_UUID.fullmatch(text))


def parse_call_ids(text: str, name: str) -> list[str]:
    try:
        rows = _rows(text)
    except csv.Error as error:
        raise UsageError(f"{name} is not a readable list or CSV ({error}). Check that it is the right file.") from None
    first = next((at for at, (_, cells) in enumerate(rows) if _holds_an_id(cells)), len(rows))
    column, heading_at = _column(rows[:first], rows[first:], name)
    start = first if heading_at is None else heading_at + 1
    # Above the first id may stand a title, but a mistyped id there must not pass for one.
    suspects = [row for row in rows[:start] if _MISTYPED_UUID.fullmatch(row[1][0])]
    ids = []
    for line, cells in suspects + rows[start:]:
        if heading_at is not None and cells == rows[heading_at][1]:
            continue
        for cell in filter(None, cells if column is None else cells[column : column + 1]):
            if not is_call_id(cell):
                raise UsageError(f"{name}, line {line}: {cell[:60]!r} is not a call id. Correct or remove it.")
            ids.append(normal_call_id(cell))
    if not ids and rows and heading_at is None:
        raise UsageError(f"{name} holds no call id. Give one id a line, or a CSV with a call_id column.")
    return list(dict.fromkeys(ids))


def _holds_an_id(cells: list[str]) -> bool:
    """Beside other cells, only a UUID is surely an id."""
    return any(map(is_uuid, cells)) or (len(cells) == 1 and is_call_id(cells[0]))


def _rows(text: str) -> list[tuple[int, list[str]]]:
    """Rows that hold anything, with their line numbers. The separator is what stands next to an id."""
    beside = re.search(rf"([,;\t|])[ \"'=]*{_ANY_UUID.pattern}|{_ANY_UUID.pattern}[ \"']*([,;\t|])", text, re.I)
    separator = (beside[1] or beside[2]) if beside else ","
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    csv.field_size_limit(_MOST_BYTES)  # Bland's own exports hold whole transcripts.
    rows = []
    for written in reader:
        cells = [cell.strip(_PADDING) for cell in written]
        if len(cells) == 1 and all(map(is_uuid, cells[0].split())):
            cells = cells[0].split()
        if any(cells) and not (cells[0].startswith("#") and len(cells) == 1):
            rows.append((reader.line_num, cells))
    return rows


def _column(
    above: list[tuple[int, list[str]]], below: list[tuple[int, list[str]]], name: str
) -> tuple[int | None, int | None]:
    """The ids' column (None for every cell), and the place of the row of headings if one names it."""
    for heading in _HEADINGS:
        for at, (line, cells) in reversed(list(enumerate(above))):
            matches = [n for n, cell in enumerate(cells) if re.sub(r"[^a-z]", "", cell.lower()) == heading]
            if len(matches) > 1:
                raise UsageError(f"{name}, line {line}: two columns are named {cells[matches[0]]!r}. Remove one.")
            if matches:
                return (matches[0] if len(cells) > 1 else None), at
    columns = {n for _, cells in below for n, cell in enumerate(cells) if is_uuid(cell)}
    titled = bool(above) and len(list(filter(None, above[-1][1]))) > 1
    is_plain = all(len(cells) == 1 or all(map(is_uuid, filter(None, cells))) for _, cells in below)
    if is_plain and not titled:
        return None, None
    if len(columns) > 1 or (titled and not all("call" in "".join(above[-1][1][n : n + 1]).lower() for n in columns)):
        raise UsageError(f"{name} does not say which column holds the call ids. Head that column call_id.")
    return min(columns, default=None), None


def mentioned_ids(text: str) -> set[str]:
    """Each word of the text that has the form of a call id."""
    uuids = {found.lower() for found in _ANY_UUID.findall(text)}
    return uuids | set(filter(is_call_id, _WORD_WITH_A_DIGIT.findall(_ANY_UUID.sub(" ", text))))


def ids_in_unreadable(body: bytes) -> set[str]:
    """Whatever could be a whole call id in an `unreadable` record, which may be in base64."""
    return ids_in(as_received(body))


def owners_of_unreadable(body: bytes) -> set[str]:
    """The calls that an `unreadable` record says that it is about."""
    return {normal_call_id(found.decode(errors="replace")) for found in _CALL_ID_FIELD.findall(as_received(body))}


def as_received(body: bytes) -> bytes:
    """The bytes that Bland sent for an `unreadable` record."""
    if match := _IN_BASE64.fullmatch(body):
        with suppress(binascii.Error):
            return base64.b64decode(match[1])
    return body
