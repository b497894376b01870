"""Finding every record about some calls, in one pass over the record files."""

import base64
import binascii
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import pyarrow.parquet as pq

from archiver.bland import shapes
from archiver.store import files
from archiver.store.entries import RecordFile, call_digest
from archiver.store.log import Log
from archiver.store.records import Record, from_arrow

_IN_BASE64 = re.compile(rb'\{"base64":"([^"]*)"\}')
_CALL_ID_FIELD = re.compile(rb'"(?:callId|call_id)"\s*:\s*"([^"\\]+)"')


@dataclass
class CallRecords:
    call_id: str
    records: list[Record] = field(default_factory=list)
    """All that an erasure destroys, in order."""
    mentions: int = 0
    """Records of other things, such as a test run's list of calls, that name the id and stay."""
    last_erasure: int | None = None
    """The number of the newest record that says that the call was erased."""
    is_known: bool = False
    """Whether the id is that of a call, and not just some text that turns up in a record."""


def find_call_records(log: Log, record_files: Sequence[RecordFile], call_ids: Sequence[str]) -> list[CallRecords]:
    """Ids match whole or not at all."""
    calls = {call_id: CallRecords(call_id) for call_id in call_ids}
    by_digest = {call_digest(log.head.archive, call_id): call for call_id, call in calls.items()}
    by_unreadable_key: dict[str, list[CallRecords]] = {}
    for record in _candidates(log, record_files, set(calls)):
        if record.subject:
            calls[record.subject].records.append(record)
            calls[record.subject].is_known = True
        elif record.kind == "erasure":
            if call := by_digest.get(record.key):
                call.last_erasure, call.is_known = record.seq, True
        elif record.kind == "unreadable":
            body = _as_received(record.body)
            named = by_unreadable_key[record.key] = [calls[id_] for id_ in shapes.ids_in(body) if id_ in calls]
            own = {shapes.normal_call_id(id_.decode(errors="replace")) for id_ in _CALL_ID_FIELD.findall(body)}
            for call in named:
                call.records.append(record)
                call.is_known |= call.call_id in own
        else:
            # An unreadable record's key is an unsalted hash of it, and its gap repeats that key.
            keys = [key for key in by_unreadable_key if record.kind == "gap" and key.encode() in record.body]
            for call in (call for key in keys for call in by_unreadable_key[key]):
                call.records.append(record)
            for call_id in shapes.ids_in(record.body) & calls.keys():
                calls[call_id].mentions += 1
    return list(calls.values())


def _candidates(log: Log, record_files: Sequence[RecordFile], call_ids: set[str]) -> Iterator[Record]:
    """The records about these calls, and those about no call, which are few. Other bodies are not decoded."""
    for file in record_files:
        files.check_sha256(log.root, file.path, file.sha256)
        with pq.ParquetFile(log.root / file.path) as source:
            for group in range(source.num_row_groups):
                labels = source.read_row_group(group, ["kind", "subject"], use_threads=False)
                pairs = zip(labels["kind"].to_pylist(), labels["subject"].to_pylist(), strict=True)
                wanted = [at for at, (kind, call) in enumerate(pairs) if kind and (call is None or call in call_ids)]
                if wanted:
                    yield from from_arrow(source.read_row_group(group, use_threads=False).take(wanted))


def _as_received(body: bytes) -> bytes:
    if match := _IN_BASE64.fullmatch(body):
        with suppress(binascii.Error):
            return body + base64.b64decode(match[1])
    return body
