"""Making a bundle."""

from pathlib import Path

import msgspec

from archiver.errors import UsageError
from archiver.export.bundle.cover import cover_sheet
from archiver.export.formats import write_csv, write_jsonl
from archiver.export.job import Export
from archiver.store.entries import entry_path
from archiver.store.signing import read_signed_entry
from archiver.verification.bundle import layout
from archiver.verification.proofs import prove_records
from archiver.version import VERSION

_CITED = """
    SELECT record_seq FROM annotation_revisions_history
    WHERE record_hash IN (SELECT unnest([record_hash, previous_record_hash]) FROM bundled WHERE NOT erased)
"""


def write_bundle(export: Export) -> int:
    """Write the selected revisions, with their proofs, to the export's output. Returns the number of rows."""
    if export.selection.table_name != "audit_trail":
        raise UsageError("A bundle holds the audit trail. Omit --table and --query.")
    archive, log, public_key = export.archive, export.archive.log, export.public_key
    rows = export.rows()
    rows.create_view("bundled")
    with export.staged_directory() as bag:
        (bag / layout.entry_file(0)).parent.mkdir(parents=True)
        with (bag / layout.CSV).open("wb") as stream:
            count = write_csv(rows, stream)
        with (bag / layout.JSONL).open("wb") as stream:
            write_jsonl(rows, stream)
        head = log.snapshot_entry(archive.snapshot).number
        entries = {head}
        with (bag / layout.PROOFS).open("wb") as stream:
            for proof in prove_records(log, (seq for (seq,) in archive.sql(_CITED).fetchall())):
                stream.write(msgspec.json.encode(proof) + b"\n")
                entries.add(proof.entry)
        for number in entries:
            read_signed_entry(log.document(number), entry_path(number))
            (bag / layout.entry_file(number)).write_bytes(log.document(number))
        (bag / layout.COVER).write_bytes(cover_sheet(export).encode())
        (bag / layout.INSTRUCTIONS).write_bytes(Path(__file__).with_name("how-to-verify.txt").read_bytes())

        payload = layout.files_under(bag, "data")
        info = {
            "Bag-Software-Agent": f"archiver {VERSION}",
            "Payload-Oxum": f"{sum((bag / name).stat().st_size for name in payload)}.{len(payload)}",
            "Archive-Id": archive.id,
            "Archive-Snapshot": archive.snapshot,
            "Archive-Entry": head,
            "Signing-Key": public_key,
        }
        (bag / layout.DECLARATION).write_bytes(b"BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n")
        (bag / layout.INFO).write_bytes("".join(f"{name}: {value}\n" for name, value in info.items()).encode())
        (bag / layout.MANIFEST).write_bytes(layout.manifest_of(bag, payload))
        tags = layout.manifest_of(bag, [layout.DECLARATION, layout.INFO, layout.MANIFEST])
        (bag / layout.TAG_MANIFEST).write_bytes(tags)
        (bag / layout.SIGNATURE).write_bytes(export.sign(tags))
    return count
