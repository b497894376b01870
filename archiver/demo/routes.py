"""Bland's read endpoints over an organization, with their documented limits, orders and errors."""

from collections.abc import Iterable
from datetime import UTC, datetime, time

from archiver.demo.content import Json
from archiver.demo.conversations import list_conversations
from archiver.demo.faults import Reply, Request, encode, failure, success
from archiver.demo.organization import Organization
from archiver.demo.parameters import UUID, Query, Refusal, bad_request, integer, limit, not_found, require_uuid
from archiver.demo.shapes import UNFINISHED

MAX_AGENTS = 500
MAX_CALLS = 1000
MAX_CALL_IDS = 100
MAX_CONVERSATIONS = 100  # Bland states no limit, so a client must expect one.
MAX_REVISIONS = 50
MAX_ROWS = 250
MAX_TEST_RUNS = 100
VERSIONS_PER_PAGE = 25


class Routes:
    """Answers requests. The attributes choose between behaviours on which Bland's sources disagree."""

    def __init__(self, org: Organization) -> None:
        self.org = org
        self.max_page: int | None = None  # Clamps pages of rows and calls below the documented limit.
        self.dates_only = False  # The older call list, which ignores a time of day.
        self.omit_total_count = False
        self.hide_finished_backfills = True  # From backfills/active; they stay readable by id.
        self.list_agent_ids = False  # Whether a listed call names its agent.
        self.ignore_call_filters = False  # All but the dates.
        self.keep_test_runs_of_deleted = False  # Whether a deleted disposition's stay readable by id.

    def answer(self, request: Request) -> Reply:
        if request.headers.get("authorization") != self.org.api_key:
            return failure(401, "AUTH_FAILURE", "Unauthorized")
        try:
            with self.org.lock:
                return self._route(request.path.strip("/").split("/"), request.query)
        except Refusal as refusal:
            return refusal.reply

    # The three bulky kinds are encoded one at a time, so that a subclass can serve prepared bytes.

    def encode_call(self, call_id: str) -> bytes:
        call = self.org.calls[call_id]
        return encode(call | {"agent_id": self.org.owners[call_id]} if self.list_agent_ids else call)

    def encode_production_run(self, call_id: str, disposition_id: str) -> tuple[str, bytes] | None:
        """The run's creation time, which orders the answer, and its JSON."""
        run = self.org.production_runs.get((call_id, disposition_id))
        return None if run is None else (str(run.get("createdAt")), encode(run))

    def encode_row(self, run_id: str, row: Json) -> bytes:
        histories = (
            self.org.annotations.get((run_id, str(row.get("callId")), value["id"]))
            for value in self.org.test_runs[run_id]["definition"]["values"]
        )
        return encode({**row, "annotations": [history[-1] for history in histories if history]})

    def _route(self, path: list[str], query: Query) -> Reply:
        match path:
            case ["v1", "calls"]:
                return self._calls(query)
            case ["v1", "sms", "conversations"]:
                if not self.org.sms_enabled:
                    raise Refusal(403, "ENTERPRISE_REQUIRED", "SMS is only available on Enterprise plans")
                page_size = limit(query, 25, self.max_page or MAX_CONVERSATIONS, "pageSize")
                return list_conversations(list(self.org.conversations.values()), query, page_size)
            case ["v1", "orgs", org_id, "members"]:
                self._require_full_access()
                if org_id != self.org.id:
                    raise not_found("Organization")
                return success(list(self.org.members.values()))
            case ["v2", "agents"]:
                agents = [self.org.agents[key] for key in self._live(self.org.agents, None)]
                return success(agents[::-1][: limit(query, 100, MAX_AGENTS)])
            case ["v2", "agents", agent_id]:
                return success({**self._find("agent", self.org.agents, agent_id, None), "environments": []})
            case ["v2", "agents", agent_id, "dispositions", *rest]:
                if not self.org.dispositions_enabled:
                    raise Refusal(404, "NOT_FOUND", "Not found")
                self._find("agent", self.org.agents, agent_id, None)
                return self._route_dispositions(agent_id, rest, query)
        raise not_found("Route")

    def _route_dispositions(self, agent_id: str, path: list[str], query: Query) -> Reply:
        dispositions = self.org.dispositions
        if not path:
            return success({"dispositions": [dispositions[key] for key in self._live(dispositions, agent_id)]})
        if path == ["call-runs"]:
            return self._call_runs(agent_id, query)
        disposition_id, *rest = path
        if disposition_id == "judges":
            return self._judge_version(agent_id, rest)
        if not (self.org.owners.get(disposition_id) == agent_id and self._outlives_its_disposition(rest)):
            self._find("disposition", dispositions, disposition_id, agent_id)
        match rest:
            case ["versions"]:
                return self._versions(disposition_id, query)
            case ["runs"]:
                runs = [self.org.test_runs[key] for key in self._live(self.org.test_runs, disposition_id)]
                return success({"runs": runs[::-1][: limit(query, 25, MAX_TEST_RUNS)]})
            case ["runs", run_id, *below]:
                run = self._find("run", self.org.test_runs, run_id, disposition_id, "Test run")
                match below:
                    case []:
                        return success(run)
                    case ["rows"]:
                        return self._rows(run_id, query)
                    case ["cases", call_id, "annotations", value_id]:
                        return self._annotations(run_id, call_id, value_id)
            case ["backfills", "active"]:
                return self._active_backfill(disposition_id, query)
            case ["backfills", job_id]:
                return success(self._find("job", self.org.backfills, job_id, disposition_id, "Backfill"))
        raise not_found("Route")

    def _outlives_its_disposition(self, path: list[str]) -> bool:
        match path:
            case ["backfills", job_id]:
                return job_id != "active"
            case ["runs", _, *_]:
                return self.keep_test_runs_of_deleted
        return False

    def _judge_version(self, agent_id: str, path: list[str]) -> Reply:
        match path:
            case [judge_id, "versions", version_id]:
                if self.org.owners.get(judge_id) != agent_id or judge_id in self.org.deleted:
                    raise not_found("Judge")
                return success(self._find("version", self.org.judge_versions, version_id, judge_id, "Judge version"))
        raise not_found("Route")

    def _calls(self, query: Query) -> Reply:
        try:
            start = self._bound(query.get("start_date"), time.min)
            end = self._bound(query.get("end_date"), time.max)
        except ValueError:
            return Reply(400, encode({"status": "error", "message": "Invalid date"}))
        total, call_ids = self.org.call_index.page(
            start,
            end,
            ascending=query.get("ascending") == "true",
            offset=max(integer(query, "from", 0), 0),
            limit=self._page_limit(query, MAX_CALLS, MAX_CALLS),
            among=None if self.ignore_call_filters else self._filtered_calls(query),
        )
        head = b"" if self.omit_total_count else b'"total_count":%d,' % total
        calls = b",".join(map(self.encode_call, call_ids))
        return Reply(200, b'{%b"count":%d,"calls":[%b]}' % (head, len(call_ids), calls))

    def _filtered_calls(self, query: Query) -> set[str] | None:
        """None if the query has no filter. Numbers match only as they are spelled."""
        org, matches = self.org, []
        if "completed" in query:
            matches.append(set(org.calls) - org.not_completed if query["completed"] == "true" else org.not_completed)
        for side in ("from", "to"):
            if number := query.get(f"{side}_number"):
                matches.append({call_id for call_id, call in org.calls.items() if call.get(side) == number})
        return set.intersection(*matches) if matches else None

    def _bound(self, text: str | None, time_of_day: time) -> datetime | None:
        if not text:
            return None
        moment = datetime.fromisoformat(text)
        if self.dates_only or len(text) <= len("YYYY-MM-DD"):
            return datetime.combine(moment.date(), time_of_day, UTC)
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    def _call_runs(self, agent_id: str, query: Query) -> Reply:
        call_ids = dict.fromkeys(filter(None, query.get("callIds", "").split(",")))
        if not call_ids:
            raise bad_request("callIds is required")
        if len(call_ids) > MAX_CALL_IDS:
            raise bad_request(f"callIds accepts at most {MAX_CALL_IDS} ids")
        if not all(map(UUID.fullmatch, call_ids)):
            raise bad_request("callIds must be valid UUIDs")
        # Deleted dispositions count: their results on past calls are kept.
        disposition_ids = [key for key in self.org.dispositions if self.org.owners[key] == agent_id]
        runs = [
            run
            for call_id in call_ids
            for disposition_id in disposition_ids
            if (run := self.encode_production_run(call_id.lower(), disposition_id))
        ]
        runs.sort(key=lambda run: run[0])
        return Reply(200, b'{"data":{"runs":[%b]},"errors":null}' % b",".join([body for _, body in runs]))

    def _versions(self, disposition_id: str, query: Query) -> Reply:
        versions = self.org.versions[disposition_id]
        before = integer(query, "beforeVersion", len(versions) + 1)
        older = versions[: max(before - 1, 0)]
        cursor = len(older) - VERSIONS_PER_PAGE + 1 if len(older) > VERSIONS_PER_PAGE else None
        return success({"versions": older[::-1][:VERSIONS_PER_PAGE], "nextCursor": cursor})

    def _rows(self, run_id: str, query: Query) -> Reply:
        rows = self.org.rows[run_id]
        offset, size = max(integer(query, "offset", 0), 0), self._page_limit(query, 50, MAX_ROWS)
        page = b",".join([self.encode_row(run_id, row) for row in rows[offset : offset + size]])
        body = b'{"data":{"rows":[%b],"total":%d,"offset":%d,"limit":%d},"errors":null}'
        return Reply(200, body % (page, len(rows), offset, size))

    def _annotations(self, run_id: str, call_id: str, value_id: str) -> Reply:
        require_uuid("call", call_id)
        require_uuid("value", value_id)
        if not any(row.get("callId") == call_id for row in self.org.rows[run_id]):
            raise not_found("Test run case")
        history = self.org.annotations.get((run_id, call_id, value_id), [])
        newest = history[::-1][:MAX_REVISIONS]
        return success({"annotations": newest, "truncated": len(history) > MAX_REVISIONS})

    def _active_backfill(self, disposition_id: str, query: Query) -> Reply:
        self._require_full_access()
        if not self.org.backfills_enabled:
            raise Refusal(403, "FORBIDDEN", "Backfills are not enabled for this organization")
        if "versionId" in query:
            require_uuid("version", query["versionId"])
        version_id = query.get("versionId", self.org.dispositions[disposition_id].get("publishedVersionId"))
        jobs = [self.org.backfills[key] for key in self._live(self.org.backfills, disposition_id)]
        jobs = [job for job in jobs if job.get("versionId") == version_id]
        if self.hide_finished_backfills:
            jobs = [job for job in jobs if job.get("status") in UNFINISHED]
        return success(jobs[-1] if jobs else None)

    def _live(self, keys: Iterable[str], owner: str | None) -> list[str]:
        return [key for key in keys if self.org.owners.get(key) == owner and key not in self.org.deleted]

    def _find(self, name: str, objects: dict[str, Json], key: str, owner: str | None, noun: str = "") -> Json:
        require_uuid(name, key)
        if key not in objects or not self._live([key], owner):
            raise not_found(noun or name.capitalize())
        return objects[key]

    def _page_limit(self, query: Query, default: int, ceiling: int) -> int:
        return limit(query, default, min(ceiling, self.max_page or ceiling))

    def _require_full_access(self) -> None:
        if self.org.restricted_key:
            raise Refusal(403, "INSUFFICIENT_SCOPE", "This route needs a full-access API key")
