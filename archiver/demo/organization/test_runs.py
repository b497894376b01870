"""Test runs, and reviewers' corrections of them."""

from collections.abc import Iterable
from copy import deepcopy
from datetime import datetime
from typing import Any
from uuid import UUID, uuid5

from archiver.demo import shapes
from archiver.demo.content import Json, payload
from archiver.demo.organization.definitions import Definitions
from archiver.demo.organization.state import atomic
from archiver.demo.shapes import UNFINISHED, timestamp

_ANOTHER_VALUE: Any = object()  # None cannot be the default: JSON null is a value.


class TestRuns(Definitions):
    @atomic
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

    @atomic
    def finish_test_run(self, run_id: str, status: str = "complete") -> None:
        self._move_test_run(run_id, status)

    @atomic
    def delete_test_run(self, run_id: str) -> None:
        self.deleted.add(run_id)

    @atomic
    def restore_test_run(self, run_id: str) -> None:
        self.deleted.discard(run_id)

    @atomic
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
