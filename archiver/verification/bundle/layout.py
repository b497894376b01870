"""The files of a bundle (RFC 8493). The signature covers the tag manifest, which covers the rest."""

from collections.abc import Iterable
from pathlib import Path

from archiver.store.files import sha256

DECLARATION = "bagit.txt"
INFO = "bag-info.txt"
MANIFEST = "manifest-sha256.txt"
TAG_MANIFEST = "tagmanifest-sha256.txt"
SIGNATURE = "tagmanifest-sha256.txt.sig"
COVER = "data/cover.txt"
INSTRUCTIONS = "data/how-to-verify.txt"
CSV = "data/audit_trail.csv"
JSONL = "data/audit_trail.jsonl"
PROOFS = "data/proofs.jsonl"


def entry_file(number: int) -> str:
    return f"data/log/{number:09}.entry"


def files_under(bag: Path, folder: str = "") -> list[str]:
    return sorted(path.relative_to(bag).as_posix() for path in (bag / folder).rglob("*") if not path.is_dir())


def manifest_of(bag: Path, names: Iterable[str]) -> bytes:
    """In the form that both BagIt and `sha256sum --check` read."""
    return "".join(f"{sha256(bag / name)}  {name}\n" for name in names).encode()
