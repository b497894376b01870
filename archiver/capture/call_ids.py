"""Lists of call ids as people save them: one per line, or a CSV with a column for them."""

import csv
import io
import re

from archiver.bland.shapes import is_uuid
from archiver.errors import UsageError

MOST_BYTES = 64 << 20
_ANY_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_HEADINGS = ("callid", "callids", "cid", "call", "calls", "id")
_PADDING = " \t\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}'\"=“”\x1a"


def parse_call_ids(text: str, name: str) -> list[str]:
    try:
        rows = _rows(text)
    except csv.Error as error:
        raise UsageError(f"{name} is not a readable list or CSV ({error}). Check that it is the right file.") from None
    first = next((at for at, (_, cells) in enumerate(rows) if any(map(is_uuid, cells))), len(rows))
    column, heading_at = _column(rows[:first], rows[first:], name)
    start = first if heading_at is None else heading_at + 1
    # Above the first id may stand a title, but a mistyped id there must not pass for one.
    suspects = [row for row in rows[:start] if re.fullmatch(r"[0-9a-fA-F-]{30,}", row[1][0])]
    ids = []
    for line, cells in suspects + rows[start:]:
        if heading_at is not None and cells == rows[heading_at][1]:
            continue
        for cell in filter(None, cells if column is None else cells[column : column + 1]):
            if not is_uuid(cell):
                raise UsageError(f"{name}, line {line}: {cell[:60]!r} is not a call id (a UUID). Correct or remove it.")
            ids.append(cell.lower())
    if not ids and rows and heading_at is None:
        raise UsageError(f"{name} holds no call id. Give one UUID a line, or a CSV with a call_id column.")
    return list(dict.fromkeys(ids))


def _rows(text: str) -> list[tuple[int, list[str]]]:
    """Rows that hold anything, with their line numbers. The separator is what stands next to an id."""
    beside = re.search(rf"([,;\t|])[ \"'=]*{_ANY_UUID.pattern}|{_ANY_UUID.pattern}[ \"']*([,;\t|])", text, re.I)
    separator = (beside[1] or beside[2]) if beside else ","
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    csv.field_size_limit(MOST_BYTES)  # Bland's own exports hold whole transcripts.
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
    if not titled and all(is_uuid(cell) for _, cells in below for cell in cells if cell):
        return None, None
    if len(columns) > 1 or (titled and not all("call" in "".join(above[-1][1][n : n + 1]).lower() for n in columns)):
        raise UsageError(f"{name} does not say which column holds the call ids. Head that column call_id.")
    return min(columns, default=None), None
