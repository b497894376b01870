"""Call ids: in lists as people save them, and inside records that are not about one known call."""

import base64
import binascii
import csv
import io
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from archiver.bland.shapes import ids_in, is_uuid, normal_call_id
from archiver.errors import UsageError
from archiver.text_files import name_of, read_stream, read_text

_MOST_BYTES = 64 << 20
_ANY_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_MISTYPED_UUID = re.compile(r"[0-9a-fA-F-]{30,}|\w{7,9}(?:-\w{3,5}){3}-?\w*")
_START_OF_A_UUID = re.compile(r"\b[0-9a-f]{8}[-\N{HYPHEN}-\N{EM DASH}][0-9a-f]{4}[-\N{HYPHEN}-\N{EM DASH}]", re.I)
_ID_OR_HEADING = rf"(?:{_ANY_UUID.pattern}|\bcall[ _-]?id\b)"
_SEPARATOR = re.compile(rf"([,;\t|])[ \"'=]*{_ID_OR_HEADING}|{_ID_OR_HEADING}[ \"']*([,;\t|])", re.I)
# A text conversation's id need not be a UUID. This takes `conv_12ab`, and no plain word, number or date.
_OTHER_ID = re.compile(r"(?=.*\d)(?=.*[g-zG-Z_])[A-Za-z][\w-]{5,99}", re.ASCII)
_WORD_WITH_A_DIGIT = re.compile(r"(?<![\w-])[A-Za-z][A-Za-z_-]*+\d[\w-]*+", re.ASCII)
_WORDS_APART = re.sub(rb"[^\w-]", b" ", bytes(range(256)))
_IN_BASE64 = re.compile(rb'\{"base64":"([^"]*)"\}')
_CALL_ID_FIELD = re.compile(rb'"(?:callId|call_id)"\s*:\s*"([^"\\]+)"')
_HEADINGS = ("callid", "callids", "cid", "call", "calls", "id")
_PADDING = " \t\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}'\"=“”\x1a"


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_call_ids(source: Path | BinaryIO) -> list[str]:
    """The ids in a file, each once: one a line, or a CSV with a column for them."""
    # Ids are ASCII, so what a spreadsheet did to the other columns does not matter.
    if isinstance(source, Path):
        return parse_call_ids(read_text(source, _MOST_BYTES, errors="replace"), str(source))
    return parse_call_ids(read_stream(source, _MOST_BYTES, errors="replace"), name_of(source))


def is_call_id(text: str) -> bool:
    """Whether a list may hold it."""
    return is_uuid(text) or bool(_OTHER_ID.fullmatch(text) and not _MISTYPED_UUID.fullmatch(text))


def parse_call_ids(text: str, name: str) -> list[str]:
    """An id that was passed over would be a call that is not erased or not held, so any doubt refuses the list."""
    rows = _rows(text, name)
    first = next((at for at, row in enumerate(rows) if _holds_an_id(row.cells)), len(rows))
    above, below = rows[:first], rows[first:]
    if found := _find_heading(above, name):
        heading_at, column = found
        heading, titles, body = rows[heading_at], rows[:heading_at], rows[heading_at + 1 :]
        _refuse_a_rival_column(heading, column, body, name)
        _refuse_ids_among(titles, name, are_above_a_heading=True)
        body = [row for row in body if row.cells != heading.cells]  # Files that were joined repeat it.
        ids = _ids_in(body, column if len(heading.cells) > 1 else None, name)
    else:
        _refuse_ids_among(above, name, are_above_a_heading=False)
        ids = _ids_in(below, _column_without_a_heading(above, below, name), name)
        if rows and not ids:
            raise UsageError(f"{name} holds no call id. Give one id a line, or a CSV with a call_id column.")
    return list(dict.fromkeys(ids))


def _rows(text: str, name: str) -> list[_Row]:
    """Those that hold anything. The separator is the first that stands next to the heading or to an id."""
    beside = _SEPARATOR.search(text)
    separator = (beside[1] or beside[2]) if beside else ","
    lines = (line.rstrip(" \r\n") + "\n" for line in io.StringIO(text, newline=""))
    # Unless it is strict, a stray quote swallows the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    csv.field_size_limit(_MOST_BYTES)  # Bland's own exports hold whole transcripts.
    rows, lines_read = [], 0
    try:
        for written in reader:
            lines_read = reader.line_num
            cells = [cell.strip(_PADDING) for cell in written]
            if len(cells) == 1 and all(map(is_call_id, cells[0].split())):
                cells = cells[0].split()
            if any(cells) and not (cells[0].startswith("#") and len(cells) == 1):
                rows.append(_Row(lines_read, cells))
    except csv.Error:
        raise UsageError(
            f"{name}, line {lines_read + 1}: a quote is not closed, or does not end its cell. Correct or remove it."
        ) from None
    return rows


def _holds_an_id(cells: list[str]) -> bool:
    """Beside other text, only a UUID is surely an id."""
    return any(map(is_uuid, cells)) or all(map(is_call_id, filter(None, cells)))


def _find_heading(above: list[_Row], name: str) -> tuple[int, int] | None:
    """The places of the row and of the cell that head the ids' column."""
    for heading in _HEADINGS:
        for at, (line, cells) in reversed(list(enumerate(above))):
            matches = [n for n, cell in enumerate(cells) if _letters(cell) == heading]
            if len(matches) > 1:
                raise UsageError(f"{name}, line {line}: two columns are named {cells[matches[0]]!r}. Remove one.")
            if matches:
                return at, matches[0]
    return None


def _letters(heading: str) -> str:
    return re.sub(r"[^a-z]", "", heading.lower())


def _refuse_a_rival_column(heading: _Row, column: int, body: list[_Row], name: str) -> None:
    """Beside a column of ids such as "Call UUID", one that is headed just "id" may be of something else."""
    if _letters(heading.cells[column]) == "id" and _columns_about_calls(heading.cells) & _columns_where(is_uuid, body):
        raise _unclear_column(name)


def _refuse_ids_among(titles: list[_Row], name: str, are_above_a_heading: bool) -> None:
    """A mistyped or annotated first id must not pass for a title. Above a heading, a title may quote an id."""
    for line, cells in titles:
        for cell in cells[:1] if are_above_a_heading else cells:
            if _MISTYPED_UUID.fullmatch(cell) or (not are_above_a_heading and _START_OF_A_UUID.search(cell)):
                raise _not_an_id(name, line, cell)


def _column_without_a_heading(above: list[_Row], below: list[_Row], name: str) -> int | None:
    """None if every cell is to be an id."""
    titles = above[-1].cells if above else []
    if len(list(filter(None, titles))) > 1:
        columns = _columns_where(is_uuid, below)
        if below and not (columns and columns <= _columns_about_calls(titles)):
            raise _unclear_column(name)
    elif all(len(cells) == 1 or all(map(is_uuid, filter(None, cells))) for _, cells in below):
        return None
    else:
        columns = _columns_where(lambda cell: is_call_id(cell) or bool(_MISTYPED_UUID.fullmatch(cell)), below)
    if len(columns) > 1:
        raise _unclear_column(name)
    return min(columns, default=None)


def _columns_about_calls(titles: list[str]) -> set[int]:
    return {n for n, title in enumerate(titles) if "call" in title.lower()}


def _columns_where(test: Callable[[str], bool], rows: list[_Row]) -> set[int]:
    return {n for row in rows for n, cell in enumerate(row.cells) if test(cell)}


def _ids_in(rows: list[_Row], column: int | None, name: str) -> list[str]:
    ids = []
    for line, cells in rows:
        if column is not None and column >= len(cells) and any(map(mentioned_ids, cells)):
            raise UsageError(f"{name}, line {line}: the id is not in column {column + 1}, with the rest. Move it.")
        for cell in filter(None, cells if column is None else cells[column : column + 1]):
            if not is_call_id(cell):
                raise _not_an_id(name, line, cell)
            ids.append(normal_call_id(cell))
    return ids


def _not_an_id(name: str, line: int, cell: str) -> UsageError:
    return UsageError(f"{name}, line {line}: {cell[:60]!r} is not a call id. Correct or remove it.")


def _unclear_column(name: str) -> UsageError:
    return UsageError(
        f"{name} does not say which column holds the call ids. Head that column call_id, or give one id a line."
    )


def mentioned_ids(text: str) -> set[str]:
    """Each word of the text that has the form of a call id."""
    # Patterns are slow over a long text, and most of its words are repeats or have only letters.
    words = set(text.encode(errors="replace").translate(_WORDS_APART).split())
    text = b" ".join([word for word in words if not word.isalpha()]).decode()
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
