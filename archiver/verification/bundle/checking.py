"""Verifying a bundle, given only the bundle and the signers."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from archiver.errors import CheckFailedError
from archiver.store.entries import NAMESPACE, Entry
from archiver.store.files import sha256
from archiver.store.signers import Signer
from archiver.store.signing import EXPORT_NAMESPACE, is_signed, read_signed_entry
from archiver.text import plural
from archiver.verification.bundle import layout
from archiver.verification.proofs import Proof
from archiver.verification.report import Report, Verdict
from archiver.verification.trust import Signed, check_signers

# What a desktop leaves in any folder that it has shown.
_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini")


def verify_bundle(bag: Path, signers: list[Signer] | None) -> Report | None:
    """None if the folder is not a bundle."""
    if not any((bag / name).exists() for name in (layout.DECLARATION, layout.MANIFEST)):
        return None
    files, proofs = Verdict(), Verdict()
    signer = Verdict("The bundle is damaged.", "could not check")
    try:
        info = _check_files(bag, files)
        if not files.faults:
            entries = _read_entries(bag, info)
            signed = [Signed(name, entry.key, NAMESPACE, entry.time) for name, entry in entries.items()]
            # The bundle is made after its snapshot, which is the only signed time that it has.
            made_after = entries[layout.entry_file(int(info["Archive-Entry"]))].time
            signed.insert(0, Signed(layout.SIGNATURE, info["Signing-Key"], EXPORT_NAMESPACE, made_after))
            signer = check_signers(signed, signers)
            proven = _check_rows(bag, _proven_records(bag, entries, proofs), proofs)
            proofs.conclude(f"Matched {plural(proven, 'revision')} to records in signed log entries.")
    except CheckFailedError as error:
        files.fail(error)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, FileNotFoundError) as error:
        files.fail(f"The bundle is not laid out as archiver writes one ({type(error).__name__}: {error}).")
    if files.faults:
        proofs = Verdict("The bundle is damaged.", "could not check")
    selection = Verdict("A bundle cannot show what it leaves out. See data/cover.txt.", "not checked")
    files.conclude("Every file matches the signed manifests.")
    return Report({"files": files, "signer": signer, "proofs": proofs, "selection": selection})


def _check_files(bag: Path, verdict: Verdict) -> dict[str, str]:
    """Returns the fields of bag-info.txt."""
    present = set(layout.files_under(bag))
    for name in (layout.INFO, layout.MANIFEST, layout.TAG_MANIFEST, layout.SIGNATURE):
        if name not in present:
            raise CheckFailedError(f"{name} is missing.")
    listed = {layout.TAG_MANIFEST, layout.SIGNATURE}
    for manifest in (layout.TAG_MANIFEST, layout.MANIFEST):
        for line in (bag / manifest).read_text("utf-8", "replace").splitlines():
            digest, _, name = line.partition("  ")
            listed.add(name)
            # Only files found inside the bundle are opened, whatever a manifest names.
            if name not in present or not (bag / name).is_file():
                verdict.fail(f"{name} is missing.")
            elif sha256(bag / name) != digest:
                verdict.fail(f"{name} was changed: it does not match {manifest}.")
    for name in sorted(present - listed):
        if Path(name).name not in _LITTER:
            verdict.fail(f"{name} is not listed in the manifest.")
    info = dict(re.findall(r"^([\w-]+): (.*)$", (bag / layout.INFO).read_text("utf-8", "replace"), re.MULTILINE))
    tags, signature = ((bag / name).read_bytes() for name in (layout.TAG_MANIFEST, layout.SIGNATURE))
    if not is_signed(tags, signature, info.get("Signing-Key", ""), EXPORT_NAMESPACE):
        verdict.fail(f"{layout.SIGNATURE} is not a signature of {layout.TAG_MANIFEST} by the bundle's key.")
    return info


def _read_entries(bag: Path, info: dict[str, str]) -> dict[str, Entry]:
    entries = {}
    for name in layout.files_under(bag, "data/log"):
        if Path(name).name not in _LITTER:
            entry = entries[name] = read_signed_entry((bag / name).read_bytes(), name)
            if (name, entry.archive) != (layout.entry_file(entry.number), info["Archive-Id"]):
                raise CheckFailedError(f"{name} is another entry, or of another archive.")
    return entries


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    with path.open("rb") as stream:
        yield from enumerate(stream, 1)


def _proven_records(bag: Path, entries: dict[str, Entry], verdict: Verdict) -> dict[str, dict[str, Any]]:
    """What each proven record says, by its hash, under the trail's names."""
    proven = {}
    for number, line in _lines(bag / layout.PROOFS):
        proof = msgspec.json.decode(line, type=Proof)
        entry = entries.get(layout.entry_file(proof.entry))
        if not entry or proof.kind != "annotation" or not proof.holds_in(entry):
            verdict.fail(f"{layout.PROOFS}, line {number}: record {proof.seq} is not in log entry {proof.entry}.")
            continue
        body, context = json.loads(proof.body), json.loads(proof.context)
        said = {name: context[name] for name in ("agent_id", "disposition_id", "test_run_id")}
        said |= {"call_id": proof.subject, "value_id": body["valueId"], "revision": body["revision"]}
        said |= {"snapshot": proof.snapshot, "created_at": _instant(body.get("createdAt"))}
        texts = {
            "annotation_id": body.get("id"),
            "explanation": body.get("explanation"),
            "created_by": body.get("createdBy"),
        }
        for prefix, field in (("engine", "originalResult"), ("new", "correctedResult")):
            result = body[field] if isinstance(body.get(field), dict) else {}
            texts[f"{prefix}_state"], said[f"{prefix}_value"] = result.get("state"), result.get("value")
        # A field of the wrong type has no one right form in the trail; `gaps` reports it.
        proven[proof.record_hash] = said | {name: text for name, text in texts.items() if isinstance(text, str | None)}
    return proven


def _instant(text: object) -> str | None:
    try:
        moment = datetime.fromisoformat(str(text))
    except ValueError:
        return None
    return f"{moment.astimezone(UTC) if moment.tzinfo else moment:%Y-%m-%dT%H:%M:%S.%fZ}"


def _spelled(value: object) -> str:
    """Tells true from 1. The trail shows half an emoji as U+FFFD."""
    return re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(value, sort_keys=True, ensure_ascii=False))


def _check_rows(bag: Path, proven: dict[str, dict[str, Any]], verdict: Verdict) -> int:
    count = 0
    for number, line in _lines(bag / layout.JSONL):
        row = json.loads(line)
        if not row["captured"]:
            continue
        said, before = proven.get(row["record_hash"]), proven.get(row["previous_record_hash"])
        if not said or (row["previous_record_hash"] and not before):
            verdict.fail(f"{layout.JSONL}, line {number} cites a record that has no proof.")
            continue
        if before:
            cell = {name: before[name] for name in ("test_run_id", "call_id", "value_id")}
            previous = cell | {"revision": before["revision"] + 1, "previous_value": before["new_value"]}
            previous["previous_state"] = before.get("new_state", row["previous_state"])
        elif said["revision"] == 1:
            previous = {"previous_state": row["engine_state"], "previous_value": row["engine_value"]}
        else:
            previous = {"previous_state": "unknown", "previous_value": None}
        for name, value in [*said.items(), *previous.items()]:
            if _spelled(row[name]) != _spelled(value):
                verdict.fail(f"{layout.JSONL}, line {number}: {name} is not what the signed record says.")
        count += 1
    return count
