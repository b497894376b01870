"""Legal holds: placing and releasing them, and which calls they keep. In any doubt, a call is held."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec

from archiver import ranges
from archiver.bland import shapes
from archiver.errors import HOW_TO_REPAIR, CheckFailedError, UsageError, nearest_hint
from archiver.repository.repository import Repository
from archiver.retention.attribution import Attribution, permanent_text, refuse_call_ids_in
from archiver.retention.call_records import CallRecords, find_call_records
from archiver.retention.search import Search
from archiver.store.entries import Entry, HoldChange, call_digest
from archiver.store.records import Draft

_LONGEST_NAME = 100


class Hold(msgspec.Struct):
    """The body of a `hold` record. It covers either named calls, or agents and a period."""

    by: str
    login: str
    reason: str
    agent_ids: list[str] | None = None
    since: datetime | None = None
    until: datetime | None = None
    named_calls: int = 0

    def covers_by_agent_and_period(self, call: CallRecords) -> bool:
        if self.named_calls:
            return False
        agents = {record.context["agent_id"] for record in call.records if "agent_id" in record.context}
        if self.agent_ids and agents and agents.isdisjoint(self.agent_ids):
            return False
        created = [record.times[0] for record in call.records if record.kind == "call" and record.times]
        # Where its creation time is not known, it was at least created before anything was made of it.
        latest = created or [seconds for record in call.records for seconds in record.times]
        if self.since and latest and min(latest) < self.since.timestamp():
            return False
        return not (self.until and created and min(created) >= self.until.timestamp())


class Holds:
    def __init__(self, search: Search) -> None:
        self._search = search
        self.in_force: dict[str, Hold] = {}
        self.released: set[str] = set()
        for record in search.of_kinds("hold", "hold_release") if "holds" in search.log.head.features else ():
            if record.kind == "hold":
                self.in_force[record.key] = msgspec.json.decode(record.body, type=Hold)
            else:
                self.in_force.pop(record.key, None)
                self.released.add(record.key)
        self.refuse_if_unreadable()

    def on(self, call: CallRecords) -> list[str]:
        """The names of the holds that keep a call."""
        return [
            name
            for name, hold in self.in_force.items()
            if name in call.named_by_holds or hold.covers_by_agent_and_period(call)
        ]

    def refuse_if_unreadable(self) -> None:
        """Call it again after looking for calls, since a damaged file may be the one that names them."""
        log = self._search.log
        for file, error in self._search.damage.items() if "holds" in log.head.features else ():
            for entry in log.entries(start=log.entry_adding(file.first).number):
                if entry.records.first >= file.end:
                    break
                if entry.hold and ranges.overlaps([(file.first, file.end)], entry.records.first, entry.records.end):
                    raise CheckFailedError(f"{error} It records a legal hold, so nothing was changed. {HOW_TO_REPAIR}")


class Scope(NamedTuple):
    call_ids: Sequence[str] = ()
    agents: Sequence[str] = ()
    """Ids or names."""
    since: datetime | None = None
    until: datetime | None = None


class NewHold(NamedTuple):
    name: str
    hold: Hold
    call_ids: list[str]
    not_stored: list[str]
    """Those of `call_ids` that the archive has nothing of yet."""
    erased: list[str]
    """Left out, since naming them would bring their ids back."""


def plan_hold(search: Search, name: str, scope: Scope, who: Attribution) -> NewHold:
    name = permanent_text(name, "The hold's name", _LONGEST_NAME)
    _check(name, scope)
    holds = Holds(search)
    if name.casefold() in {known.casefold() for known in [*holds.in_force, *holds.released]}:
        raise UsageError(f"There is or was a hold named {name!r}. Choose another name; a call can be under several.")
    refuse_call_ids_in([name, *who], search, scope.call_ids)
    digests = {call_digest(search.log.head.archive, call_id): call_id for call_id in scope.call_ids}
    calls = find_call_records(search, scope.call_ids)
    erased = {digests[digest] for digest in search.newest_versions("erasure", digests)}
    erased = {call_id for call_id in erased if not calls[call_id].is_known}
    call_ids = [call_id for call_id in calls if call_id not in erased]
    if scope.call_ids and not call_ids:
        raise UsageError("Every call that was named has been erased, so there is nothing to hold. Check the ids.")
    hold = Hold(*who, _agent_ids(search, scope.agents) or None, scope.since, scope.until, len(call_ids))
    return NewHold(name, hold, call_ids, [id_ for id_ in call_ids if not calls[id_].is_known], sorted(erased))


def place_hold(repository: Repository, new: NewHold) -> Entry:
    """Each named call gets a record of its own, so that its id goes when the call does."""
    body = msgspec.json.encode({"hold": new.name})
    first = repository.next_seq  # Unlike the name, it cannot run into the id that follows it in a key.
    named = [Draft("held_call", f"{first}/{call_id}", body, subject=call_id) for call_id in new.call_ids]
    return repository.commit_hold(HoldChange("place"), [Draft("hold", new.name, msgspec.json.encode(new.hold)), *named])


def plan_release(search: Search, name: str, who: Attribution) -> tuple[str, Hold]:
    """The hold in force of that name, in any letter case."""
    holds, wanted = Holds(search), name.strip().casefold()
    refuse_call_ids_in(who, search)
    for known, hold in holds.in_force.items():
        if known.casefold() == wanted:
            return known, hold
    if wanted in {known.casefold() for known in holds.released}:
        raise UsageError(f"The hold {name!r} was released before. See `archiver hold list`.")
    raise UsageError(f"There is no hold {name!r}. {nearest_hint(name, holds.in_force, 'See `archiver hold list`.')}")


def release_hold(repository: Repository, name: str, who: Attribution) -> Entry:
    draft = Draft("hold_release", name, msgspec.json.encode(who._asdict()))
    return repository.commit_hold(HoldChange("release"), [draft])


def _check(name: str, scope: Scope) -> None:
    if not name or not name.isprintable():
        raise UsageError("A hold needs a name of one line, such as the matter's number. Give it one.")
    by_agent_and_period = bool(scope.agents or scope.since or scope.until)
    if scope.call_ids and by_agent_and_period:
        raise UsageError("A hold covers either named calls, or agents and a period. Place one hold for each.")
    if not scope.call_ids and not by_agent_and_period:
        raise UsageError("Say what the hold covers, with --call or --call-ids, or with --agent, --since and --until.")
    if scope.since and scope.until and scope.since >= scope.until:
        raise UsageError("--since is not before --until, so no call could match. --until is exclusive.")


def _agent_ids(search: Search, wanted: Sequence[str]) -> list[str]:
    """A name stands for every agent that ever had it."""
    ids_by_name: dict[str, set[str]] = {}
    for record in search.of_kinds("agent") if wanted else ():
        if agent := shapes.read(record.body, shapes.Agent):
            for name in (agent.id, str(agent.name)):
                ids_by_name.setdefault(name.strip().casefold(), set()).add(agent.id)
    ids: set[str] = set()
    for name in wanted:
        if not (found := ids_by_name.get(name.strip().casefold())):
            hint = nearest_hint(name.casefold(), ids_by_name, "See `archiver sql 'FROM agents'`.")
            raise UsageError(f"The archive has no agent {name!r}. {hint}")
        ids |= found
    return sorted(ids)
