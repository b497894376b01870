"""How far capture has got. It is part of each commit, so it cannot run ahead of the data.

It goes in the log entry, so it holds only numbers, times (seconds since 1970) and digests of ids.
"""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct, field

from archiver.bland.where import Where
from archiver.capture.record_keys import key_of
from archiver.index.digests import id_digest
from archiver.ranges import EVERYTHING, Ranges
from archiver.store.log import Log


class AgentProgress(Struct, omit_defaults=True):
    # The five queues that scheduler.py explains.
    new: Ranges = field(default_factory=lambda: list(EVERYTHING))
    backfilled: Ranges = []
    young: Ranges = []
    rolling: Ranges = []
    unfinished: Ranges = []
    scheduled_at: int | None = None
    """Rechecks that fell due up to this time are in the queues, or done."""
    thorough: bool = False
    """Ask even if the agent shows no disposition."""
    gone: bool = False
    """Bland denies that it exists, and all that was its is marked missing."""
    watched: bool = False
    """It was in scope at the last snapshot."""
    complete_at: int | None = None


class DispositionProgress(Struct, omit_defaults=True):
    reread_to: int | None = None
    """The test runs whose moment in the rolling re-read came by this time have been read again."""
    versions_polled: int = 0
    backfills_read_at: dict[int, int] = {}


class CallListProgress(Struct, omit_defaults=True):
    settled: int | None = None
    """Calls created before this were all listed, but for any that turn up over two hours late."""
    surplus: int = 0
    """Calls stored beyond Bland's count of the same days, at the last walk that skipped nothing."""
    relist_from: int = 0
    """The creation time at which listing old calls again goes on."""
    relisted_at: int | None = None
    """The time up to which that has kept pace."""


class Progress(Struct, omit_defaults=True):
    scope: int = 0
    """A digest of what decided which calls and runs were passed over."""
    complete_at: int | None = None
    calls: CallListProgress = field(default_factory=CallListProgress)
    agents: dict[int, AgentProgress] = {}
    dispositions: dict[int, DispositionProgress] = {}
    unlisted_cursor: int = 0
    """Where the rotation of test runs that Bland no longer lists stopped."""

    def agent(self, agent_id: str) -> AgentProgress:
        return self.agents.setdefault(id_digest(agent_id), AgentProgress())

    def disposition(self, where: Where) -> DispositionProgress:
        return self.dispositions.setdefault(id_digest(key_of(*where)), DispositionProgress())

    def start_again(self, agents: Iterable[AgentProgress]) -> None:
        """List every call again, and ask these agents about them all."""
        self.calls.settled = None
        for agent in agents:
            agent.new, agent.thorough, agent.scheduled_at = EVERYTHING, True, None
            agent.backfilled, agent.young, agent.rolling, agent.unfinished = [], [], [], []

    def as_json(self) -> dict[str, Any]:
        stored: dict[str, Any] = msgspec.to_builtins(self, str_keys=True)
        return stored


def load_progress(log: Log) -> Progress:
    capture = log.snapshot_entry(log.head.snapshot).capture
    return msgspec.convert(capture.progress, Progress, str_keys=True) if capture else Progress()
