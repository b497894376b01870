"""The receipt of an erasure. It names no call and no person who was erased, so it can be kept, and applied again."""

import hashlib
from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from archiver.errors import UsageError
from archiver.store import files
from archiver.text_files import read_text

_MOST_BYTES = 64 << 20


class ErasedCall(Struct):
    call_digest: Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
    records: dict[str, int] = {}
    """Versions of each kind that go."""
    record_seqs: list[int] = []
    mentions: int = 0
    already_erased: bool = False


class ErasedMember(Struct):
    user_id: str
    record_seqs: list[int] = []
    already_erased: bool = False


class Mention(Struct, frozen=True, order=True):
    """A record of something else that stays, though it names what was erased."""

    record_seq: int
    kind: str


class Receipt(Struct):
    archive: str
    erased: bool
    """False for a preview."""
    erased_by: str
    login: str
    reason: str
    calls: list[ErasedCall] = []
    members: list[ErasedMember] = []
    held: dict[str, int] = {}
    """How many of the calls or members that were asked for each hold keeps."""
    mentioned_in: list[Mention] = []
    damaged_files: list[str] = []
    """Record files that could not be read, and may have more of it."""
    entry: int | None = None
    entry_hash: str | None = None
    erased_at: datetime | None = None
    mirrors: list[str] = []
    """Those that were brought level."""
    out_of_reach: list[str] = []


def save_receipt(receipt: Receipt, folder: Path) -> Path:
    """It is named after its content, so that it never takes the place of another."""
    content = msgspec.json.format(msgspec.json.encode(receipt)) + b"\n"
    path = folder / f"erasure-{receipt.entry or 'repeated'}-{hashlib.sha256(content).hexdigest()[:8]}.json"
    owner = files.Owner.of(folder.parent)
    files.make_directory(folder, owner)
    staged = path.with_suffix(".part")
    files.remove(staged)
    with files.create(staged) as stream:
        stream.write(content)
    files.publish_over(staged, path, owner)
    return path


def read_receipt(path: Path, archive_id: str) -> Receipt:
    try:
        receipt = msgspec.json.decode(read_text(path, _MOST_BYTES), type=Receipt)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(
            f"{path} is not a receipt ({error}). Give the file that `erase` saved in receipts/, or its --json output."
        ) from None
    if not receipt.erased:
        raise UsageError(f"{path} is a preview, and nothing was erased by it. Give the receipt of the erasure.")
    if receipt.archive != archive_id:
        raise UsageError(f"{path} is a receipt of another archive ({receipt.archive}). Check the config.")
    return receipt
