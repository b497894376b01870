"""The files of a bundle (RFC 8493). The signature covers the tag manifest, which covers the rest."""

import re
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import field

from archiver.store.files import sha256
from archiver.verification.proofs import Proof

LAYOUT = 2
DECLARATION = "bagit.txt"
INFO = "bag-info.txt"
MANIFEST = "manifest-sha256.txt"
TAG_MANIFEST = "tagmanifest-sha256.txt"
SIGNATURE = "tagmanifest-sha256.txt.sig"
COVER = "data/cover.txt"
INSTRUCTIONS = "data/how-to-verify.txt"
PROOFS = "data/proofs.jsonl"
WITHHELD = "data/withheld.jsonl"
DEFINITIONS = "data/definitions.jsonl"
POPULATION = "data/population.txt"
LINKS = "data/log.gz"
TIMESTAMP = "data/timestamp.tsr"
ENTRIES = "data/log"

VIEWS = {"audit_trail": "audit_trail", "production_results": "production_results_history"}
"""What a bundle can hold, and the view that its rows are from."""
_DEFINING_KINDS = ("disposition_version", "judge_version")


class Info(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The fields of bag-info.txt."""

    software: str = field(name="Bag-Software-Agent")
    size: str = field(name="Payload-Oxum")
    archive: str = field(name="Archive-Id")
    snapshot: int = field(name="Archive-Snapshot")
    entry: int = field(name="Archive-Entry")
    key: str = field(name="Signing-Key")
    layout: int = field(name="Bundle-Layout", default=1)
    """1 is release 0.1.0's, which proves only revisions and has no log.gz."""
    table: str = field(name="Bundle-Table", default="audit_trail")
    redacted: str = field(name="Bundle-Redacted", default="")
    sample: int = field(name="Bundle-Sample", default=0)
    seed: str = field(name="Bundle-Seed", default="")

    def payload(self) -> set[str]:
        """The files that such a bundle may have in data/, apart from log entries."""
        names = {
            COVER,
            INSTRUCTIONS,
            PROOFS,
            LINKS,
            TIMESTAMP,
            rows_file(self.table, "csv"),
            rows_file(self.table, "jsonl"),
        }
        if self.layout > 1:
            names.add(DEFINITIONS)
        if self.sample:
            names.add(POPULATION)
        if "text" in self.redacted:
            names.add(WITHHELD)
        return names

    def as_bytes(self) -> bytes:
        return "".join(f"{name}: {value}\n" for name, value in msgspec.to_builtins(self).items()).encode()


def read_info(bag: Path) -> Info:
    lines = re.findall(r"^([\w-]+): (.*)$", (bag / INFO).read_text("utf-8", "replace"), re.MULTILINE)
    return msgspec.convert(dict(lines), Info, strict=False)


def rows_file(table: str, suffix: str) -> str:
    return f"data/{table}.{suffix}"


def definition_line(proof: Proof) -> bytes:
    """A definition or a rubric as it is easier to read than inside its proof. Empty for any other record."""
    if proof.kind not in _DEFINING_KINDS:
        return b""
    body = proof.body.replace("\n", " ").replace("\r", " ")  # JSON has these only between its tokens.
    return f'{{"kind":"{proof.kind}","record_hash":"{proof.record_hash}","body":{body}}}\n'.encode()


def entry_file(number: int) -> str:
    return f"{ENTRIES}/{number:09}.entry"


def files_under(bag: Path, folder: str = "") -> list[str]:
    return sorted(path.relative_to(bag).as_posix() for path in (bag / folder).rglob("*") if not path.is_dir())


def manifest_of(bag: Path, names: Iterable[str]) -> bytes:
    """In the form that both BagIt and `sha256sum --check` read."""
    return "".join(f"{sha256(bag / name)}  {name}\n" for name in names).encode()
