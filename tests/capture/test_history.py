"""What counts as a change, and that every version comes back as it was."""

import json
from random import Random

import pytest

from archiver.demo.faults import success
from tests.changes import change_at_random
from tests.truth import assert_level, held_in, shown_by


@pytest.mark.parametrize("seed", range(3))
def test_every_snapshot_shows_what_the_api_showed_then_before_and_after_a_rebuild(project, org, seed, soak):
    random, truths = Random(seed), {}
    for _ in range(60 if soak else 8):
        for _ in range(7):
            change_at_random(org, random)
        truths[project.snapshot("--full")["snapshot"]] = shown_by(org)
    for _ in range(2):
        for snapshot, truth in truths.items():
            assert held_in(project.archive, snapshot) == truth
        project.run("verify")
        project.run("rebuild")


def test_four_revisions_between_two_snapshots_give_four_rows(project, org, seeded):
    project.snapshot()
    engine = org.rows[seeded.run][0]["results"][0]["value"]
    for number, value in enumerate(["a", 0, None, {"b": [1]}]):
        org.correct(*seeded.cell, value, explanation=f"why {number}", by=seeded.reviewers[number % 2])
    project.snapshot()
    rows = project.sql("FROM audit_trail ORDER BY revision")
    assert [(r["previous_value"], r["new_value"]) for r in rows] == [
        (engine, "a"),
        ("a", 0),
        (0, None),
        (None, {"b": [1]}),
    ]
    assert [r["created_by_email"] for r in rows] == ["reviewer.a@example.com", "reviewer.b@example.com"] * 2
    assert [(r["explanation"], r["snapshot"], r["value_key"]) for r in rows] == [
        (f"why {n}", 2, "booked") for n in range(4)
    ]
    assert project.sql("FROM audit_trail", at=1) == []


def test_53_revisions_at_first_sight_give_50_captured_rows_and_3_uncaptured(project, org, seeded):
    for number in range(1, 54):
        org.correct(*seeded.cell, number)
    assert project.snapshot()["status"] == "complete"
    rows = project.sql("FROM audit_trail ORDER BY revision")
    assert [row["captured"] for row in rows] == [False] * 3 + [True] * 50
    assert [row["previous_state"] for row in rows[:5]] == ["produced", "unknown", "unknown", "unknown", "produced"]
    assert [(row["previous_value"], row["new_value"]) for row in rows[2:5]] == [(None, None), (None, 4), (4, 5)]
    assert project.open_gaps() == ["truncated_history"]
    assert project.snapshot()["status"] == "complete"
    assert project.column("SELECT reconciles FROM reconciliation") == [True]


def test_revisions_held_before_they_left_blands_history_are_not_missing(project, org, seeded):
    for batch in range(2):
        for number in range(40):
            org.correct(*seeded.cell, [batch, number])
        project.snapshot("--full")
    assert project.column("SELECT count(*) FROM audit_trail WHERE captured AND missing_since IS NULL") == [80]
    assert project.open_gaps() == []


def test_a_record_that_leaves_and_returns_is_marked_missing_once_and_cleared(project, org, seeded):
    key = seeded.calls[3], seeded.disposition
    project.snapshot()
    run = org.production_runs.pop(key)
    assert [project.snapshot("--full")["counts"]["missing"] for _ in range(3)] == [1, 0, 0]
    org.production_runs[key] = run
    project.snapshot("--full")
    query = "SELECT valid_from, valid_to, missing_since IS NOT NULL FROM production_runs_history"
    query += f" WHERE call_id = '{key[0]}'"
    assert [tuple(row.values()) for row in project.sql(query + " ORDER BY 1")] == [
        (1, 2, False),
        (2, 5, True),
        (5, None, False),
    ]
    assert project.column(f"SELECT count(missing_since) FROM production_results WHERE call_id = '{key[0]}'", at=3) == [
        6
    ]
    assert_level(project)


def test_reordered_keys_and_indentation_are_no_change(project, org, api, seeded):
    org.correct(*seeded.cell, explanation="Zoë 予約 \ud83d")
    project.snapshot()
    stored = project.column("SELECT count(*) FROM records")
    api.rewrite = lambda request, body: json.dumps(json.loads(body), indent=2, sort_keys=True).encode()
    counts = project.snapshot("--full")["counts"]
    assert (counts["new"], counts["changed"], counts["missing"]) == (0, 0, 0)
    assert project.column("SELECT count(*) FROM records") == stored


def test_each_json_type_is_kept_and_a_b_a_is_three_versions(project, org, seeded):
    result = org.production_runs[seeded.calls[0], seeded.disposition]["results"][0]
    values = [True, 1, "1", {"a": 1}, True, False, 0, "", None]
    for value in values:
        result["value"] = value
        project.snapshot("--full")
    del result["value"]
    project.snapshot("--full")
    assert project.column(
        "SELECT value::TEXT FROM production_results_history "
        f"WHERE call_id = '{seeded.calls[0]}' AND value_key = 'booked' ORDER BY valid_from"
    ) == [*(json.dumps(value, separators=(",", ":")) for value in values), None]


def test_long_numbers_are_kept_digit_for_digit(project, org, api, seeded):
    big, long = "147573952589676412927", "0.1000000000000000055511151231257827"
    results = org.production_runs[seeded.calls[0], seeded.disposition]["results"]
    results[0].update(state="produced", value=int(big))
    results[1].update(state="produced", value="LONG")
    org.correct(*seeded.cell, {"n": int(big)})
    api.rewrite = lambda request, body: body.replace(b'"LONG"', long.encode())
    project.snapshot()
    [body] = project.column(f"SELECT body FROM records WHERE kind = 'production_run' AND subject = '{seeded.calls[0]}'")
    assert big in body and long in body
    assert int(big) in project.column(f"SELECT value FROM production_results WHERE call_id = '{seeded.calls[0]}'")
    assert project.column("SELECT new_value FROM audit_trail") == [{"n": int(big)}]
    api.rewrite = lambda request, body: body.replace(b'"LONG"', long[:-1].encode() + b"8")
    assert project.snapshot("--full")["counts"]["changed"] == 1


def test_nul_and_half_an_emoji_are_stored_exactly_and_can_be_queried(project, org, seeded):
    text = "a\0b \\ud83d \U0001f600 \ud83d"
    org.rows[seeded.run][0]["results"][0]["rationale"] = text
    org.correct(*seeded.cell, text, explanation=text)
    assert project.snapshot()["status"] == "complete"
    [body] = project.column("SELECT body FROM records WHERE kind = 'annotation'")
    assert json.loads(body)["explanation"] == text
    shown = text[:-1] + "\ufffd"
    assert project.sql("SELECT explanation, new_value FROM audit_trail") == [{"explanation": shown, "new_value": shown}]
    assert shown in project.column("SELECT rationale FROM test_results")
    assert project.open_gaps() == []
    project.run("verify")


def test_an_unknown_field_is_kept_and_an_unknown_status_is_unfinished(project, org, seeded):
    run = org.production_runs[seeded.calls[0], seeded.disposition]
    run.update(status="pondering", novel=[1])
    project.snapshot()
    assert project.column("SELECT body -> 'novel' FROM records WHERE body ->> 'status' = 'pondering'") == [[1]]
    run["status"] = "complete"
    project.snapshot()
    assert_level(project)


@pytest.mark.parametrize(
    ("damage", "gap"),
    [
        (lambda run: run.update(results="oops"), "unreadable_record"),
        (lambda run: run.update(createdAt=7, versionNumber="three"), "unreadable_record"),
        (lambda run: run.update(status={"a": 1}, values=[3]), "unreadable_record"),
        (lambda run: run.pop("id"), "field_absent"),
        (lambda run: run.pop("callId"), "unreadable_record"),
    ],
)
def test_a_malformed_run_is_kept_and_named_and_spares_its_neighbours(project, org, api, seeded, damage, gap):
    project.snapshot()

    def rewrite(request, body):
        answer = json.loads(body)
        if request.path.endswith("call-runs"):
            answer["data"]["runs"][0]["marker"] = "damaged"
            damage(answer["data"]["runs"][0])
        return json.dumps(answer).encode()

    api.rewrite = rewrite
    assert [project.snapshot("--full")["status"] for _ in range(2)] == ["complete"] * 2
    assert project.column("SELECT count(*) FROM records WHERE contains(body, 'damaged')") == [1]
    assert project.open_gaps() == [gap]
    assert project.column("SELECT count(*) FROM production_runs WHERE missing_since IS NULL") == [20]
    api.rewrite = None
    project.snapshot("--full")
    assert project.open_gaps() == []
    project.run("verify")


def test_a_row_that_is_no_object_or_not_utf8_is_kept_and_its_gap_closes_when_it_mends(project, org, api, seeded):
    org.rows[seeded.run][2]["results"][0]["rationale"] = "BYTES"
    api.rewrite = lambda request, body: body.replace(b"BYTES", b"\xff\xfe").replace(b'"rows":[', b'"rows":[7,')
    project.snapshot()
    assert project.column("SELECT count(*) FROM test_rows") == [9]
    assert project.column("SELECT count(*) FROM records WHERE kind = 'unreadable'") == [2]
    assert project.open_gaps() == ["count_mismatch", "unreadable_record", "unreadable_record"]
    api.rewrite = None
    project.snapshot()
    assert project.open_gaps() == []
    assert_level(project)


def test_an_annotation_that_comes_back_different_is_kept_twice_and_reported(project, org, seeded):
    annotation = org.correct(*seeded.cell, explanation="first")
    project.snapshot()
    annotation["explanation"] = "rewritten"
    project.snapshot("--full")
    assert project.column("SELECT explanation FROM annotation_revisions_history ORDER BY valid_from") == [
        "first",
        "rewritten",
    ]
    assert project.column("SELECT explanation FROM audit_trail") == ["first"]
    assert project.open_gaps() == ["annotation_changed"]


def test_of_calls_and_members_no_phone_number_is_kept(project, org, seeded):
    project.snapshot()
    bodies = project.sql(
        "SELECT DISTINCT kind, json_keys(body) AS fields FROM records WHERE kind IN ('call', 'member')"
    )
    assert {row["kind"]: row["fields"] for row in bodies} == {
        "call": ["call_id", "created_at"],
        "member": ["user_id", "first_name", "last_name", "member_email"],
    }


def test_results_that_outlive_their_deleted_agent_are_not_marked_missing(project, org, api, seeded):
    org.add_disposition(org.add_agent())
    project.snapshot()
    org.delete_agent(seeded.agent)
    kept = success({"runs": list(org.production_runs.values())})
    api.intercept = lambda request: kept if request.path.endswith(f"{seeded.agent}/dispositions/call-runs") else None
    project.snapshot("--full")
    assert project.column("SELECT count(missing_since) FROM production_runs") == [0]
    assert project.column("SELECT count(missing_since) FROM test_rows") == [10]
