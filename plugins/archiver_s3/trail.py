"""Publishing selected rows with a signed manifest."""

import hashlib
import io
import tempfile
from contextlib import suppress
from typing import IO

import msgspec

import archiver
from archiver_s3.bucket import Bucket, sha256_of

MANIFEST = "manifest.json"
_MOST_BYTES_IN_MEMORY = 16 << 20


def publish(export: archiver.Export, bucket: Bucket) -> str:
    archive, suffix = export.archive, bucket.settings.format or "jsonl"
    key, rows, subject = export.public_key, export.rows(), export.selection.table_name or "query"
    name = f"{subject}.{suffix}"
    snapshot_folder = f"snapshot-{archive.snapshot:09}"
    # A listing fails with a reason where HEAD gives none, and does so before the rows are written out.
    next(bucket.names(f"{snapshot_folder}/"), None)
    with tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY) as data:
        try:
            count = archiver.write_csv(rows, data) if suffix == "csv" else archiver.write_jsonl(rows, data)
        except OSError as error:
            raise archiver.ArchiverError(
                f"The rows are gathered in a temporary file before they go up, and that failed ({error.strerror}). "
                "Set TMPDIR to a writable folder with room."
            ) from error
        size = data.tell()
        data.seek(0)
        sha256 = sha256_of(data)
        facts = {
            "format": 1,
            "archive": archive.id,
            "snapshot": archive.snapshot,
            "snapshot_hash": archive.snapshot_hash,
            "snapshot_time": archive.snapshot_time,
            "selection": msgspec.to_builtins(export.selection) | {"table": export.selection.table_name},
            "files": [{"path": name, "sha256": sha256, "size": size, "rows": count}],
            "key": key,
        }
        manifest = msgspec.json.format(msgspec.json.encode(facts)) + b"\n"
        # The manifest names the folder: a repeat lands on itself, and any other selection or content beside it.
        folder = f"{snapshot_folder}/{subject}-{hashlib.sha256(manifest).hexdigest()[:16]}"
        written = [_add(bucket, f"{folder}/{name}", data, sha256)]
    for name, content in ((f"{MANIFEST}.sig", export.sign(manifest)), (MANIFEST, manifest)):
        written.append(_add(bucket, f"{folder}/{name}", io.BytesIO(content), hashlib.sha256(content).hexdigest()))
    return f"{archiver.plural(count, 'row')} {'in' if any(written) else 'already in'} {folder}/"


def _add(bucket: Bucket, name: str, stream: IO[bytes], sha256: str) -> bool:
    """False if it is there already."""
    found = bucket.sha256(name)
    if found is None:
        with suppress(FileExistsError):
            bucket.create(name, stream, sha256)
            return True
    if found != sha256:
        raise archiver.ArchiverError(
            f"{bucket.url}/{name} exists with other content, and was left as it is. "
            "Find out who changed it, and export to another prefix."
        )
    return False
