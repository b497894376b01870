"""A simulated Bland organization: its state, and the things that people and the engine do to it."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from functools import wraps
from threading import RLock
from typing import Any, Concatenate
from uuid import UUID, uuid5

from archiver.demo import shapes
from archiver.demo.call_index import CallIndex
from archiver.demo.content import MAX_VALUES, Content, Json, label, payload, schema
from archiver.demo.shapes import UNFINISHED, timestamp
from archiver.times import utc_now

BACKFILL_REACH = timedelta(days=400)

_ANOTHER_VALUE: Any = object()  # None cannot be the default: JSON null is a value.


def _atomic[**P, R](change: Callable[Concatenate[Organization, P], R]) -> Callable[Concatenate[Organization, P], R]:
    @wraps(change)
    def locked(self: Organization, /, *args: P.args, **kwargs: P.kwargs) -> R:
        with self.lock:
            return change(self, *args, **kwargs)

    return locked


class Organization:
    """Plain dicts in Bland's wire shape, the same for the same seed, time and changes.

    The dicts may be edited directly, even into nonsense: what owns what, and when each call was made,
    are kept apart from them. A request never sees half of a change made through a method.
    """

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

    # People, agents and definitions

    @_atomic
    def add_member(self, first: str = "Reviewer", last: str = "A") -> str:
        user_id = self.content.uuid()
        self.members[user_id] = shapes.member(user_id, first, last, self.content.phone_number())
        return user_id

    @_atomic
    def add_agent(self, name: str | None = None) -> str:
        agent_id = self.content.uuid()
        name = name or f"Simulated agent {len(self.agents) + 1}"
        self.agents[agent_id] = shapes.agent(agent_id, self.id, name, self.now)
        return agent_id

    @_atomic
    def delete_agent(self, agent_id: str) -> None:
        self.agents[agent_id]["deleted_at"] = timestamp(self.now)
        self.deleted.add(agent_id)

    @_atomic
    def restore_agent(self, agent_id: str) -> None:
        self.agents[agent_id]["deleted_at"] = None
        self.deleted.discard(agent_id)

    @_atomic
    def add_disposition(
        self,
        agent_id: str,
        key: str | None = None,
        name: str | None = None,
        values: int = 6,
        channels: list[str] | None = None,
    ) -> str:
        disposition_id = self.content.uuid()
        key = key or (f"call_review_{len(self.dispositions) + 1}" if self.dispositions else "call_review")
        draft = shapes.definition(name or label(key), self.content.questions(values, set()))
        if channels is not None:
            draft["channels"] = channels
        _check_size(draft)
        self.dispositions[disposition_id] = shapes.disposition(disposition_id, agent_id, key, draft, self.now)
        self.owners[disposition_id] = agent_id
        self.versions[disposition_id] = []
        self._publish(disposition_id, draft)
        return disposition_id

    @_atomic
    def publish(
        self,
        disposition_id: str,
        rename: Mapping[str, str] | None = None,
        retype: Mapping[str, str] | None = None,
        add: int = 0,
        drop: Iterable[str] = (),
        new_rubric: Iterable[str] = (),
    ) -> str:
        """Publish a new version. Every key names a value as it is in the version published now."""
        draft = deepcopy(self._version(disposition_id)["definition"])
        by_key = {value["key"]: value for value in draft["values"]}
        for key, kind in (retype or {}).items():
            by_key[key]["schema"] = schema(kind)
        for key, new_key in (rename or {}).items():
            by_key[key].update(key=new_key, label=label(new_key))
        for key in new_rubric:
            del by_key[key]["source"]["judgeVersionId"]
        for key in drop:
            draft["values"].remove(by_key[key])
        draft["values"] += self.content.questions(add, {*by_key, *(rename or {}).values()})
        _check_size(draft)
        return self._publish(disposition_id, draft)

    def value_ids(self, disposition_id: str) -> list[str]:
        return [value["id"] for value in self._version(disposition_id)["definition"]["values"]]

    @_atomic
    def delete_disposition(self, disposition_id: str) -> None:
        self.deleted.add(disposition_id)

    @_atomic
    def restore_disposition(self, disposition_id: str) -> None:
        self.deleted.discard(disposition_id)

    @_atomic
    def disable_disposition(self, disposition_id: str) -> None:
        self.dispositions[disposition_id].update(state="disabled", updatedAt=timestamp(self.now))

    def _publish_judge(self, agent_id: str, value: Json) -> None:
        judge_id = str(uuid5(UUID(value["id"]), "judge"))
        number = 1 + sum(version["judgeId"] == judge_id for version in self.judge_versions.values())
        version = shapes.judge_version(judge_id, number, value["label"])
        self.judge_versions[version["id"]] = version
        self.owners |= {judge_id: agent_id, version["id"]: judge_id}
        value["source"].update(judgeId=judge_id, judgeVersionId=version["id"])

    def _publish(self, disposition_id: str, definition: Json) -> str:
        for value in definition["values"]:
            if value["source"]["kind"] == "judge" and "judgeVersionId" not in value["source"]:
                self._publish_judge(self.owners[disposition_id], value)
        version_id, number = self.content.uuid(), len(self.versions[disposition_id]) + 1
        self.versions[disposition_id].append(
            {
                "id": version_id,
                "dispositionId": disposition_id,
                "versionNumber": number,
                "definition": definition,
                "publishedAt": timestamp(self.now),
            }
        )
        self.dispositions[disposition_id].update(
            publishedVersionId=version_id,
            publishedVersionNumber=number,
            draftRevision=number,
            draftValueCount=len(definition["values"]),
            updatedAt=timestamp(self.now),
        )
        return version_id

    def _version(self, disposition_id: str, version_id: str | None = None) -> Json:
        wanted = version_id or self.dispositions[disposition_id]["publishedVersionId"]
        return {version["id"]: version for version in self.versions[disposition_id]}[wanted]

    # Calls and production runs

    @_atomic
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

    @_atomic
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

    @_atomic
    def schedule_call(self, agent_id: str) -> str:
        """Request a call that is listed now, and made when `complete_call` says so."""
        call_id = self.add_call(agent_id, run=None)
        self.calls[call_id].update(completed=False, queue_status="queued")
        self.not_completed.add(call_id)
        return call_id

    @_atomic
    def complete_call(self, call_id: str, run: str | None = "complete") -> None:
        self.calls[call_id].update(completed=True, queue_status="complete")
        self.not_completed.remove(call_id)
        if run:
            self.run_call(call_id, status=run)

    @_atomic
    def add_conversation(self, agent_id: str, conversation_id: str | None = None, run: str | None = "complete") -> str:
        """Start a text conversation, which with a `run` also ends."""
        conversation_id = conversation_id or self.content.uuid()
        self.conversations[conversation_id] = shapes.conversation(self.content, conversation_id, self.now)
        self.owners[conversation_id] = agent_id
        if run:
            self.end_conversation(conversation_id, run)
        return conversation_id

    @_atomic
    def end_conversation(self, conversation_id: str, run: str | None = "complete") -> None:
        self.conversations[conversation_id].update(is_active=False, updated_at=timestamp(self.now))
        if run:
            self.run_call(conversation_id, status=run)

    @_atomic
    def list_calls(self, call_ids: Iterable[str]) -> None:
        for call_id in call_ids:
            if call_id in self.unlisted:
                self.unlisted.remove(call_id)
                self.call_index.add(call_id, self._call_times[call_id])

    @_atomic
    def run_call(self, call_id: str, disposition_id: str | None = None, status: str = "complete") -> None:
        """Move the call's unfinished runs to a status. Where none is unfinished, a new run takes over."""
        for target in [disposition_id] if disposition_id else self._scoring(call_id):
            run = self.production_runs.get((call_id, target))
            if run and run["completedAt"] is None:
                version = self.versions[target][run["versionNumber"] - 1]
                shapes.move_production_run(self.content, run, version, status, self.now)
            else:
                self._start_run(call_id, self._version(target), status, self.now)

    @_atomic
    def delete_call(self, call_id: str) -> None:
        del self.calls[call_id]
        self.call_index.discard(call_id, self._call_times.pop(call_id))
        self.unlisted.discard(call_id)
        self.not_completed.discard(call_id)
        for disposition_id in self.dispositions:
            self.production_runs.pop((call_id, disposition_id), None)
        for cell in [cell for cell in self.annotations if cell[1] == call_id]:
            del self.annotations[cell]
        for run_id, rows in self.rows.items():
            if any(row.get("callId") == call_id for row in rows):
                rows[:] = [row for row in rows if row.get("callId") != call_id]
                self._count_test_run(run_id)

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

    # Test runs and corrections

    @_atomic
    def add_test_run(self, disposition_id: str, call_ids: Iterable[str], status: str = "complete") -> str:
        """A running run has half of its rows done; in a partial one, the last row failed."""
        run_id = self.content.uuid()
        rows: list[Json] = [
            {
                "callId": call_id,
                "durationSeconds": round(self.calls[call_id]["call_length"] * 60),
                "results": [],
                "status": "queued",
                "annotations": [],
            }
            for call_id in call_ids
        ]
        self.rows[run_id] = rows
        self.test_runs[run_id] = shapes.test_run(run_id, self._version(disposition_id), len(rows), self.now)
        self.owners[run_id] = disposition_id
        self._move_test_run(run_id, status)
        return run_id

    @_atomic
    def finish_test_run(self, run_id: str, status: str = "complete") -> None:
        self._move_test_run(run_id, status)

    @_atomic
    def delete_test_run(self, run_id: str) -> None:
        self.deleted.add(run_id)

    @_atomic
    def restore_test_run(self, run_id: str) -> None:
        self.deleted.discard(run_id)

    @_atomic
    def correct(
        self,
        run_id: str,
        call_id: str,
        value_id: str,
        value: Any = _ANOTHER_VALUE,
        state: str = "produced",
        explanation: str | None = None,
        by: str | None = None,
        at: datetime | None = None,
    ) -> Json:
        """Add a revision to one cell: by default, a value of the right schema other than the current one."""
        run = self.test_runs[run_id]
        if run["status"] not in ("complete", "partial", "failed"):
            raise ValueError(f"A {run['status']} test run cannot be corrected")
        row = {row.get("callId"): row for row in self.rows[run_id]}[call_id]
        original = {result["valueId"]: result for result in row["results"]}[value_id]
        history = self.annotations.setdefault((run_id, call_id, value_id), [])
        if value is _ANOTHER_VALUE:
            question = {question["id"]: question for question in run["definition"]["values"]}[value_id]
            current = history[-1]["correctedResult"] if history else original
            value = self.content.other_value(question, current.get("value"))
        corrected = {"valueId": value_id, "state": state} | ({"value": value} if state == "produced" else {})
        annotation = {
            "id": self.content.uuid(),
            "testRunId": run_id,
            "testRunCaseId": str(uuid5(UUID(run_id), call_id)),
            "callId": call_id,
            "valueId": value_id,
            "revision": len(history) + 1,
            "originalResult": deepcopy(original),
            "correctedResult": corrected,
            "explanation": self.content.explanation() if explanation is None else explanation,
            "createdBy": by,
            "createdAt": timestamp(at or self.now),
        }
        history.append(annotation)
        run["summary"]["correctionCount"] += 1
        return annotation

    def _move_test_run(self, run_id: str, status: str) -> None:
        run, rows = self.test_runs[run_id], self.rows[run_id]
        definition = run["definition"]
        succeeded = {"complete": len(rows), "partial": len(rows) - 1, "running": len(rows) // 2}
        for position, row in enumerate(rows):
            if row["status"] not in UNFINISHED:
                continue
            if position < succeeded.get(status, 0):
                results = self.content.results(definition, explained=True)
                row.update(status="complete", results=results, payload=payload(definition, results))
            elif status in ("partial", "failed"):
                results = [self.content.error_result(question) for question in definition["values"]]
                row.update(status="failed", results=results)
            elif status == "cancelled":
                row["status"] = "failed"
        run["status"] = status
        if status != "queued":
            run["startedAt"] = run["startedAt"] or timestamp(self.now)
        if status in ("complete", "partial", "failed", "cancelled"):
            run["completedAt"] = timestamp(self.now)
        self._count_test_run(run_id)

    def _count_test_run(self, run_id: str) -> None:
        corrections = sum(len(history) for cell, history in self.annotations.items() if cell[0] == run_id)
        shapes.count_test_run(self.test_runs[run_id], self.rows[run_id], corrections)

    # Backfills

    @_atomic
    def start_backfill(
        self, disposition_id: str, start: datetime | None, end: datetime | None, version_id: str | None = None
    ) -> str:
        """Queue the agent's calls in a window, ends included. With no window, all those within reach."""
        job_id, reach = self.content.uuid(), self.now - BACKFILL_REACH
        earliest, latest = max(start or reach, reach), end or self.now
        call_ids = [
            call_id
            for call_id, created in self._call_times.items()
            if self.owners[call_id] == self.owners[disposition_id] and earliest <= created <= latest
            if call_id not in self.not_completed
        ]
        window = {"start": timestamp(start), "end": timestamp(end)} if start and end else None
        version = self._version(disposition_id, version_id)
        self.backfills[job_id] = shapes.backfill(job_id, version, window, len(call_ids), self.now)
        self.owners[job_id] = disposition_id
        self._awaiting_backfill[job_id] = call_ids
        return job_id

    @_atomic
    def advance_backfill(self, job_id: str, count: int | None = None) -> list[str]:
        """Replace the runs of the next calls, or of all that remain, and return those calls' ids."""
        job, waiting = self.backfills[job_id], self._awaiting_backfill[job_id]
        version = self._version(self.owners[job_id], job["versionId"])
        taken = waiting[:count]
        del waiting[:count]
        rescored = [call_id for call_id in taken if call_id in self.calls]
        for call_id in rescored:
            self._start_run(call_id, version, "complete", self.now)
        job["completedSize"] += len(rescored)
        job["failedSize"] += len(taken) - len(rescored)
        job["progress"] = round(1 - len(waiting) / max(job["resolvedSize"], 1), 3)
        if not waiting and job["completedAt"] is None:
            job.update(status="complete", completedAt=timestamp(self.now))
        return rescored

    @_atomic
    def fail_backfill(self, job_id: str, code: str, message: str) -> None:
        self._awaiting_backfill[job_id].clear()
        ended = timestamp(self.now)
        self.backfills[job_id].update(status="failed", errorCode=code, errorMessage=message, completedAt=ended)


def _check_size(definition: Json) -> None:
    if len(definition["values"]) > MAX_VALUES:
        raise ValueError(f"A disposition has at most {MAX_VALUES} values")
