"""A signed statement of the log's head. Kept elsewhere, it shows what a chain cannot."""

from datetime import datetime
from typing import Annotated

import msgspec

from archiver.errors import CheckFailedError, UsageError
from archiver.store.entries import Count, PublicKey, entry_path
from archiver.store.log import Log
from archiver.store.signers import Signer, is_trusted
from archiver.store.signing import SigningKey, fingerprint, is_signed_document
from archiver.times import format_time, utc_now
from archiver.verification.report import Verdict

NAMESPACE = "archiver-checkpoint"


class Checkpoint(msgspec.Struct):
    archive: str
    entry: Count
    entry_hash: str
    snapshot: int
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    key: PublicKey


def make_checkpoint(log: Log, key: SigningKey) -> bytes:
    head = log.head
    statement = Checkpoint(head.archive, head.number, log.hash(head.number), head.snapshot, utc_now(), key.public_key)
    return key.sign_document(msgspec.json.encode(statement), NAMESPACE)


def unchecked() -> Verdict:
    summary = (
        "Without one, neither dropped newest snapshots nor a history rewritten with the key would show. "
        "Keep the output of `archiver checkpoint` elsewhere, and give it to --against."
    )
    return Verdict(summary, "not checked")


def check_checkpoint(text: str, log: Log, signers: list[Signer] | None) -> Verdict:
    # Mail and tickets change line ends, indent, and add words above and below.
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    starts = [at for at, line in enumerate(lines) if line.startswith("{")]
    ends = [at for at, line in enumerate(lines) if line.startswith("-----END")]
    if not starts or len(starts) != len(ends):
        raise UsageError("That is not a whole checkpoint. Give the output of `archiver checkpoint` as it was printed.")
    verdict, newest = Verdict(), None
    for start, end in zip(starts, ends, strict=True):
        document = "\n".join([*lines[start : end + 1], ""]).encode()
        try:
            checkpoint = _check_one(document, log, signers)
            newest = checkpoint if not newest or checkpoint.entry >= newest.entry else newest
        except CheckFailedError as error:
            verdict.fail(error)
    if newest and (later := log.head.number - newest.entry):
        verdict.notes.append(f"It does not cover the {later} later entr{'y' if later == 1 else 'ies'}.")
    return verdict.conclude(
        f"The log holds snapshot {newest.snapshot} as it was signed at {format_time(newest.time)}." if newest else ""
    )


def _check_one(document: bytes, log: Log, signers: list[Signer] | None) -> Checkpoint:
    try:
        checkpoint = msgspec.json.decode(document.partition(b"\n")[0], type=Checkpoint)
    except (msgspec.DecodeError, RecursionError):
        raise CheckFailedError("The checkpoint was changed: it is not readable.") from None
    if not is_signed_document(document, checkpoint.key, NAMESPACE):
        raise CheckFailedError("The checkpoint was changed: its signature does not hold.")
    if checkpoint.archive != log.head.archive:
        raise CheckFailedError(f"The checkpoint is of a different archive, {checkpoint.archive}.")
    if signers is not None and not is_trusted(signers, checkpoint.key, NAMESPACE, checkpoint.time):
        raise CheckFailedError(f"The checkpoint is signed by {fingerprint(checkpoint.key)}, which is not trusted.")
    if checkpoint.entry > log.head.number:
        raise CheckFailedError(
            f"The newest entries were dropped: the log ends at entry {log.head.number} (snapshot "
            f"{log.head.snapshot}), but had reached entry {checkpoint.entry} (snapshot {checkpoint.snapshot})."
        )
    if log.hash(checkpoint.entry) != checkpoint.entry_hash:
        raise CheckFailedError(
            f"History was rewritten: {entry_path(checkpoint.entry)} is not the one in the checkpoint."
        )
    return checkpoint
