"""How far capture has got. It is part of each commit, so it cannot run ahead of the data.

It goes in the log entry, so it holds only numbers, times (seconds since 1970) and digests of ids.
"""

import hashlib
from typing import Any

import msgspec
from msgspec import Struct, field

from archiver.capture.spans import EVERYTHING, Spans
from archiver.store.log import Log


def digest(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:6])


class AgentProgress(Struct, omit_defaults=True):
    new: Spans = field(default_factory=lambda: list(EVERYTHING))
    """Record numbers of the calls that this agent has not been asked about."""
    backfilled: Spans = []
    young: Spans = []
    rolling: Spans = []
    unfinished: Spans = []
    scheduled_at: int | None = None
    """Rechecks that fell due up to this time are in the spans above, or done."""
    thorough: bool = False
    """Ask even if the agent shows no disposition."""
    gone: bool = False
    watched: bool = False
    complete_at: int | None = None


class DispositionProgress(Struct, omit_defaults=True):
    reread_to: int | None = None
    versions_polled: int = 0
    backfills_read_at: dict[int, int] = {}


class CallListProgress(Struct, omit_defaults=True):
    settled: int | None = None
    """Calls created before this were all listed, but for any that turn up over two hours late."""
    surplus: int = 0
    """Calls held beyond Bland's count of the same days, at the last walk that skipped nothing."""
    relist_from: int = 0
    relisted_at: int | None = None


class Progress(Struct, omit_defaults=True):
    scope: int = 0
    complete_at: int | None = None
    calls: CallListProgress = field(default_factory=CallListProgress)
    agents: dict[int, AgentProgress] = {}
    dispositions: dict[int, DispositionProgress] = {}
    unlisted_cursor: int = 0

    def agent(self, agent_id: str) -> AgentProgress:
        return self.agents.setdefault(digest(agent_id), AgentProgress())

    def disposition(self, disposition_id: str) -> DispositionProgress:
        return self.dispositions.setdefault(digest(disposition_id), DispositionProgress())

    def stored(self) -> dict[str, Any]:
        stored: dict[str, Any] = msgspec.to_builtins(self, str_keys=True)
        return stored


def load_progress(log: Log) -> Progress:
    capture = log.snapshot_entry(log.head.snapshot).capture
    return msgspec.convert(capture.progress, Progress, str_keys=True) if capture else Progress()
