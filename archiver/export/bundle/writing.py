"""Making a bundle."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import batched
from pathlib import Path

import msgspec

from archiver.errors import DamagedFileError, UsageError
from archiver.export.bundle.cited import cited_records
from archiver.export.bundle.cover import cover_sheet
from archiver.export.bundle.instructions import instructions
from archiver.export.formats import batches, write_csv, write_jsonl
from archiver.export.job import Export
from archiver.store.log import Log
from archiver.tables.engine import DEFAULT_MEMORY
from archiver.text_files import read_text
from archiver.verification import checkpoint
from archiver.verification.bundle import layout
from archiver.verification.bundle.history import write_links
from archiver.verification.proofs import prove_inclusion, prove_records
from archiver.verification.report import Report
from archiver.verification.timestamps import covering_timestamp
from archiver.verification.verify import verify_archive
from archiver.version import VERSION

_PROOFS_AT_ONCE = 50_000


def write_bundle(export: Export, checkpoints: Path | None = None) -> int:
    """Write the selected rows, with their proofs, to the export's output. Returns the number of rows.

    `checkpoints` is a file of those that the auditor holds.
    """
    table = _table_of(export)
    export = replace(export, selection=replace(export.selection, table=layout.VIEWS[table]))
    archive, selection, log, public_key = export.archive, export.selection, export.archive.log, export.public_key
    against = read_text(checkpoints, checkpoint.MOST_BYTES, errors="replace") if checkpoints else None
    if not archive.in_pieces:  # The rows are read many times, and this keeps them in a file.
        archive.start_afresh(DEFAULT_MEMORY, in_pieces=True)
    export.rows(deletions=False).create_view("bundled")
    _refuse_unless_sound(export, against)
    head = log.snapshot_entry(archive.snapshot).number
    held = [] if against is None else [found.entry for found, _ in checkpoint.read_checkpoints(against)]

    with export.staged_directory() as bag:
        (bag / layout.ENTRIES).mkdir(parents=True)
        count = _write_rows(export, bag, table)
        entries = {head, *_write_proofs(export, bag)}
        if stamp := covering_timestamp(log, head):
            assert stamp.timestamp
            (bag / layout.TIMESTAMP).write_bytes(stamp.timestamp.token)
            entries |= {stamp.number - 1, stamp.number}
        for number in entries:
            (bag / layout.entry_file(number)).write_bytes(log.document(number))
        linked = [*entries, *held, _last_entry_of(log, archive.snapshot)]
        write_links(bag, log, min(linked), max(linked))
        info = layout.Info(
            software=f"archiver {VERSION}",
            size="",
            archive=archive.id,
            snapshot=archive.snapshot,
            entry=head,
            key=public_key,
            layout=layout.LAYOUT,
            table=table,
            redacted=", ".join(selection.redact),
            sample=selection.sample or 0,
            seed=selection.seed or "",
        )
        (bag / layout.COVER).write_bytes(cover_sheet(export, range(min(linked), max(linked) + 1)).encode())
        (bag / layout.INSTRUCTIONS).write_bytes(instructions(info, stamp).encode())
        _seal(export, bag, info)
    return count


def _table_of(export: Export) -> str:
    for table, view in layout.VIEWS.items():
        if export.selection.table_name in (table, view):
            return table
    raise UsageError("A bundle holds the audit trail or, with --table production_results, what Bland answered.")


def _refuse_unless_sound(export: Export, against: str | None) -> None:
    """A bundle is signed, so it is never made from an archive that is known to be damaged."""
    archive = export.archive
    verdicts = verify_archive(archive.path, None, against, corrections_only=True).verdicts
    Report({name: verdicts[name] for name in ("chain", "checkpoint")}).raise_unless_ok()
    tables = verdicts["tables"]
    if tables.result not in ("passed", "reported") and any(archive.sources.published.values()):
        # The export then starts again from the records.
        raise DamagedFileError("tables/", f"could not be relied on: {(*tables.faults, tables.summary)[0]}")


def _last_entry_of(log: Log, snapshot: int) -> int:
    """A checkpoint of a snapshot may be of a packing, a hold or any other entry that came before the next one."""
    return log.head.number if snapshot == log.head.snapshot else log.snapshot_entry(snapshot + 1).number - 1


def _write_rows(export: Export, bag: Path, table: str) -> int:
    rows = export.archive.sql("FROM bundled")
    with (bag / layout.rows_file(table, "csv")).open("wb") as stream:
        count = write_csv(rows, stream)
    with (bag / layout.rows_file(table, "jsonl")).open("wb") as stream:
        write_jsonl(rows, stream)
    if export.selection.sample:
        with (bag / layout.POPULATION).open("wb") as stream:
            for batch in batches(export.population()):
                stream.write(_lines(batch.column(0).to_pylist()))
    return count


def _lines(texts: Iterable[str]) -> bytes:
    return "".join(f"{text}\n" for text in texts).encode()


def _write_proofs(export: Export, bag: Path) -> set[int]:
    """Returns the entries that they lead to."""
    log, cited, entries = export.archive.log, cited_records(export.archive, export.selection), set()
    with (bag / layout.PROOFS).open("wb") as stream, (bag / layout.DEFINITIONS).open("wb") as definitions:
        for proof in _a_few_at_a_time(prove_records, log, cited.shown):
            stream.write(msgspec.json.encode(proof) + b"\n")
            definitions.write(layout.definition_line(proof))
            entries.add(proof.entry)
    if "text" in export.selection.redact:
        with (bag / layout.WITHHELD).open("wb") as stream:
            for inclusion in _a_few_at_a_time(prove_inclusion, log, cited.withheld):
                stream.write(msgspec.json.encode(inclusion) + b"\n")
                entries.add(inclusion.entry)
    return entries


def _a_few_at_a_time[T](
    prove: Callable[[Log, Iterable[int]], Iterator[T]], log: Log, seqs: Iterable[int]
) -> Iterator[T]:
    """The paths of all the records that are proved together are in memory at once."""
    for some in batched(seqs, _PROOFS_AT_ONCE, strict=False):
        yield from prove(log, some)


def _seal(export: Export, bag: Path, info: layout.Info) -> None:
    payload = layout.files_under(bag, "data")
    info.size = f"{sum((bag / name).stat().st_size for name in payload)}.{len(payload)}"
    (bag / layout.DECLARATION).write_bytes(b"BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n")
    (bag / layout.INFO).write_bytes(info.as_bytes())
    (bag / layout.MANIFEST).write_bytes(layout.manifest_of(bag, payload))
    tags = layout.manifest_of(bag, [layout.DECLARATION, layout.INFO, layout.MANIFEST])
    (bag / layout.TAG_MANIFEST).write_bytes(tags)
    (bag / layout.SIGNATURE).write_bytes(export.sign(tags))
