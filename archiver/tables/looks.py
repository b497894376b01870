"""What a snapshot looked at, by its log entry. The `coverage` view is built on these columns.

The log names agents and dispositions by digests. Here each is 12 hex digits, and a set of them is one text,
which Parquet stores once however many snapshots repeat it.
"""

import hashlib
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import msgspec
import pyarrow as pa

from archiver.store.entries import Capture

COLUMNS: dict[str, pa.DataType] = {
    "watched_agents": pa.string(),
    "unfinished_agents": pa.string(),
    "only_dispositions": pa.string(),
    "calls_since": pa.timestamp("us", "UTC"),
    "backlog": pa.list_(pa.struct({"what": pa.string(), "size": pa.int64()})),
}
_BACKLOG = "backlog_"
# Release 0.1.0 wrote only a digest of the two settings that narrow the scope. This is it when neither was set.
_OLD_DIGEST_OF_NO_LIMITS = int.from_bytes(hashlib.sha256(b"[null,null]").digest()[:6])


class _Agent(msgspec.Struct):
    watched: bool = False
    complete_at: int | None = None


class _Limits(msgspec.Struct):
    dispositions: list[int] | None = None
    calls_since: float | None = None


class _Progress(msgspec.Struct):
    agents: dict[int, _Agent] = {}
    limits: _Limits | None = None
    scope: int = 0


def what_it_looked_at(capture: Capture) -> dict[str, Any]:
    progress = msgspec.convert(capture.progress, _Progress, str_keys=True)
    began = int(capture.started_at.timestamp())
    watched = {digest: agent for digest, agent in progress.agents.items() if agent.watched}
    limits = progress.limits or _Limits(dispositions=None if progress.scope == _OLD_DIGEST_OF_NO_LIMITS else [])
    return {
        "watched_agents": _as_text(watched),
        "unfinished_agents": _as_text(digest for digest, agent in watched.items() if agent.complete_at != began),
        "only_dispositions": None if limits.dispositions is None else _as_text(limits.dispositions),
        "calls_since": None if limits.calls_since is None else datetime.fromtimestamp(limits.calls_since, UTC),
        "backlog": [
            {"what": name.removeprefix(_BACKLOG).replace("_", " "), "size": size}
            for name, size in sorted(capture.counts.items())
            if name.startswith(_BACKLOG) and size
        ],
    }


def _as_text(digests: Iterable[int]) -> str:
    return " ".join(f"{digest:012x}" for digest in sorted(digests))
