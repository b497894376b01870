"""What a log entry holds. docs/format.md is the specification."""

import hmac
import re
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from archiver.errors import ArchiverError, DamagedFileError

FORMAT = 2
FEATURES = frozenset({"holds", "expiry", "member_erasure", "timestamps"})
"""Those of format 2's features that this release obeys. It refuses an archive that uses any other."""
NAMESPACE = "archiver-log"
RECORD_FILE_PATTERN = r"^records/([0-9]{9,})-[0-9]+\.parquet\Z"

Status = Literal["complete", "partial", "failed"]
Count = Annotated[int, Meta(ge=0)]
PublicKey = Annotated[str, Meta(pattern=r"^ssh-ed25519 [A-Za-z0-9+/]{68}\Z")]


class RecordFile(Struct, frozen=True):
    # The pattern keeps a path from any log, however obtained, inside the archive.
    path: Annotated[str, Meta(pattern=RECORD_FILE_PATTERN)]
    sha256: str
    size: Count
    first: Count
    count: Count

    @property
    def end(self) -> int:
        return self.first + self.count


class Added(Struct, frozen=True):
    """The records that an entry adds: their numbers and their Merkle root."""

    first: Count
    count: Count
    root: str

    @property
    def end(self) -> int:
        return self.first + self.count


class Capture(Struct, frozen=True):
    status: Status
    started_at: Annotated[datetime, Meta(tz=True)]
    full: bool = False
    counts: dict[str, int] = {}
    problems: list[str] = []
    progress: dict[str, Any] = {}


class Rewrite(Struct, frozen=True, omit_defaults=True):
    retired: list[Annotated[str, Meta(pattern=RECORD_FILE_PATTERN)]]
    kept: list[RecordFile]
    stubs: Count = 0
    expired: Count = 0
    """How many of the stubs are there through expiry."""
    erased: list[str] = []
    """Format 1 lists the stubs' hashes here, where format 2 only counts them."""

    @property
    def stub_count(self) -> int:
        """How many records this entry erased; 0 for a packing."""
        return self.stubs or len(self.erased)


class Rotation(Struct, frozen=True):
    retired_key: PublicKey
    endorsement: str | None


class HoldChange(Struct, frozen=True):
    action: Literal["place", "release"]


class Timestamp(Struct, frozen=True):
    token: bytes
    """An RFC 3161 authority's whole reply, in DER, over the entry's `previous` hash."""


class EntryType(NamedTuple):
    name: str
    field: str
    """The field of `Entry` that has its details."""
    feature: str | None = None


Details = Capture | Rewrite | Rotation | HoldChange | Timestamp
ENTRY_TYPES: dict[type[Details], EntryType] = {
    Capture: EntryType("snapshot", "capture"),
    Rewrite: EntryType("rewrite", "rewrite"),
    Rotation: EntryType("rotate", "rotation"),
    HoldChange: EntryType("hold", "hold", feature="holds"),
    Timestamp: EntryType("timestamp", "timestamp", feature="timestamps"),
}
"""Every type but `init`, by the class of its details."""
FEATURE_OF_KIND = {"expiry": "expiry", "member_erasure": "member_erasure"}
"""The kinds of record that bring a feature with them."""


class Entry(Struct, frozen=True, omit_defaults=True):
    format: int
    archive: str
    number: Count
    type: Literal["init", "snapshot", "rewrite", "rotate", "hold", "timestamp"]
    previous: str | None
    time: Annotated[datetime, Meta(tz=True)]
    tool: str
    key: PublicKey
    snapshot: Count
    records: Added
    files: list[RecordFile]
    previous_files: Count
    last_erasure: Count
    last_timestamp: Count = 0
    features: list[str] = []
    unread: list[tuple[Count, Count]] = []
    """The records that some snapshot so far had to do without, because their file was damaged."""
    capture: Capture | None = None
    rewrite: Rewrite | None = None
    rotation: Rotation | None = None
    hold: HoldChange | None = None
    timestamp: Timestamp | None = None

    @property
    def fits_its_type(self) -> bool:
        """Whether it has the details of its type and of no other, and names the features that they need."""
        given = [known for known in ENTRY_TYPES.values() if getattr(self, known.field) is not None]
        needed = {known.feature for known in given if known.feature}
        needed |= {"expiry"} if self.rewrite and self.rewrite.expired else set()
        names = [known.name for known in given]
        return names == ([] if self.type == "init" else [self.type]) and needed <= set(self.features)

    @property
    def last_files(self) -> int:
        """The newest entry, this one included, that changed the set of record files."""
        return self.number if self.files or self.rewrite else self.previous_files


class _Versioned(Struct):
    format: int
    features: list[str] = []


def entry_path(number: int) -> str:
    return f"log/{number // 1000:06}/{number:09}.entry"


def entry_number(path: str) -> int | None:
    """None if the path is not that of a log entry."""
    match = re.fullmatch(r"log/([0-9]{6})/(\1[0-9]{3})\.entry", path)
    return int(match[2]) if match else None


def written_for(path: str) -> int | None:
    """The number of the entry that a record file was written for; None if the path is not that of a record file."""
    match = re.match(RECORD_FILE_PATTERN, path)
    return int(match[1]) if match else None


def call_digest(archive_id: str, call_id: str) -> str:
    """What is kept of an erased call's id, so that the call is not captured again."""
    return hmac.digest(archive_id.encode(), call_id.encode(), "sha256").hex()


def expiry_key(cutoff: datetime, seq: int) -> str:
    """Capture needs only the cut-off, so that is in the key. The record's number keeps two of one cut-off apart."""
    return f"{cutoff.isoformat()}/{seq}"


def cutoff_in(expiry_key: str) -> datetime:
    return datetime.fromisoformat(expiry_key.partition("/")[0])


def endorsement_message(archive: str, previous_hash: str, new_key: str) -> bytes:
    return f"rotate {archive} {previous_hash} {new_key}\n".encode()


class NewerFormatError(ArchiverError):
    """An entry names a format or a feature that this release does not know."""


def parse_entry(document: bytes, name: str) -> Entry:
    line = document.partition(b"\n")[0]
    try:
        needs = msgspec.json.decode(line, type=_Versioned)
        if needs.format > FORMAT:
            raise NewerFormatError(
                f"{name} is in archive format {needs.format}, and this release reads up to format {FORMAT}. "
                "Upgrade archiver."
            )
        if unknown := sorted(set(needs.features) - FEATURES):
            raise NewerFormatError(
                f"{name} uses {', '.join(unknown)}, which this release would ignore. Upgrade archiver."
            )
        return msgspec.json.decode(line, type=Entry)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise DamagedFileError(name, f"is not a readable log entry ({error}).") from None
