"""Calls, text conversations and their production runs."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from archiver.demo import shapes
from archiver.demo.content import Json
from archiver.demo.organization.definitions import Definitions
from archiver.demo.organization.state import atomic
from archiver.demo.shapes import timestamp


class Calls(Definitions):
    @atomic
    def add_calls(
        self,
        agent_id: str,
        count: int,
        at: datetime | None = None,
        over: timedelta = timedelta(0),
        run: str | None = "complete",
        listed: bool = True,
    ) -> list[str]:
        """Make calls evenly in (at - over, at], each with a run in that status for each disposition."""
        end = at or self.now
        return [
            self.add_call(agent_id, at=end - over * later / count, run=run, listed=listed)
            for later in reversed(range(count))
        ]

    @atomic
    def add_call(
        self,
        agent_id: str,
        call_id: str | None = None,
        at: datetime | None = None,
        run: str | None = "complete",
        listed: bool = True,
    ) -> str:
        """Make one call, whose id need not be a UUID."""
        call_id, created = call_id or self.content.uuid(), at or self.now
        self.calls[call_id] = shapes.call(self.content, call_id, created)
        self.owners[call_id] = agent_id
        self._call_times[call_id] = created
        if listed:
            self.call_index.add(call_id, created)
        else:
            self.unlisted.add(call_id)
        if run:
            ended = min(created + timedelta(minutes=self.calls[call_id]["call_length"]), self.now)
            for disposition_id in self._scoring(call_id):
                self._start_run(call_id, self._version(disposition_id), run, max(created, ended))
        return call_id

    @atomic
    def schedule_call(self, agent_id: str) -> str:
        """Request a call that is listed now, and made when `complete_call` says so."""
        call_id = self.add_call(agent_id, run=None)
        self.calls[call_id].update(completed=False, queue_status="queued")
        self.not_completed.add(call_id)
        return call_id

    @atomic
    def complete_call(self, call_id: str, run: str | None = "complete") -> None:
        self.calls[call_id].update(completed=True, queue_status="complete")
        self.not_completed.remove(call_id)
        if run:
            self.run_call(call_id, status=run)

    @atomic
    def add_conversation(self, agent_id: str, conversation_id: str | None = None, run: str | None = "complete") -> str:
        """Start a text conversation, which with a `run` also ends."""
        conversation_id = conversation_id or self.content.uuid()
        self.conversations[conversation_id] = shapes.conversation(self.content, conversation_id, self.now)
        self.owners[conversation_id] = agent_id
        if run:
            self.end_conversation(conversation_id, run)
        return conversation_id

    @atomic
    def end_conversation(self, conversation_id: str, run: str | None = "complete") -> None:
        self.conversations[conversation_id].update(is_active=False, updated_at=timestamp(self.now))
        if run:
            self.run_call(conversation_id, status=run)

    @atomic
    def list_calls(self, call_ids: Iterable[str]) -> None:
        for call_id in call_ids:
            if call_id in self.unlisted:
                self.unlisted.remove(call_id)
                self.call_index.add(call_id, self._call_times[call_id])

    @atomic
    def run_call(self, call_id: str, disposition_id: str | None = None, status: str = "complete") -> None:
        """Move the call's unfinished runs to a status. Where none is unfinished, a new run takes over."""
        for target in [disposition_id] if disposition_id else self._scoring(call_id):
            run = self.production_runs.get((call_id, target))
            if run and run["completedAt"] is None:
                version = self.versions[target][run["versionNumber"] - 1]
                shapes.move_production_run(self.content, run, version, status, self.now)
            else:
                self._start_run(call_id, self._version(target), status, self.now)

    def _scoring(self, call_id: str) -> list[str]:
        """The dispositions that run when this call or conversation ends."""
        channel = "sms" if call_id in self.conversations else "voice"
        return [
            key
            for key, disposition in self.dispositions.items()
            if self.owners[key] == self.owners[call_id] and key not in self.deleted
            if disposition.get("state") != "disabled"
            if channel in (self.versions[key][-1]["definition"].get("channels") or [channel])
        ]

    def _start_run(self, call_id: str, version: Json, status: str, at: datetime) -> None:
        disposition_id = version["dispositionId"]
        key = self.dispositions[disposition_id]["key"]
        run = shapes.production_run(self.content.uuid(), call_id, key, version, at)
        shapes.move_production_run(self.content, run, version, status, at)
        self.production_runs[call_id, disposition_id] = run
