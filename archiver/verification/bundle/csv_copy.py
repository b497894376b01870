"""Comparing a bundle's CSV with its JSON Lines, cell by cell, however its release guarded against formulas."""

import csv
import json
import re
import sys
from itertools import zip_longest
from pathlib import Path

from archiver.verification.bundle import layout
from archiver.verification.bundle.rows import read_rows, spelled
from archiver.verification.report import Verdict

# The apostrophes that keep a spreadsheet from running a cell, or the part of one after a separator.
_GUARD = re.compile("""(?:^|(?<=[;\t\r\n]))'+(?=[ "]*[-=+@\t\r\n\uff1d\uff0b\uff0d\uff20])""")


def check_csv(bag: Path, info: layout.Info, verdict: Verdict) -> None:
    name = layout.rows_file(info.table, "csv")
    csv.field_size_limit(sys.maxsize)
    with (bag / name).open(encoding="utf-8-sig", newline="") as stream:
        lines = csv.reader(stream, strict=True)
        header = next(lines, [])
        for number, (cells, row) in enumerate(zip_longest(lines, read_rows(bag, info)), 1):
            if cells is None or row is None or header != list(row) or len(cells) != len(header):
                verdict.fail(f"{name} does not have the rows and columns of the JSON Lines, from row {number} on.")
                return
            for cell, (column, value) in zip(cells, row.items(), strict=True):
                if cell != value and not _spells(cell, value, is_json=column.endswith("value")):
                    verdict.fail(f"{name}, row {number}: {column} is not what the JSON Lines say.")


def _spells(cell: str, value: object, is_json: bool) -> bool:
    if value is None:
        return cell == "" or (is_json and cell == "null")
    if isinstance(value, int | float) and cell == str(value).lower():
        return True
    if isinstance(value, str) and _GUARD.sub("", cell) == _GUARD.sub("", value):
        return True
    if isinstance(value, str) and not is_json:
        return False
    try:
        return _bare(json.loads(cell)) == _bare(value)
    except ValueError:
        return False


def _bare(value: object) -> str:
    return re.sub(";'+", ";", spelled(value))
