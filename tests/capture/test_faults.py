"""Bland misbehaves, or the key is wrong."""

import gzip
import itertools
import time
from datetime import timedelta
from email.utils import format_datetime
from random import Random

import pytest

from archiver.bland import client
from archiver.bland.pacing import retry_after_seconds
from archiver.capture import call_pages
from archiver.demo import faults
from archiver.demo.organization import Organization
from archiver.demo.server import Simulator
from archiver.times import utc_now
from tests.changes import change_at_random
from tests.truth import assert_level


def failing(fragment, reply, times=None):
    left = [times]

    def intercept(request):
        if fragment in f"{request.path}?{request.query}" and left[0] != 0:
            left[0] = left[0] and left[0] - 1
            return reply
        return None

    return intercept


def everything_stored(project):
    files = b"".join(path.read_bytes() for path in project.archive.rglob("*") if path.is_file())
    return files + "".join(project.column("SELECT body FROM records")).encode()


@pytest.mark.parametrize("attempts", [1, client.ATTEMPTS])
def test_with_a_fifth_of_answers_failing_the_archive_converges_and_nothing_goes_missing(
    project, org, api, seeded, monkeypatch, attempts, soak
):
    monkeypatch.setattr(client, "ATTEMPTS", attempts)
    random, api.intercept = Random(5), faults.random_faults(seed=attempts, rate=0.2)
    org.add_calls(seeded.agent, 500)
    for _ in range(40 if soak else 5):
        for _ in range(6):
            change_at_random(org, random, deletions=False)
        assert project.run("snapshot", "--full", code=None).exit_code in (0, 1, 3)
    monkeypatch.setattr(client, "ATTEMPTS", 8)
    project.snapshot("--full")
    assert_level(project)
    assert project.column("SELECT count(*) FROM records WHERE missing AND kind <> 'gap'") == [0]
    assert project.open_gaps() == []


@pytest.mark.parametrize(
    "reply",
    [faults.server_error(), faults.html_page(), faults.cut_off(), faults.connection_reset(), faults.success(None)],
)
@pytest.mark.parametrize("route", ["/rows", "call-runs"])
def test_a_bad_answer_is_retried_and_never_taken_for_no_rows(project, api, seeded, reply, route):
    api.intercept = failing(route, reply, times=2)
    assert project.snapshot()["status"] == "complete"
    api.intercept = failing(route, reply)
    assert project.snapshot("--full", code=3)["counts"]["missing"] == 0
    assert_level(project)


def test_a_silent_server_times_out_and_is_asked_again(project, api, seeded):
    project.configure("[bland]\ntimeout_seconds = 1")
    api.intercept = failing("/rows", faults.hang(60), times=1)
    project.snapshot()
    assert_level(project)


def test_a_call_that_fails_for_good_is_fetched_by_the_next_snapshot(project, org, api, seeded, no_search):
    calls = org.add_calls(seeded.agent, 500, at=org.now - timedelta(days=9), over=timedelta(days=9))
    api.intercept = failing(calls[250], faults.server_error())
    assert project.snapshot(code=3)["status"] == "partial"
    assert project.column("SELECT count(*) FROM production_runs") == [519]
    assert project.open_gaps() == ["refused_call"]
    api.intercept = None
    api.requests.clear()
    project.snapshot()
    assert sum("call-runs" in request for request in api.requests) == 1
    assert project.sql("SELECT is_open, snapshot, closed_snapshot FROM gaps") == [
        {"is_open": False, "snapshot": 1, "closed_snapshot": 2}
    ]
    assert_level(project)


def test_a_history_that_fails_is_fetched_next_time_though_the_count_is_unchanged(project, org, api, seeded):
    for _ in range(3):
        org.correct(*seeded.cell)
    api.intercept = failing("/annotations/", faults.server_error())
    project.snapshot(code=3)
    assert project.column("SELECT captured FROM audit_trail ORDER BY revision") == [False, False, True]
    api.intercept = None
    project.snapshot()
    assert project.open_gaps() == []
    assert_level(project)


def test_one_failing_agent_does_not_stop_another_and_status_tells_them_apart(project, org, api, seeded):
    broken = org.add_agent("Broken")
    org.add_disposition(broken)
    org.add_calls(broken, 3)
    api.intercept = failing(broken, faults.server_error())
    assert broken in project.run("snapshot", "--quiet", code=3).stderr
    assert project.column("SELECT count(*) FROM production_runs") == [20]
    status = project.json("status", "--max-age", "2h", code=5)
    assert {agent["agent_id"]: bool(agent["last_complete"]) for agent in status["agents"]} == {
        broken: False,
        seeded.agent: True,
    }
    api.intercept = None
    # In a process of its own, since what a library prints at exit would reach cron's mail too.
    quiet = project.spawn("snapshot", "--quiet")
    assert (quiet.communicate(), quiet.returncode) == ((b"", b""), 0)
    assert project.json("status", "--max-age", "2h")["stale"] is False
    assert_level(project)


def test_status_is_stale_before_any_snapshot_and_after_an_old_one(project, seeded):
    project.run("status", "--max-age", "1d", code=5)
    project.snapshot_after(hours=-3)
    assert "3h ago" in project.run("status", "--max-age", "2h", code=5).stderr
    project.run("status", "--max-age", "4h")
    project.run("status", "--max-age", "soon", code=2)


def test_a_restricted_key_gives_a_complete_snapshot_with_its_limit_in_status(project, org, seeded):
    org.restricted_key = True
    assert project.snapshot()["status"] == "complete"
    shown = project.run("status").stdout
    assert "may not read members" in shown and "may not read backfills" in shown
    org.restricted_key = False
    project.snapshot()
    assert project.open_gaps() == []


def test_a_count_that_no_retry_mends_is_a_gap_and_stops_costing_requests(project, org, api, seeded):
    org.test_runs[seeded.run]["summary"]["correctionCount"] = 5
    for _ in range(5):
        assert project.snapshot()["status"] == "complete"
    assert project.open_gaps() == ["count_mismatch"]
    assert sum("/rows" in request for request in api.requests) == 3


def test_a_correction_made_during_the_read_is_no_gap(project, org, api, seeded):
    api.intercept = lambda request: request.path.endswith("/rows") and org.correct(*seeded.cell) and None
    project.snapshot()
    assert project.open_gaps() == []
    assert_level(project)


@pytest.mark.parametrize(
    ("env", "code", "step"),
    [
        ({"BLAND_API_KEY": None}, 2, "BLAND_API_KEY is not set"),
        ({"BLAND_API_KEY": "a wrong key, long enough"}, 1, "Check BLAND_API_KEY"),
        ({"BLAND_API_KEY": "two\nlines"}, 2, "Copy it again"),
        ({"BLAND_BASE_URL": "api.invalid"}, 2, "should look like"),
    ],
)
def test_a_bad_key_or_address_gives_a_short_message_with_the_next_step(project, env, code, step):
    message = project.run("snapshot", env=env, code=code).stderr
    assert step in message and message.count("\n") == 1
    assert "lines" not in message and "long enough" not in message


def test_plain_http_is_refused_for_any_host_but_loopback():
    with pytest.raises(client.UsageError, match="expose the API key"):
        client.check_base_url("http://bland.invalid")


def test_an_unreachable_host_is_a_failed_snapshot_on_the_record(project, org):
    with Simulator(org) as closed:
        url = closed.url
    assert "Cannot reach Bland" in project.run("snapshot", env={"BLAND_BASE_URL": url}, code=1).stderr
    assert project.sql("SELECT status, problems FROM snapshots") == [{"status": "failed", "problems": "unreachable"}]


def test_when_bland_goes_down_midway_the_snapshot_stops_and_keeps_what_it_has(project, org, api, seeded):
    org.add_calls(seeded.agent, 3000, run=None)
    for _ in range(60):
        org.add_test_run(seeded.disposition, seeded.calls[:1])
    api.intercept = lambda request: faults.server_error(503) if len(api.requests) > 12 else None
    assert "Cannot reach Bland" in project.run("snapshot", code=3).stderr
    assert len(api.requests) < 200
    api.intercept = None
    project.snapshot()
    assert_level(project)


def test_dispositions_being_off_is_explained_and_marks_nothing_missing(project, org, seeded):
    project.snapshot()
    org.dispositions_enabled = False
    assert "turn them on" in project.run("snapshot", "--full", code=1).stderr
    org.dispositions_enabled = True
    assert_level(project)


@pytest.mark.parametrize("agents", [0, 1])
def test_another_organizations_key_is_refused_before_anything_is_marked_missing(project, seeded, agents):
    project.snapshot()
    stranger = Organization(seed=2)
    for _ in range(agents):
        stranger.add_agent()
    with Simulator(stranger) as api:
        env = {"BLAND_BASE_URL": api.url, "BLAND_API_KEY": stranger.api_key}
        assert "belongs to organization" in project.run("snapshot", "--full", env=env, code=2).stderr
    assert_level(project)


def test_the_key_is_trimmed_and_reaches_no_output_or_file_even_when_echoed(project, org, api, seeded):
    org.versions[seeded.disposition][0]["definition"]["postCallWebhook"] = {"authorization": org.api_key}
    api.intercept = failing("/rows", faults.failure(400, "BAD_REQUEST", f"You sent {org.api_key}"))
    result = project.run("snapshot", "--json", env={"BLAND_API_KEY": org.api_key + "\n"}, code=3)
    assert "You sent" in result.output
    assert org.api_key.encode() not in result.output.encode() + everything_stored(project)


def test_a_redirect_is_not_followed(project, org, api):
    with Simulator(org) as elsewhere:
        api.intercept = lambda request: faults.Reply(302, b"", {"Location": elsewhere.url + request.path})
        assert "Redirects are not followed" in project.run("snapshot", code=1).stderr
    assert elsewhere.requests == []


def test_log_entries_name_no_call_and_hold_no_content(project, org, seeded):
    org.correct(*seeded.cell, explanation="a private remark")
    project.snapshot()
    log = "".join(path.read_text() for path in project.archive.glob("log/*/*"))
    assert not [text for text in [*seeded.calls, seeded.agent, "a private remark"] if text in log]


@pytest.mark.parametrize(
    ("reply", "limit"),
    [
        (lambda: faults.Reply(200, gzip.compress(b" " * (65 << 20), 1), {"Content-Encoding": "gzip"}), "64 MiB"),
        (lambda: faults.Reply(200, b'{"data":{"runs":[' + b"[" * 10**5 + b"]" * 10**5 + b"]}}"), "200 levels"),
        (lambda: faults.Reply(200, b'{"data":{"runs":[{},' + b"[" * 201 + b"]" * 201 + b"]}}"), "200 levels"),
        (lambda: faults.Reply(200, b'{"other":' + b'{"a":' * 10**6 + b"1" + b"}" * 10**6 + b"}"), "200 levels"),
    ],
)
def test_an_answer_past_a_limit_is_refused_without_retries(project, api, seeded, reply, limit):
    api.intercept = failing("call-runs", reply())
    assert limit in project.run("snapshot", code=3).stderr
    assert sum(seeded.calls[0] in request for request in api.requests) == 1


def test_retry_after_is_read_in_every_form_and_capped():
    soon = format_datetime(utc_now() + timedelta(seconds=30), usegmt=True)
    assert [retry_after_seconds(text) for text in ("0.493", "99999999999", "-1", "nan", "soon")] == [
        0.493,
        60,
        0,
        None,
        None,
    ]
    assert 0 < retry_after_seconds(soon) <= 30


def test_a_429_holds_back_every_worker(project, org, api, seeded):
    org.add_calls(seeded.agent, 3000, run=None)
    arrivals, refused = [], []

    def intercept(request):
        arrivals.append(time.monotonic())
        if "call-runs" in request.path and not refused:
            refused.append(len(arrivals))
            return faults.rate_limited(1)
        time.sleep(0.05)
        return None

    api.intercept = intercept
    project.snapshot()
    # Only requests that were under way can arrive during the pause.
    assert sum(arrival < arrivals[refused[0] - 1] + 1 for arrival in arrivals[refused[0] :]) <= 16
    assert len(arrivals) > refused[0] + 25


def test_a_long_run_of_429s_is_waited_out(project, api, seeded):
    api.intercept = failing("/v2/agents", faults.rate_limited(0), times=client.ATTEMPTS + 1)
    assert project.snapshot()["status"] == "complete"


def test_requests_per_minute_is_a_ceiling(project, api, seeded):
    project.configure("[bland]\nrequests_per_minute = 600")
    began = time.monotonic()
    requests = project.snapshot()["counts"]["requests"]
    assert time.monotonic() - began >= (requests - 1) / 10


@pytest.mark.parametrize("route", ["/v1/calls", "/versions"])
def test_pages_that_go_round_in_a_circle_are_given_up(project, org, api, seeded, route, monkeypatch):
    monkeypatch.setattr(call_pages, "_MOST_PAGES_WITHOUT_ADVANCE", 10)
    turns = itertools.cycle([1, 2])

    def in_a_circle(request):
        if not request.path.endswith(route):
            return None
        turn = next(turns)
        if route == "/versions":
            return faults.success({"versions": org.versions[seeded.disposition], "nextCursor": turn})
        return faults.Reply(200, faults.encode({"calls": [org.calls[call] for call in seeded.calls[: 2 + turn]]}))

    api.intercept = in_a_circle
    project.snapshot(code=3)
    assert len(api.requests) < 30
