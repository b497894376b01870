"""All that a simulated organization holds, and the lock that guards it."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import wraps
from threading import RLock
from typing import Concatenate

from archiver.demo.call_index import CallIndex
from archiver.demo.content import Content, Json
from archiver.times import utc_now


class State:
    def __init__(self, seed: int = 1, now: datetime | None = None) -> None:
        self.lock = RLock()
        self.content = Content(seed)
        self.now = (now or utc_now()).astimezone(UTC)
        self.id = self.content.uuid()
        self.api_key = f"simulated_{self.content.random.getrandbits(128):032x}"
        self.dispositions_enabled = True
        self.backfills_enabled = True
        self.sms_enabled = True
        self.restricted_key = False

        self.members: dict[str, Json] = {}
        self.agents: dict[str, Json] = {}
        self.dispositions: dict[str, Json] = {}
        self.versions: dict[str, list[Json]] = {}
        self.judge_versions: dict[str, Json] = {}
        self.test_runs: dict[str, Json] = {}
        self.rows: dict[str, list[Json]] = {}
        self.annotations: dict[tuple[str, str, str], list[Json]] = {}
        self.calls: dict[str, Json] = {}
        self.conversations: dict[str, Json] = {}
        self.production_runs: dict[tuple[str, str], Json] = {}
        self.backfills: dict[str, Json] = {}

        self.owners: dict[str, str] = {}  # Each thing's agent, disposition or judge.
        self.deleted: set[str] = set()  # Agents, dispositions, judges and test runs, which can all come back.
        self.not_completed: set[str] = set()
        self.unlisted: set[str] = set()
        self.call_index = CallIndex()
        self._call_times: dict[str, datetime] = {}
        self._awaiting_backfill: dict[str, list[str]] = {}

    def advance(self, by: timedelta) -> None:
        self.now += by


def atomic[S: State, **P, R](change: Callable[Concatenate[S, P], R]) -> Callable[Concatenate[S, P], R]:
    @wraps(change)
    def locked(self: S, /, *args: P.args, **kwargs: P.kwargs) -> R:
        with self.lock:
            return change(self, *args, **kwargs)

    return locked
