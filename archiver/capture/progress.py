"""How far capture has got. It is part of each commit, so it cannot run ahead of the data.

It goes in the log entry, so it holds only numbers, times (seconds since 1970) and digests of ids.
"""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct, field

from archiver.bland.where import Where
from archiver.capture.options import DAY
from archiver.capture.record_keys import key_of
from archiver.index.digests import id_digest
from archiver.ranges import EVERYTHING, Ranges
from archiver.store.log import Log

_MOST_TRIES_COUNTED = 16


class Retry(Struct, omit_defaults=True):
    """When to ask again about something that went wrong."""

    tries: int = 0
    capture: int = 0
    """The capture in which it was last tried, and then that capture's time."""
    time: int = 0
    since: int = 0
    """The first record of the capture that met it first."""

    def is_due(self, capture: int, now: int) -> bool:
        return capture - self.capture >= 2 ** (self.tries - 1) or not 0 <= now - self.time < DAY

    def put_off(self, capture: int, now: int) -> None:
        if capture != self.capture or not self.tries:
            self.tries = min(self.tries + 1, _MOST_TRIES_COUNTED)
        self.capture, self.time = capture, now


class AgentProgress(Struct, omit_defaults=True):
    # The queues that scheduler.py explains.
    new: Ranges = field(default_factory=lambda: list(EVERYTHING))
    backfilled: Ranges = []
    young: Ranges = []
    ended: Ranges = []
    unfinished: Ranges = []
    doubted: Ranges = []
    nearby: Ranges = []
    rolling: Ranges = []
    doubts: dict[int, Ranges] = {}
    """By the stage that call_doubts.py explains, the numbers of calls that are to join `doubted`."""
    doubting_since: int | None = None
    refused: Retry | None = None
    """When to ask again about the calls that Bland refuses to answer for."""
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
    deleted: bool = False
    """Bland denied that it exists when its test runs were last read."""
    versions_read_for: int = 0
    """The record of the disposition as it was when its versions were last read."""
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
    short_from: int | None = None
    """Where a walk began whose pages gave fewer calls than Bland counted."""
    follow_until: int | None = None
    """Until when to ask which calls have not completed, though none is known."""


class ConversationsProgress(Struct, omit_defaults=True):
    settled: int = 0
    """Conversations last updated before this were all listed."""
    short_from: int | None = None


class Progress(Struct, omit_defaults=True):
    scope: int = 0
    """A digest of what decided which calls and runs were passed over."""
    limits: dict[str, Any] | None = None
    """The scope, for the `coverage` view: the digests of the `dispositions` and `calls_since`, where they are set."""
    captures: int = 0
    """How many have begun. A long one commits several snapshots."""
    complete_at: int | None = None
    retries: dict[int, Retry] = {}
    """By the digest of a gap's key."""
    lacking_a_field: dict[int, int] = {}
    conversations: ConversationsProgress = field(default_factory=ConversationsProgress)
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
        self.calls.settled, self.calls.follow_until, self.conversations.settled = None, None, 0
        for agent in agents:
            agent.new, agent.thorough, agent.scheduled_at = EVERYTHING, True, None
            agent.backfilled, agent.young, agent.ended, agent.unfinished = [], [], [], []
            agent.doubted, agent.nearby, agent.rolling = [], [], []

    def as_json(self) -> dict[str, Any]:
        stored: dict[str, Any] = msgspec.to_builtins(self, str_keys=True)
        return stored


def load_progress(log: Log) -> Progress:
    capture = log.snapshot_entry(log.head.snapshot).capture
    return msgspec.convert(capture.progress, Progress, str_keys=True) if capture else Progress()
