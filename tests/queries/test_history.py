import json
from datetime import datetime, timedelta

from archiver.demo.faults import server_error
from tests.queries import oracle
from tests.queries.story import HUGE, set_result


def events(project, call, *options):
    """The story ends soon after a deletion, so every call of it has gaps that say that Bland is being asked again."""
    told = project.json("history", call, *options)["events"]
    return [event for event in told if event.get("kind") != "unconfirmed"]


def outline(told):
    return [f"{e['source']} {e['change']}" if e["event"] == "run" else e["event"] for e in told]


def test_story_is_told_in_order_with_each_revision_beside_the_answer_it_changed(story):
    told = events(story.project, story.disputed)
    assert outline(told) == [
        *("production result", "test result", *["revision"] * 5),
        *("production replaced", "test result", "revision"),
    ]
    made = [a for a in oracle.captured_revisions(story).values() if a["callId"] == story.disputed]
    before = {}
    revisions = [event for event in told if event["event"] == "revision"]
    for event, annotation in zip(revisions, sorted(made, key=lambda a: a["createdAt"]), strict=True):
        cell = annotation["testRunId"], annotation["valueId"]
        assert oracle.answer(event["previous"]) == oracle.answer(before.get(cell, annotation["originalResult"]))
        assert oracle.answer(event["answer"]) == oracle.answer(annotation["correctedResult"])
        assert event["created_by_email"] == story.org.members[annotation["createdBy"]]["member_email"]
        assert event["explanation"] == annotation["explanation"]
        assert datetime.fromisoformat(event["time"]) == datetime.fromisoformat(annotation["createdAt"])
        before[cell] = annotation["correctedResult"]


def test_replacement_shows_the_values_that_changed(story):
    [replaced] = [event for event in events(story.project, story.disputed) if event.get("change") == "replaced"]
    changed = {
        (v["value_id"], *oracle.answer(v["previous"]), *oracle.answer(v["answer"]))
        for v in replaced["values"]
        if v["changed"]
    }
    assert changed == {(c[1], *c[6:]) for c in oracle.production_changes(story, 5) if c[0] == story.disputed}
    assert (replaced["replaces_version_number"], replaced["version_number"], replaced["snapshot"]) == (1, 3, 3)


def test_finishing_is_told_apart_from_being_replaced(story):
    assert outline(events(story.project, story.finishing)) == ["production unfinished", "production result"]
    production = [line for line in outline(events(story.project, story.redone)) if line.startswith("production")]
    assert production == ["production result", "production unfinished", "production replaced"]


def test_answer_rewritten_in_place_is_dated_when_it_was_seen_and_keeps_its_digits(story):
    [replaced] = [event for event in events(story.project, story.huge_call) if event["change"] == "replaced"]
    assert replaced["time"] == replaced["observed_at"]
    text = story.project.run("history", story.huge_call).stdout
    assert f"{HUGE} → {HUGE + 1}" in text


def test_text_keeps_types_apart_and_names_reviewer_and_reason(story):
    text = story.project.run("history", story.calls[3]).stdout
    for line in ("true → 1", '1 → "1"', '"1" → null', "Reviewer B <reviewer.b@example.com>", "(none given)", "API key"):
        assert line in text


def test_uncaptured_revisions_are_shown_in_place_and_never_bridged(story):
    told = events(story.project, story.overcorrected)
    assert outline(told) == ["production result", "test result", "uncaptured", *["revision"] * 50, "gap"]
    assert (told[2]["first_revision"], told[2]["last_revision"]) == (1, 3)
    assert (told[3]["revision"], told[3]["previous"]) == (4, {"state": "unknown"})
    text = story.project.run("history", story.overcorrected).stdout
    assert (
        text.index("Revisions 1 to 3 of booked: NOT CAPTURED") < text.index("(unknown) → ") < text.index("STILL OPEN")
    )


def test_value_follows_a_renamed_key_by_either_name_or_by_id(story):
    outcome = story.values["outcome"]
    old, new, by_id = (
        events(story.project, story.disputed, "--value", k) for k in ("outcome", "call_outcome", outcome)
    )
    assert old == new == by_id
    keys = [value["value_key"] for event in old for value in event.get("values", [event])]
    assert keys == ["outcome"] * 3 + ["call_outcome"] * 3
    scored_before_the_rename = events(story.project, story.calls[11], "--value", "call_outcome", "--at", "2")[0]
    assert [value["value_key"] for value in scored_before_the_rename["values"]] == ["outcome"]


def test_reused_key_shows_both_values_and_says_so(story):
    followed = story.project.json("history", story.disputed, "--value", "summary")["followed"]
    assert followed == {story.values["summary"]: ["summary"], story.values["topics"]: ["summary", "topics"]}


def test_at_stops_the_story_there(story):
    assert outline(events(story.project, story.disputed.upper(), "--at", "1")) == [
        *("production result", "test result", *["revision"] * 4)
    ]


def test_unknown_call_or_value_is_an_error_with_a_next_step(story):
    assert "holds nothing of call" in story.project.run("history", "x' OR true --", code=2).stderr
    assert "as of snapshot 1" in story.project.run("history", story.huge_call, "--at", "1", code=2).stderr
    assert "Did you mean `booked`?" in story.project.run("history", story.disputed, "--value", "boked", code=2).stderr


def test_call_deleted_in_bland_keeps_its_story(story):
    told = events(story.project, story.deleted)
    assert outline(told)[-2:] == ["production missing", "test missing"]
    assert "Gap, STILL OPEN: unconfirmed" in story.project.run("history", story.deleted).stdout
    assert [bool(event["missing_since"]) for event in told if event["event"] == "revision"] == [True]
    assert "Production result MISSING from Bland" in story.project.run("history", story.deleted).stdout


def test_result_that_returns_unchanged_is_not_called_replaced(project, org, seeded):
    project.snapshot()
    org.delete_test_run(seeded.run)
    run = org.production_runs.pop((seeded.calls[0], seeded.disposition))
    project.snapshot("--full")
    org.restore_test_run(seeded.run)
    org.production_runs[seeded.calls[0], seeded.disposition] = run
    project.snapshot("--full")
    told = outline(events(project, seeded.calls[0]))
    for source in ("production", "test"):
        assert [line for line in told if source in line] == [f"{source} {c}" for c in ("result", "missing", "returned")]
    returned = {"returned": 1}
    summary = project.json("diff", "2", "3")["summary"]
    assert (summary["production_runs"], summary["test_runs"]) == (returned, returned)


def test_rewritten_test_result_shows_in_history_and_diff(project, org, seeded):
    project.snapshot()
    set_result(org.rows[seeded.run][0]["results"], seeded.values[0], "rewritten")
    project.snapshot("--full")
    assert outline(events(project, seeded.calls[0]))[-1] == "test replaced"
    [change] = project.json("diff", "1", "2")["test_changes"]["items"]
    assert (change["test_run_id"], change["answer"]["value"]) == (seeded.run, "rewritten")
    assert '→ "rewritten"' in project.run("diff", "1", "2").stdout


def test_revisions_keep_their_order_when_blands_clock_does_not(project, org, seeded):
    for days in (1, 3):
        org.correct(*seeded.cell, at=org.now - timedelta(days=days))
    project.snapshot()
    told = events(project, seeded.calls[0])
    assert [event.get("revision") for event in told] == [None, None, 1, 2]


def test_wider_gap_shows_only_while_open_and_only_on_calls_it_may_concern(project, org, api, seeded):
    other_run = org.add_test_run(seeded.disposition, seeded.calls[:1])
    project.snapshot()
    org.correct(other_run, *seeded.cell[1:])
    api.intercept = lambda request: server_error() if other_run in request.path else None
    project.snapshot(code=3)
    assert [e["kind"] for e in events(project, seeded.calls[0]) if e["event"] == "gap"] == ["failed_scope"]
    assert "gap" not in outline(events(project, seeded.calls[1]))
    api.intercept = None
    project.snapshot()
    assert "gap" not in outline(events(project, seeded.calls[0]))
    assert project.json("diff", "1")["summary"]["gaps"] == {"opened": 1, "closed": 1}


def test_erased_call_shows_its_erasure_and_nothing_else(project, org, seeded):
    project.snapshot()
    org.correct(*seeded.cell, explanation="private words")
    project.snapshot()
    project.run("erase", "--call", seeded.calls[0], "--reason", "Request 17", "--by", "Privacy desk", "--yes")
    for at in ("1", "2"):
        [event] = events(project, seeded.calls[0], "--at", at)
        assert (event["event"], event["reason"], event["erased_revisions"]) == ("erased", "Request 17", 1)
    assert "ERASED" in project.run("history", seeded.calls[0]).stdout
    diff = project.json("diff", "1", "2")
    assert (diff["summary"]["calls"], diff["summary"]["revisions"]) == ({"erased_later": 1}, {"erased": 1})
    assert "private words" not in json.dumps(diff)
    project.snapshot()
    assert project.json("diff", "2", "3")["summary"]["calls"] == {"erased": 1}


def test_call_without_results_is_told_as_such(project, org, seeded):
    call = org.add_call(seeded.agent, run=None)
    project.snapshot()
    assert "no result of it has been captured" in project.run("history", call, "--value", "booked").stdout


def test_times_in_impossible_years_are_shown_as_they_came(project, org, seeded):
    call, odd = (
        seeded.calls[0],
        ["0000-01-01T00:00:00Z", "12000-06-30T01:02:03.456Z", "20000-01-01T00:00:00Z", "infinity"],
    )
    for time in odd:
        org.correct(*seeded.cell)["createdAt"] = time.replace("20000", "+020000")
    org.production_runs[call, seeded.disposition]["completedAt"] = odd[0]
    project.snapshot()
    org.run_call(call)
    project.snapshot("--full")
    told = events(project, call)
    assert [event["time"] for event in told if event["event"] == "revision"] == odd
    assert (outline(told)[0], told[0]["time"]) == ("production result", odd[0])
    for command in (["history", call], ["diff", 0], ["diff", 0, "--json"]):
        shown = project.run(*command).stdout
        assert all(time in shown for time in odd)
    assert "12000-06-30" in project.run("sql", "SELECT created_at FROM audit_trail").stdout
    assert len(project.sql("FROM audit_trail")) == 4


def test_expired_calls_are_owned_up_to(project, org, seeded):
    old = org.add_calls(seeded.agent, 2, at=org.now - timedelta(days=300))
    project.snapshot()
    project.configure('[retention]\nkeep = "180d"')
    project.run("expire", "--yes")
    project.snapshot()
    assert "Calls from before 2026-09-11" in project.run("history", old[0], code=2).stderr
    assert project.json("diff", 1, 2)["summary"]["calls"] == {"expired": 2}
    assert "2 expired since" in project.run("diff", 0, 1).stdout
