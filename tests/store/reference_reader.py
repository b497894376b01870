"""A reader that follows docs/format.md and imports nothing from archiver. ssh-keygen checks the signatures."""

import hashlib
import json
import struct
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq

FEATURES = {"holds", "expiry", "member_erasure", "timestamps"}


def merkle_root(leaves):
    if len(leaves) <= 1:
        return leaves[0] if leaves else hashlib.sha256().digest()
    split = 1 << ((len(leaves) - 1).bit_length() - 1)
    return hashlib.sha256(b"\x01" + merkle_root(leaves[:split]) + merkle_root(leaves[split:])).digest()


def record_hash(record):
    numbers = record["seq"], record["snapshot"], record["observed_at"], record["replaces"] or 0, record["missing"]
    data = b"\x00" + record["salt"] + struct.pack(">qqqq?", *numbers)
    for field in ("kind", "key", "subject", "context", "body"):
        text = (record[field] or "").encode()
        data += struct.pack(">I", len(text)) + text
    return hashlib.sha256(data).digest()


def ssh_keygen_accepts(message, signature, namespace, signers, scratch):
    (scratch / "signature").write_bytes(signature)
    command = ["ssh-keygen", "-Y", "verify", "-f", signers, "-I", "archiver", "-n", namespace]
    return subprocess.run([*command, "-s", scratch / "signature"], input=message, capture_output=True).returncode == 0


def stubs_of(entry):
    rewrite = entry.get("rewrite", {})
    return len(rewrite.get("erased", [])) if entry["format"] == 1 else rewrite.get("stubs", 0)


def bodies(records, *kinds):
    return [json.loads(record["body"]) for record in records if record["kind"] in kinds]


def holds_in_force(records):
    placed, released = ({r["key"] for r in records if r["kind"] == kind} for kind in ("hold", "hold_release"))
    return placed - released


def read_archive(root, signers, scratch):
    """Checks everything, and returns the entries and the records."""
    entries, live, previous = [], [], None
    for path in sorted(root.glob("log/*/*.entry")):
        line, signature = path.read_bytes().split(b"\n", 1)
        assert ssh_keygen_accepts(line + b"\n", signature, "archiver-log", signers, scratch)
        entry = json.loads(line)
        assert entry["format"] in (1, 2) and set(entry.get("features", [])) <= FEATURES
        assert (entry["number"], entry["previous"]) == (len(entries), previous)
        if entry["type"] == "rotate":
            message = f"rotate {entry['archive']} {previous} {entry['key']}\n".encode()
            assert ssh_keygen_accepts(
                message, entry["rotation"]["endorsement"].encode(), "archiver-log", signers, scratch
            )
        live = (entry["rewrite"]["kept"] if entry["type"] == "rewrite" else live) + entry["files"]
        previous = hashlib.sha256(path.read_bytes()).hexdigest()
        entries.append(entry)
    records = []
    for file in sorted(live, key=lambda file: file["first"]):
        assert hashlib.sha256((root / file["path"]).read_bytes()).hexdigest() == file["sha256"]
        rows = pq.read_table(root / file["path"])
        rows = rows.drop_columns("observed_at").append_column("observed_at", rows["observed_at"].cast(pa.int64()))
        records += rows.to_pylist()
    erased, expired = set(), set()
    for entry in entries:
        first, count, _ = entry["records"].values()
        added = records[first - 1 : first - 1 + count]
        hashes = {digest for body in bodies(added, "erasure", "member_erasure") for digest in body["record_hashes"]}
        seqs = {seq for body in bodies(added, "expiry") for piece in body["record_ranges"] for seq in range(*piece)}
        assert (len(hashes) + len(seqs), len(seqs)) == (stubs_of(entry), entry.get("rewrite", {}).get("expired", 0))
        erased, expired = erased | hashes, expired | seqs
    for seq, record in enumerate(records, 1):
        assert record["seq"] == seq
        assert (record["hash"].hex() in erased) + (seq in expired) == (record["salt"] is None)
        assert record["salt"] is None or record["hash"] == record_hash(record)
    for entry in entries:
        first, count, root_hash = entry["records"].values()
        assert merkle_root([record["hash"] for record in records[first - 1 : first - 1 + count]]).hex() == root_hash
    return entries, records
