"""The requests of a first capture, with no retries and no checks. The peer and the floor both make them."""

import json
import os
from collections.abc import Callable, Iterator
from typing import Any

import httpx

Json = dict[str, Any]


class PlainClient:
    """Items carry the path that they came from, since bodies do not name their parents."""

    def __init__(self, parse: Callable[[bytes], Any] = json.loads) -> None:
        self._parse = parse
        self._http = httpx.Client(
            base_url=os.environ["BLAND_BASE_URL"],
            headers={"authorization": os.environ["BLAND_API_KEY"]},
            timeout=120,
        )

    def agents(self) -> list[Json]:
        return list(self._get("/v2/agents", limit=500)["data"])

    def members(self, org_id: str) -> list[Json]:
        members = self._get(f"/v1/orgs/{org_id}/members")["data"]
        kept = ("user_id", "first_name", "last_name", "member_email")
        return [{field: member[field] for field in kept} for member in members]

    def dispositions(self, agent: Json) -> list[Json]:
        return self._children(f"/v2/agents/{agent['id']}/dispositions", "dispositions")

    def versions(self, disposition: Json) -> list[Json]:
        return self._children(f"{disposition['path']}/versions", "versions")

    def backfills(self, disposition: Json) -> list[Json]:
        job = self._get(f"{disposition['path']}/backfills/active")["data"]
        return [job] if job else []

    def test_runs(self, disposition: Json) -> list[Json]:
        return self._children(f"{disposition['path']}/runs", "runs", limit=100)

    def rows(self, test_run: Json) -> list[Json]:
        rows: list[Json] = []
        while True:
            page = self._get(f"{test_run['path']}/rows", limit=250, offset=len(rows))["data"]
            rows += [{**row, "path": f"{test_run['path']}/cases/{row['callId']}"} for row in page["rows"]]
            if len(rows) >= page["total"]:
                return rows

    def revisions(self, history_path: str) -> list[Json]:
        return list(self._get(history_path)["data"]["annotations"])

    def call_batches(self) -> Iterator[list[Json]]:
        """Every call's id and time, in the hundreds that one request for production runs can take."""
        offset = 0
        while True:
            page = self._get("/v1/calls", **{"from": offset, "limit": 1000})
            calls = [{"call_id": call["call_id"], "created_at": call["created_at"]} for call in page["calls"]]
            for start in range(0, len(calls), 100):
                yield calls[start : start + 100]
            offset += len(calls)
            if offset >= page["total_count"]:
                return

    def production_runs(self, agent: Json, calls: list[Json]) -> list[Json]:
        # Written into the path, because httpx is slow to escape a long parameter.
        call_ids = ",".join(call["call_id"] for call in calls)
        path = f"/v2/agents/{agent['id']}/dispositions/call-runs?callIds={call_ids}"
        return list(self._get(path)["data"]["runs"])

    def _children(self, path: str, field: str, **query: int) -> list[Json]:
        return [{**item, "path": f"{path}/{item['id']}"} for item in self._get(path, **query)["data"][field]]

    def _get(self, path: str, **query: int) -> Any:
        return self._parse(self._http.get(path, params=query or None).raise_for_status().content)


def history_paths(rows: list[Json]) -> list[str]:
    """Where to find the earlier revisions of cells that have any. A row shows only the latest."""
    return [
        f"{row['path']}/annotations/{annotation['valueId']}"
        for row in rows
        for annotation in row["annotations"]
        if annotation["revision"] > 1
    ]
