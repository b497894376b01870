"""The simulator keeps to Bland's documented behaviour, since every other test trusts that it does."""

import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import httpx
import pytest

from archiver.demo import faults
from archiver.demo.organization import Organization
from archiver.demo.server import Simulator

NOON = datetime(2026, 3, 10, 12, tzinfo=UTC)
UNKNOWN_ID = "00000000-0000-4000-8000-000000000000"


@pytest.fixture
def bland():
    org = Organization(now=NOON)
    agent = org.add_agent()
    disposition = org.add_disposition(agent)
    with (
        Simulator(org) as api,
        httpx.Client(base_url=api.url, headers={"authorization": org.api_key}, trust_env=False) as http,
    ):
        dispositions = f"/v2/agents/{agent}/dispositions"

        def data(path, **query):
            return http.get(path, params=query).raise_for_status().json()["data"]

        def refusal(path, **query):
            response = http.get(path, params=query)
            return response.status_code, response.json()["errors"][0]["message"]

        def listed(**query):
            return [call["call_id"] for call in http.get("/v1/calls", params=query).json()["calls"]]

        yield SimpleNamespace(
            org=org,
            api=api,
            http=http,
            agent=agent,
            disposition=disposition,
            dispositions=dispositions,
            path=f"{dispositions}/{disposition}",
            data=data,
            refusal=refusal,
            listed=listed,
            runs=lambda call_ids: data(f"{dispositions}/call-runs", callIds=",".join(call_ids))["runs"],
        )


def test_a_seed_and_a_time_fix_everything():
    def build(seed):
        org = Organization(seed, NOON)
        agent = org.add_agent()
        org.add_test_run(org.add_disposition(agent), org.add_calls(agent, 5))
        return org.api_key, org.production_runs, org.rows

    assert build(1) == build(1)
    assert all(one != other for one, other in zip(build(1), build(2), strict=True))


def test_only_gets_with_the_key_are_answered(bland):
    assert bland.http.get("/v2/agents", headers={"authorization": "wrong"}).status_code == 401
    assert bland.http.post("/v2/agents", json={}).status_code == 405


def test_the_agent_list_is_capped_and_leaves_out_deleted_agents(bland):
    bland.org.delete_agent(bland.agent)
    assert bland.data("/v2/agents") == []
    assert bland.refusal(bland.dispositions) == (404, "Agent not found")
    for _ in range(501):
        bland.org.add_agent()
    assert len(bland.data("/v2/agents")) == 100
    assert len(bland.data("/v2/agents", limit=9999)) == 500


def test_bad_and_unknown_ids_get_the_documented_errors(bland):
    assert bland.refusal("/v2/agents/nope") == (400, "agentId must be a valid UUID")
    assert bland.refusal(f"{bland.dispositions}/{UNKNOWN_ID}/runs") == (404, "Disposition not found")
    assert bland.refusal(f"{bland.path}/runs/nope/rows") == (400, "runId must be a valid UUID")
    assert bland.refusal(f"{bland.path}/runs/{UNKNOWN_ID}") == (404, "Test run not found")


def test_a_restricted_key_and_a_disabled_feature_refuse_only_their_routes(bland):
    bland.org.restricted_key = True
    assert bland.refusal(f"/v1/orgs/{bland.org.id}/members")[0] == 403
    assert bland.refusal(f"{bland.path}/backfills/active")[0] == 403
    assert len(bland.data(bland.dispositions)["dispositions"]) == 1
    bland.org.dispositions_enabled = False
    assert bland.refusal(bland.dispositions)[0] == 404
    assert len(bland.data("/v2/agents")) == 1


def test_versions_come_newest_first_in_pages_of_25(bland):
    for _ in range(29):
        bland.org.publish(bland.disposition)
    first = bland.data(f"{bland.path}/versions")
    second = bland.data(f"{bland.path}/versions", beforeVersion=first["nextCursor"])
    numbers = [version["versionNumber"] for version in first["versions"] + second["versions"]]
    assert (len(first["versions"]), numbers, second["nextCursor"]) == (25, list(range(30, 0, -1)), None)


def test_a_value_keeps_its_id_through_a_rename_and_old_runs_keep_the_old_key(bland):
    before = bland.org.add_calls(bland.agent, 1)
    bland.org.publish(bland.disposition, rename={"booked": "confirmed"}, retype={"booked": "string"})
    old, new = bland.runs(before + bland.org.add_calls(bland.agent, 1))
    assert old["values"][0]["id"] == new["values"][0]["id"]
    assert (old["values"][0]["key"], type(old["results"][0]["value"])) == ("booked", bool)
    assert (new["values"][0]["key"], type(new["results"][0]["value"])) == ("confirmed", str)


def test_only_the_newest_100_test_runs_are_listed(bland):
    run_ids = [bland.org.add_test_run(bland.disposition, []) for _ in range(101)]
    assert len(bland.data(f"{bland.path}/runs")["runs"]) == 25
    assert [run["id"] for run in bland.data(f"{bland.path}/runs", limit=500)["runs"]] == run_ids[:0:-1]
    assert bland.data(f"{bland.path}/runs/{run_ids[0]}")["id"] == run_ids[0]


@pytest.mark.parametrize(
    ("query", "offset", "limit"),
    [
        ({}, 0, 50),
        ({"limit": 999}, 0, 250),
        ({"limit": 0, "offset": -4}, 0, 1),
        ({"limit": "many", "offset": 255}, 255, 50),
    ],
)
def test_row_pages_are_clamped(bland, query, offset, limit):
    calls = bland.org.add_calls(bland.agent, 260, run=None)
    page = bland.data(f"{bland.path}/runs/{bland.org.add_test_run(bland.disposition, calls)}/rows", **query)
    assert (page["total"], page["offset"], page["limit"]) == (260, offset, limit)
    assert [row["callId"] for row in page["rows"]] == calls[offset : offset + limit]


def test_rows_show_the_latest_revision_and_a_history_the_newest_50(bland):
    [call] = bland.org.add_calls(bland.agent, 1)
    run, value = bland.org.add_test_run(bland.disposition, [call]), bland.org.value_ids(bland.disposition)[0]
    made = [bland.org.correct(run, call, value) for _ in range(53)]
    [row] = bland.data(f"{bland.path}/runs/{run}/rows")["rows"]
    history = bland.data(f"{bland.path}/runs/{run}/cases/{call}/annotations/{value}")
    assert row["annotations"] == made[-1:]
    assert history == {"annotations": made[:2:-1], "truncated": True}
    assert all(annotation["originalResult"] == row["results"][0] for annotation in made)
    assert made[0]["correctedResult"]["value"] is not row["results"][0]["value"]
    assert bland.data(f"{bland.path}/runs/{run}")["summary"]["correctionCount"] == 53


def test_a_test_run_can_be_corrected_only_once_finished(bland):
    calls = bland.org.add_calls(bland.agent, 4)
    run = bland.org.add_test_run(bland.disposition, calls, status="running")
    value = bland.org.value_ids(bland.disposition)[0]
    with pytest.raises(ValueError, match="running"):
        bland.org.correct(run, calls[0], value)
    bland.org.finish_test_run(run)
    assert bland.org.correct(run, calls[-1], value)["revision"] == 1


def test_a_deleted_call_is_gone_everywhere(bland):
    gone, kept = bland.org.add_calls(bland.agent, 2)
    run = bland.org.add_test_run(bland.disposition, [gone, kept])
    value = bland.org.value_ids(bland.disposition)[0]
    bland.org.correct(run, gone, value)
    bland.org.delete_call(gone)
    summary = bland.data(f"{bland.path}/runs/{run}")["summary"]
    assert bland.listed() == [run["callId"] for run in bland.runs([gone, kept])] == [kept]
    assert (summary["caseCount"], summary["correctionCount"]) == (1, 0)
    history = f"{bland.path}/runs/{run}/cases/{gone}/annotations/{value}"
    assert bland.refusal(history) == (404, "Test run case not found")


def test_call_runs_are_the_agents_own_oldest_first_even_of_a_deleted_disposition(bland):
    other = bland.org.add_agent()
    bland.org.add_disposition(other)
    own = bland.org.add_calls(bland.agent, 3, over=timedelta(hours=3))
    left_out = bland.org.add_calls(other, 1) + bland.org.add_calls(bland.agent, 1, run=None)
    bland.org.delete_disposition(bland.disposition)
    assert [run["callId"] for run in bland.runs(own[::-1] + own + left_out)] == own


def test_a_call_runs_batch_is_refused_whole(bland):
    path, calls = f"{bland.dispositions}/call-runs", bland.org.add_calls(bland.agent, 101)
    assert bland.refusal(path) == (400, "callIds is required")
    assert bland.refusal(path, callIds=",".join(calls)) == (400, "callIds accepts at most 100 ids")
    assert bland.refusal(path, callIds=f"{calls[0]},nope") == (400, "callIds must be valid UUIDs")


def test_a_run_keeps_its_id_as_it_finishes(bland):
    calls = bland.org.add_calls(bland.agent, 1, run="running")
    [before] = bland.runs(calls)
    bland.org.run_call(calls[0])
    [after] = bland.runs(calls)
    assert (before["results"], before["completedAt"]) == ([], None)
    assert (after["id"], after["status"], len(after["results"])) == (before["id"], "complete", 6)


def test_a_backfill_replaces_the_runs_in_its_window(bland):
    calls = bland.org.add_calls(bland.agent, 4, over=timedelta(days=4))
    before = {run["id"] for run in bland.runs(calls)}
    assert bland.data(f"{bland.path}/backfills/active") is None
    job = bland.org.start_backfill(bland.disposition, NOON - timedelta(days=1), NOON)
    bland.org.advance_backfill(job, 1)
    assert bland.data(f"{bland.path}/backfills/active")["status"] == "running"
    bland.org.advance_backfill(job)
    assert bland.data(f"{bland.path}/backfills/{job}")["status"] == "complete"
    assert [run["callId"] for run in bland.runs(calls) if run["id"] not in before] == calls[2:]


def test_a_scheduled_call_is_listed_as_not_completed_until_it_is_made(bland):
    made, scheduled = bland.org.add_call(bland.agent), bland.org.schedule_call(bland.agent)
    assert (bland.listed(completed="true"), bland.listed(completed="false")) == ([made], [scheduled])
    assert bland.runs([scheduled]) == []
    bland.org.complete_call(scheduled)
    assert (bland.listed(completed="false"), len(bland.runs([scheduled]))) == ([], 1)


def test_conversations_page_from_one_and_are_scored_only_on_their_channel(bland):
    bland.org.add_disposition(bland.agent, channels=["voice"])
    started = []
    for _ in range(30):
        bland.org.advance(timedelta(minutes=1))
        started.append(bland.org.add_conversation(bland.agent))
    answer = bland.http.get("/v1/sms/conversations", params={"page": 2}).json()
    assert [row["id"] for row in answer["data"]] == started[4::-1]
    assert answer["extra"]["pagination"] == {"totalItems": 30, "totalPages": 2, "currentPage": 2, "pageSize": 25}
    since = '[{"field": "updated_at", "operator": "gt", "value": "2026-03-10T12:28:00Z"}]'
    assert [row["id"] for row in bland.data("/v1/sms/conversations", filters=since, sortDir="asc")] == started[28:]
    assert [run["dispositionId"] for run in bland.runs(started[:1])] == [bland.disposition]
    bland.org.sms_enabled = False
    assert bland.refusal("/v1/sms/conversations")[0] == 403


def test_a_definition_names_its_judges_version_and_another_route_has_the_rubric(bland):
    bland.org.publish(bland.disposition, new_rubric=["booked"])
    versions = bland.data(f"{bland.path}/versions")["versions"]
    sources = [version["definition"]["values"][0]["source"] for version in versions]
    paths = [f"{bland.dispositions}/judges/{s['judgeId']}/versions/{s['judgeVersionId']}" for s in sources]
    assert [bland.data(path)["versionNumber"] for path in paths] == [2, 1]
    bland.org.deleted.add(sources[0]["judgeId"])
    assert bland.refusal(paths[0]) == (404, "Judge not found")


def test_a_disabled_disposition_keeps_its_version_and_scores_no_call(bland):
    bland.org.disable_disposition(bland.disposition)
    assert bland.data(bland.dispositions)["dispositions"][0]["publishedVersionId"]
    assert bland.runs([bland.org.add_call(bland.agent)]) == []


def test_the_call_list_pages_steadily_through_equal_times(bland):
    calls = bland.org.add_calls(bland.agent, 1200, run=None)
    assert bland.listed(limit=5000) + bland.listed(**{"from": 1000}) == calls[::-1]
    bland.api.max_page = 7
    assert bland.listed(ascending="true", limit=100, **{"from": 3}) == calls[3:10]


def test_call_dates_are_inclusive_and_the_older_list_ignores_the_time(bland):
    calls = bland.org.add_calls(bland.agent, 8, over=timedelta(days=2), run=None)
    bounds = {"start_date": "2026-03-09T06:00:00Z", "end_date": "2026-03-09T12:00:00Z", "ascending": "true"}
    assert bland.listed(**bounds) == calls[2:4]
    assert bland.listed(end_date="2026-03-09", ascending="true") == calls[:5]
    bland.api.dates_only = True
    assert bland.listed(**bounds) == calls[1:5]


def test_a_late_call_is_listed_at_its_creation_time(bland):
    late = bland.org.add_calls(bland.agent, 1, at=NOON - timedelta(hours=1), listed=False)
    prompt = bland.org.add_calls(bland.agent, 1)
    assert bland.listed() == prompt
    bland.org.list_calls(late)
    assert bland.listed() == prompt + late


def test_text_is_sent_as_utf8_with_lone_surrogates_escaped(bland):
    bland.org.agents[bland.agent]["name"] = "Zoë \ud83d"
    bland.api.rewrite = lambda request, body: body.replace(b"Zo", b"Chlo")
    assert '"Chloë \\ud83d"'.encode() in bland.http.get("/v2/agents?limit=1").content
    assert bland.api.requests == ["/v2/agents?limit=1"]


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (faults.connection_reset(), httpx.ReadError),
        (faults.cut_off(), httpx.RemoteProtocolError),
        (faults.hang(30), httpx.ReadTimeout),
    ],
)
def test_transport_faults_reach_the_client_and_pass(bland, fault, error):
    bland.api.intercept = lambda request: fault
    with pytest.raises(error):
        bland.http.get("/v2/agents", timeout=0.5)
    bland.api.intercept = None
    assert len(bland.data("/v2/agents")) == 1


def test_random_faults_fail_about_their_share():
    intercept = faults.random_faults(seed=1, rate=0.2)
    replies = [intercept(faults.Request("/", {}, {})) for _ in range(1000)]
    assert 150 < sum(reply is not None for reply in replies) < 250


def test_stopping_is_prompt_and_raises_what_an_intercept_raised():
    with httpx.Client(trust_env=False) as http:
        with pytest.raises(ZeroDivisionError), Simulator(Organization()) as api:
            api.intercept = lambda request: 1 / 0
            assert http.get(api.url).status_code == 500
            started = time.monotonic()
        assert time.monotonic() - started < 2
        with pytest.raises(httpx.TransportError):
            http.get(api.url)
