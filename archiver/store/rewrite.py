"""Replacing record files: packing small ones, erasing records, and removing what was retired."""

import os
import re
import time
from collections.abc import Collection, Sequence

import msgspec

from archiver.store import files
from archiver.store.entries import RECORD_FILE_PATTERN, Entry, RecordFile, Rewrite
from archiver.store.log import Log
from archiver.store.parquet import plan_merges
from archiver.store.records import STUB_COLUMNS, Record, from_arrow, read_records, to_arrow
from archiver.store.writer import Writer

GRACE_SECONDS = 24 * 3600
"""How long a replaced file stays for readers that opened the archive before it was replaced."""
_MOST_SMALL_FILES = 48
_CLEARED = dict.fromkeys(name for name in Record.__struct_fields__ if name not in STUB_COLUMNS)


def pack(writer: Writer) -> None:
    """Merge small record files once they have piled up."""
    live = writer.record_files
    if runs := plan_merges([file.size for file in live], _MOST_SMALL_FILES):
        _rewrite(writer, [live[run.start : run.stop] for run in runs], erased=[])


def erase_records(writer: Writer, erased: Sequence[Record]) -> Entry:
    """Commit stubs in place of the given records, along with any records added to the writer."""
    holding = [f for f in writer.record_files if any(f.first <= record.seq < f.end for record in erased)]
    return _rewrite(writer, [[file] for file in holding], erased)


def _rewrite(writer: Writer, groups: Sequence[Sequence[RecordFile]], erased: Sequence[Record]) -> Entry:
    root = writer.log.root
    seqs = {record.seq for record in erased}
    writer.flush()
    for group in groups:
        writer.staged.finish_file()
        for rows in read_records(root, group):
            first = rows["seq"][0].as_py()
            if any(first <= seq < first + len(rows) for seq in seqs):
                rows = to_arrow([_stub(r) if r.seq in seqs else r for r in from_arrow(rows)])
            writer.staged.write(rows)
    retired = [file.path for group in groups for file in group]
    for path in retired:
        os.utime(root / path)  # Starts its day of grace.
    kept = [file for file in writer.record_files if file.path not in retired]
    entry = writer.commit(Rewrite(retired, kept, [record.hash.hex() for record in erased]))
    remove_unlisted(writer.log, writer.record_files, expired=True)
    return entry


def _stub(record: Record) -> Record:
    return msgspec.structs.replace(record, **_CLEARED)


def written_by(path: str) -> int | None:
    """The number of the entry that a record file was written for."""
    match = re.match(RECORD_FILE_PATTERN, path)
    return int(match[1]) if match else None


def remove_unlisted(log: Log, live: Collection[RecordFile], expired: bool = False) -> None:
    """Remove a killed run's files, those that an erasure left, and on request those past their grace.

    Anything else that the log does not list stays for `verify` to report.
    """
    listed = {file.path for file in live}
    removed = False
    for path in (f"records/{name}" for name in files.names_in(log.root / "records")):
        if path in listed or (number := written_by(path)) is None or number > log.head.number + 1:
            continue
        if (
            number > log.head.number
            or number < log.head.last_erasure
            or (expired and (log.root / path).stat().st_mtime < time.time() - GRACE_SECONDS)
        ):
            files.remove(log.root / path)
            removed = True
    if removed:
        files.sync(log.root / "records")
