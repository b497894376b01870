"""A signed statement of the log's head. Kept elsewhere, it shows what a chain cannot."""

from datetime import datetime
from typing import Annotated

import msgspec

from archiver.errors import CheckFailedError, UsageError
from archiver.store.entries import Count, PublicKey, entry_path
from archiver.store.log import Log
from archiver.store.signers import Signer, is_trusted
from archiver.store.signing import SigningKey, fingerprint, is_signed_document
from archiver.text import plural
from archiver.times import format_time, utc_now
from archiver.verification.checkpoint_text import find_checkpoints
from archiver.verification.report import Verdict

NAMESPACE = "archiver-checkpoint"
MOST_BYTES = 64 << 20
"""Of a file of checkpoints."""


class Checkpoint(msgspec.Struct):
    archive: str
    entry: Count
    entry_hash: str
    snapshot: int
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    key: PublicKey


Held = list[tuple[Checkpoint, bytes]]
"""The checkpoints that someone holds, each with its signed document."""


def make_checkpoint(log: Log, key: SigningKey) -> bytes:
    head = log.head
    statement = Checkpoint(head.archive, head.number, log.hash(head.number), head.snapshot, utc_now(), key.public_key)
    return key.sign_document(msgspec.json.encode(statement), NAMESPACE)


def read_checkpoints(text: str) -> Held:
    """All of them, or else a UsageError."""
    try:
        return [
            (msgspec.json.decode(found.partition(b"\n")[0], type=Checkpoint), found) for found in find_checkpoints(text)
        ]
    except msgspec.DecodeError as error:
        raise UsageError(f"A checkpoint in that file is garbled ({error}). Find an unchanged copy of it.") from None


def unchecked() -> Verdict:
    summary = (
        "Without one, neither dropped newest snapshots nor a history rewritten with the key would show. "
        "Keep the output of `archiver checkpoint` elsewhere, and give it to --against."
    )
    return Verdict(summary, "not checked")


def check_checkpoints(held: Held, log: Log, signers: list[Signer] | None) -> Verdict:
    verdict = Verdict(facts={"checkpoints": len(held)})
    for checkpoint, document in held:
        try:
            check_origin(checkpoint, document, log.head.archive, signers)
            _check_in_log(checkpoint, log)
        except CheckFailedError as error:
            verdict.fail(error)
    newest = max((checkpoint for checkpoint, _ in held), key=lambda checkpoint: checkpoint.entry)
    if not verdict.faults and (later := log.head.number - newest.entry):
        verdict.notes.append(f"It does not cover the {plural(later, 'later entry', 'later entries')}.")
    return verdict.conclude(
        f"Checked {plural(len(held), 'checkpoint')}. "
        f"The log holds snapshot {newest.snapshot} as it was signed at {format_time(newest.time)}."
    )


def check_origin(checkpoint: Checkpoint, document: bytes, archive: str, signers: list[Signer] | None) -> None:
    if not is_signed_document(document, checkpoint.key, NAMESPACE):
        raise CheckFailedError("The checkpoint was changed: its signature does not hold.")
    if checkpoint.archive != archive:
        raise CheckFailedError(f"The checkpoint is of a different archive, {checkpoint.archive}.")
    if signers is not None and not is_trusted(signers, checkpoint.key, NAMESPACE, checkpoint.time):
        raise CheckFailedError(f"The checkpoint is signed by {fingerprint(checkpoint.key)}, which is not trusted.")


def check_entry_hash(checkpoint: Checkpoint, entry_hash: str) -> None:
    if entry_hash != checkpoint.entry_hash:
        name = entry_path(checkpoint.entry)
        raise CheckFailedError(f"History was rewritten: {name} is not the one in the checkpoint.")


def _check_in_log(checkpoint: Checkpoint, log: Log) -> None:
    if checkpoint.entry > log.head.number:
        raise CheckFailedError(
            f"The newest entries were dropped: the log ends at entry {log.head.number} (snapshot "
            f"{log.head.snapshot}), but had reached entry {checkpoint.entry} (snapshot {checkpoint.snapshot})."
        )
    check_entry_hash(checkpoint, log.hash(checkpoint.entry))
