"""Bland's objects as they appear on the wire, in the state in which each is first made."""

import hashlib
import json
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from uuid import UUID, uuid5

from archiver.demo.content import Content, Json

UNFINISHED = ("pending", "queued", "running")


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def member(user_id: str, first: str, last: str, phone_number: str) -> Json:
    return {
        "user_id": user_id,
        "first_name": first,
        "last_name": last,
        "member_email": f"{first}.{last}@example.com".lower().replace(" ", "."),
        "member_phone_number": phone_number,
        "permissions": ["operator"],
    }


def agent(agent_id: str, org_id: str, name: str, now: datetime) -> Json:
    return {
        "id": agent_id,
        "org_id": org_id,
        "name": name,
        "created_by": None,
        "created_at": timestamp(now),
        "updated_at": timestamp(now),
        "deleted_at": None,
    }


def definition(name: str, values: list[Json]) -> Json:
    return {
        "name": name,
        "description": "Simulated questions about each call.",
        "timing": "immediate",
        "transformation": {"kind": "flat"},
        "postCallWebhook": {"enabled": False},
        "values": values,
    }


def disposition(disposition_id: str, agent_id: str, key: str, draft: Json, now: datetime) -> Json:
    return {
        "id": disposition_id,
        "agentId": agent_id,
        "key": key,
        "name": draft["name"],
        "description": draft["description"],
        "state": "enabled",
        "publishedVersionId": None,
        "publishedVersionNumber": None,
        "draftRevision": 0,
        "draftValueCount": len(draft["values"]),
        "hasUnpublishedChanges": False,
        "createdAt": timestamp(now),
        "updatedAt": timestamp(now),
    }


def call(content: Content, call_id: str, created: datetime) -> Json:
    return {
        "call_id": call_id,
        # The v1 routes write times differently from v2, and a client must read both.
        "created_at": created.astimezone(UTC).isoformat(timespec="microseconds"),
        "call_length": content.random.randrange(20, 900) / 100,
        "to": content.phone_number(),
        "from": content.phone_number(),
        "completed": True,
        "inbound": content.random.random() < 0.5,
        "queue_status": "complete",
        "answered_by": "human",
    }


def conversation(content: Content, conversation_id: str, created: datetime) -> Json:
    return {
        "id": conversation_id,
        "created_at": timestamp(created),
        "updated_at": timestamp(created),
        "is_active": True,
        "timed_out_at": None,
        "user_number": content.phone_number(),
        "agent_number": content.phone_number(),
        "variables": {},
        "last_message": "A simulated text message.",
    }


def judge_version(judge_id: str, number: int, question: str) -> Json:
    return {
        "id": str(uuid5(UUID(judge_id), str(number))),
        "judgeId": judge_id,
        "versionNumber": number,
        "name": f"{question} judge",
        "description": None,
        "modality": "text",
        "systemPromptMd": "You review simulated calls.",
        "promptMd": f"Simulated rubric {number} for {question}.",
        "levels": [
            {"key": "yes", "label": "Yes", "promptMd": "The transcript shows it.", "target": True},
            {"key": "no", "label": "No", "promptMd": "It does not.", "target": False},
        ],
    }


def production_run(run_id: str, call_id: str, key: str, version: Json, created: datetime) -> Json:
    return {
        "id": run_id,
        "callId": call_id,
        "dispositionId": version["dispositionId"],
        "dispositionKey": key,
        "name": version["definition"]["name"],
        "versionNumber": version["versionNumber"],
        "status": "pending",
        "timing": version["definition"]["timing"],
        "values": [
            {
                "id": value["id"],
                "key": value["key"],
                "label": value["label"],
                "kind": value["source"]["kind"],
                "reasoningEffort": None if value["source"]["kind"] == "custom_code" else "auto",
            }
            for value in version["definition"]["values"]
        ],
        "results": [],
        "error": None,
        "createdAt": timestamp(created),
        "completedAt": None,
    }


def move_production_run(content: Content, run: Json, version: Json, status: str, now: datetime) -> None:
    run["status"] = status
    if status == "complete":
        run["results"] = content.results(version["definition"], explained=False)
    elif status in ("failed", "cancelled"):
        run["error"] = {"code": f"run_{status}", "message": "Disposition execution could not be completed."}
    else:
        return
    run["completedAt"] = timestamp(now)


def test_run(run_id: str, version: Json, size: int, now: datetime) -> Json:
    canonical = json.dumps(version["definition"], sort_keys=True)
    return {
        "id": run_id,
        "dispositionId": version["dispositionId"],
        "target": "published",
        "configurationSource": "published",
        "executionSla": "immediate",
        "replaySourceRunId": None,
        "definition": deepcopy(version["definition"]),
        "definitionHash": hashlib.sha256(canonical.encode()).hexdigest(),
        "draftRevision": None,
        "dispositionVersionId": version["id"],
        "population": {"kind": "call_ids"},
        "mode": "sample",
        "status": "queued",
        "requestedSize": size,
        "resolvedSize": size,
        "completedSize": 0,
        "failedSize": 0,
        "summary": {},
        "error": None,
        "createdAt": timestamp(now),
        "startedAt": None,
        "completedAt": None,
    }


def count_test_run(run: Json, rows: list[Json], corrections: int) -> None:
    statuses = [row.get("status") for row in rows]
    states = [result.get("state") for row in rows for result in row.get("results", ())]
    run["resolvedSize"] = len(rows)
    run["completedSize"] = statuses.count("complete")
    run["failedSize"] = statuses.count("failed")
    run["summary"] = {
        "caseCount": len(rows),
        "failedCaseCount": statuses.count("failed"),
        "producedValueCount": states.count("produced"),
        "totalValueCount": len(states),
        "correctionCount": corrections,
    }


def backfill(job_id: str, version: Json, window: Json | None, size: int, now: datetime) -> Json:
    return {
        "id": job_id,
        "dispositionId": version["dispositionId"],
        "versionId": version["id"],
        "status": "running",
        "window": window,
        "sampling": {"kind": "all"},
        "requestedSize": size,
        "resolvedSize": size,
        "completedSize": 0,
        "failedSize": 0,
        "excluded": 0,
        "progress": 0.0,
        "errorCode": None,
        "errorMessage": None,
        "deadlineAt": timestamp(now + timedelta(days=1)),
        "createdAt": timestamp(now),
        "startedAt": timestamp(now),
        "completedAt": None,
    }
