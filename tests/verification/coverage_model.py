"""The rules of coverage in docs/audit.md, worked out a moment at a time from what a test did. It reads no archive."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median_low

LOOKS = ("watched", "not in Bland")


@dataclass(eq=False)
class Attempt:
    time: datetime
    states: dict
    """Of each agent: watched, missed, out of scope or not in Bland."""
    failed: bool

    def state(self, agent):
        return "missed" if self.failed else self.states.get(agent, "not in Bland")


def believed(attempts):
    ran_ahead = set()
    for at in range(1, len(attempts)):
        high, low = attempts[at - 1].time, attempts[at].time
        ahead = [attempt for attempt in attempts[:at] if attempt.time > low]
        behind = [attempt for attempt in attempts[at:] if attempt.time < high]
        if low < high and len(ahead) < len(behind):
            ran_ahead.update(ahead)
    kept = []
    for attempt in attempts:
        if attempt not in ran_ahead and (not kept or attempt.time >= kept[-1].time):
            kept.append(attempt)
    return kept


def patience(attempts):
    waits = [later.time - earlier.time for earlier, later in pairwise(attempts) if later.time > earlier.time]
    return min(max(3 * median_low(waits or [timedelta()]), timedelta(hours=1)), timedelta(days=3))


def state_at(attempts, agent, moment):
    """For a moment at which no snapshot began."""
    attempts = believed(attempts)
    if moment < attempts[0].time:
        return "before the first snapshot"
    looks = [at for at, attempt in enumerate(attempts) if attempt.state(agent) in LOOKS]
    before = max((at for at in looks if attempts[at].time < moment), default=0)
    after = min((at for at in looks if attempts[at].time > moment), default=None)
    between = [attempt.state(agent) for attempt in attempts[before:after]]
    if "out of scope" in between:
        return "out of scope"
    if after is None:
        return "after the last complete snapshot" if between[-1] == "missed" else "after the last snapshot"
    if attempts[after].time - attempts[before].time > patience(attempts):
        return "no complete snapshot"
    return attempts[after].state(agent)
