"""What a bundle's proven records say, worked out by the same steps and views as an archive's tables."""

import io
import uuid
from collections.abc import Iterator
from contextlib import closing
from itertools import batched
from pathlib import Path

import duckdb
import msgspec
import pyarrow as pa

from archiver.store.entries import Entry
from archiver.store.records import Record, to_arrow
from archiver.tables import engine
from archiver.tables.definitions import declarations
from archiver.tables.large_rows.pieces import Pieces
from archiver.tables.sources import Sources
from archiver.tables.views import Views
from archiver.tables.writing import DerivedFiles
from archiver.verification.bundle import layout
from archiver.verification.proofs import Inclusion, Proof
from archiver.verification.report import Verdict

_BATCH_BYTES = 4 << 20
_WITHHELD_AT_ONCE = 10_000


def create_views(
    connection: duckdb.DuckDBPyConnection,
    bag: Path,
    info: layout.Info,
    entries: dict[int, Entry],
    scratch: Path,
    verdict: Verdict,
) -> None:
    """Makes `proven`: the view that the bundle's rows are from, over nothing but the records whose proofs hold."""
    engine.make_repeatable(connection)  # One thread needs the least memory.
    definitions = io.BytesIO()
    with closing(DerivedFiles(lambda name: scratch / f"{name}-{uuid.uuid4().hex}")) as deriver:
        batch: list[Record] = []
        size = 0
        for proof in _that_hold(bag, layout.PROOFS, Proof, entries, verdict):
            definitions.write(layout.definition_line(proof))
            batch.append(proof.record())
            size += len(proof.body)
            if size >= _BATCH_BYTES:
                deriver.add(to_arrow(batch))
                batch, size = [], 0
        if batch:
            deriver.add(to_arrow(batch))
        paths = deriver.finish_files()
        paths |= deriver.blanks([table for table in declarations().steps if table not in paths])
    readable = bag / layout.DEFINITIONS
    if info.layout > 1 and readable.read_bytes() != definitions.getvalue():
        verdict.fail(f"{layout.DEFINITIONS} is not what the signed records say.")
    derived = {table: [path] for table, path in paths.items()}
    sources = Sources(scratch, {}, [], entries[info.entry].unread, derived=derived)
    view, views = layout.VIEWS[info.table], Views(connection, sources, info.snapshot, in_pieces=True)
    views.create([view, "disposition_versions"])
    rows = Pieces(connection, views, sources, scratch).set_down(view, ["record_seq"])
    connection.execute(f"CREATE TEMP VIEW proven AS FROM {rows}")


def create_withheld(
    connection: duckdb.DuckDBPyConnection, bag: Path, info: layout.Info, entries: dict[int, Entry], verdict: Verdict
) -> None:
    """Makes the table `withheld`: the records that are proven to exist, but are not shown."""
    connection.execute("CREATE TEMP TABLE withheld (record_seq BIGINT, record_hash TEXT, snapshot BIGINT)")
    found = _that_hold(bag, layout.WITHHELD, Inclusion, entries, verdict) if "text" in info.redacted else []
    rows = ({"seq": each.seq, "hash": each.record_hash, "snapshot": entries[each.entry].snapshot} for each in found)
    for some in batched(rows, _WITHHELD_AT_ONCE, strict=False):
        connection.from_arrow(pa.Table.from_pylist(list(some))).insert_into("withheld")


def _that_hold[AnyProof: Inclusion](
    bag: Path, name: str, kind: type[AnyProof], entries: dict[int, Entry], verdict: Verdict
) -> Iterator[AnyProof]:
    last = 0
    with (bag / name).open("rb") as stream:
        for number, line in enumerate(stream, 1):
            proof = msgspec.json.decode(line, type=kind)
            if proof.entry not in entries or not proof.holds_in(entries[proof.entry]):
                verdict.fail(f"{name}, line {number}: record {proof.seq} is not in log entry {proof.entry}.")
            elif proof.seq <= last:
                verdict.fail(f"{name}, line {number}: record {proof.seq} is repeated or out of order.")
            else:
                last = proof.seq
                yield proof
