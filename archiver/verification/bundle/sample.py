"""Drawing a bundle's sample again from its seed and its population. how-to-verify.txt gives the rule."""

import hashlib
import heapq
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from archiver.errors import CheckFailedError
from archiver.text import plural
from archiver.verification.bundle import layout
from archiver.verification.bundle.rows import Row, read_rows
from archiver.verification.report import Verdict

_KEYS = {
    "audit_trail": ("test_run_id", "call_id", "value_id", "revision"),
    "production_results": ("record_seq", "call_id", "disposition_id", "value_id"),
}


def check_sample(bag: Path, info: layout.Info, verdict: Verdict) -> None:
    population = sum(1 for _ in _population(bag))
    drawn = heapq.nsmallest(info.sample, _population(bag), key=lambda identity: _sha256(f"{info.seed}:{identity}"))
    if Counter(drawn) != Counter(_identity(row, info) for row in read_rows(bag, info)):
        verdict.fail(f"The rows are not those that the seed draws from {layout.POPULATION}.")
    verdict.facts = {"seed": info.seed, "sample": info.sample, "population": population}
    verdict.conclude(
        f'The seed "{info.seed}" draws just these {plural(len(drawn), "row")} from the {population:,} listed. '
        "Check that it is your seed. That the list is whole rests on the bundle's signature."
    )


def _population(bag: Path) -> Iterator[str]:
    before = ""
    with (bag / layout.POPULATION).open(encoding="ascii", newline="") as stream:
        for number, line in enumerate(stream, 1):
            if line <= before or not re.fullmatch("[0-9a-f]{64}\n", line):
                raise CheckFailedError(f"{layout.POPULATION}, line {number} is repeated, out of order or no identity.")
            before = line
            yield line.strip()


def _identity(row: Row, info: layout.Info) -> str:
    if info.table == "audit_trail" and row["record_hash"]:
        return str(row["record_hash"])
    key = ("" if row[name] is None else str(row[name]) for name in _KEYS[info.table])
    return _sha256("/".join([info.archive, *key]))


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
