"""`compare`, against a count made from the simulator's state with no SQL."""

from collections import Counter
from datetime import timedelta
from math import comb
from random import Random
from types import SimpleNamespace

import pytest

import archiver
from archiver.demo.organization import Organization
from archiver.demo.server import Simulator
from archiver.queries import compare as comparing
from tests import clock
from tests.project import Project
from tests.queries import oracle
from tests.queries.story import set_result

OUTCOMES = ("fixed", "regressed", "still_wrong", "still_right", "needs_review", "unchanged")
WAS_RIGHT_AND_IS_RIGHT = {
    (False, True): "fixed",
    (True, False): "regressed",
    (False, False): "still_wrong",
    (True, True): "still_right",
}


def answers_of_run(org, run):
    return {row["callId"]: oracle.results_of(row) for row in org.rows[run]}


def outcomes(org, a, b):
    """Each side maps a call to its results. Gives the outcome of each call and value."""
    settled = {}
    for annotation in sorted((history[-1] for history in org.annotations.values()), key=lambda a: a["createdAt"]):
        settled[annotation["callId"], annotation["valueId"]] = oracle.answer(annotation["correctedResult"])
    found = {}
    for call in a.keys() & b.keys():
        for value in a[call].keys() & b[call].keys():
            old, new = oracle.answer(a[call][value]), oracle.answer(b[call][value])
            if right := settled.get((call, value)):
                found[call, value] = WAS_RIGHT_AND_IS_RIGHT[old == right, new == right]
            else:
                found[call, value] = "unchanged" if old == new else "needs_review"
    return found


def check(comparison, expected, value_ids):
    expected = {cell: outcome for cell, outcome in expected.items() if cell[1] in value_ids}
    counts = Counter((value, outcome) for (_, value), outcome in expected.items())
    assert [(value["value_id"], *map(value.get, OUTCOMES)) for value in comparison["values"]] == [
        (value, *(counts[value, outcome] for outcome in OUTCOMES)) for value in value_ids
    ]
    assert comparison["shared_calls"] == len({call for call, _ in expected})
    for outcome in ("regressed", "needs_review"):
        listed = [(item["call_id"], item["value_id"]) for item in comparison[outcome]["items"]]
        assert sorted(listed) == sorted(cell for cell, found in expected.items() if found == outcome)


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """Three versions that answer at random. The second renames, retypes, drops and adds a value."""
    org, random = Organization(seed=7, now=clock.START), Random(7)
    agent = org.add_agent()
    disposition = org.add_disposition(agent)
    calls, values = org.add_calls(agent, 60, over=timedelta(days=3)), org.value_ids(disposition)
    first_in_production = {call: oracle.results_of(org.production_runs[call, disposition]) for call in calls}
    first = org.add_test_run(disposition, calls[:40])
    org.publish(disposition, rename={"outcome": "result"}, retype={"quoted_price": "string"}, drop=["summary"], add=1)
    org.advance(timedelta(hours=1))
    second = org.add_test_run(disposition, calls[10:50])
    org.advance(timedelta(hours=1))
    again = org.add_test_run(disposition, calls[45:55])
    for _ in range(150):
        org.advance(timedelta(minutes=1))
        run = random.choice([first, first, second, again])
        org.correct(run, random.choice(org.rows[run])["callId"], random.choice([*values[:2], values[4]]))
    with Simulator(org) as api:
        project = Project(tmp_path_factory.mktemp("versions") / "project", org, api)
        project.snapshot_after(minutes=1)
        org.publish(disposition, rename={"result": "verdict"})
        org.advance_backfill(org.start_backfill(disposition, None, None))
        project.snapshot_after(full=True, minutes=1)
    return SimpleNamespace(
        project=project,
        org=org,
        disposition=disposition,
        runs=(first, second, again),
        shared=[values[0], values[1], values[4], values[5]],
        first=first_in_production | answers_of_run(org, first),
        second=answers_of_run(org, second) | answers_of_run(org, again),
        third={call: oracle.results_of(org.production_runs[call, disposition]) for call in calls},
    )


def test_two_test_runs_are_compared_by_value_through_a_rename(versions):
    org, (first, second, _) = versions.org, versions.runs
    expected = outcomes(org, answers_of_run(org, first), answers_of_run(org, second))
    assert set(expected.values()) == set(OUTCOMES)
    comparison = versions.project.json("compare", first, second, "--limit", 1000)
    check(comparison, expected, versions.shared)
    assert (comparison["values"][1]["previous_key"], comparison["values"][1]["value_key"]) == ("outcome", "result")
    assert {(value["value_key"], value["reason"]) for value in comparison["not_compared"]} == {
        ("quoted_price", "type_changed"),
        ("summary", "only_in_a"),
        ("booked_2", "only_in_b"),
    }
    for item in comparison["regressed"]["items"]:
        assert item["a"] == item["settled"] != item["b"]


@pytest.mark.parametrize("calls_at_once", [20_000, 25])
def test_a_version_answers_by_its_newest_test_run_or_else_by_production(versions, monkeypatch, calls_at_once):
    monkeypatch.setattr(comparing, "CALLS_AT_ONCE", calls_at_once)
    for numbers, sides in {(1, 2): ("first", "second"), (3, 1): ("third", "first")}.items():
        expected = outcomes(versions.org, *(getattr(versions, side) for side in sides))
        whole = versions.project.json("compare", *numbers, "--limit", 1000)
        check(whole, expected, versions.shared)
    few = versions.project.json("compare", 3, 1, "--limit", 3)
    assert few["values"] == whole["values"]
    assert few["regressed"]["items"] == whole["regressed"]["items"][:3]
    assert few["regressed"]["left_out"] == whole["regressed"]["total"] - 3


def test_versions_and_runs_can_be_named_as_people_name_them(versions):
    first = versions.runs[0]
    ids = [version["id"] for version in versions.org.versions[versions.disposition]]
    with archiver.open_archive(versions.project.archive) as archive:
        expected = archiver.compare(archive, 1, 2)
        for names in (("call_review@1", "2"), (" V1 ", "Call review:v2"), (ids[0].upper(), ids[1][:8])):
            assert archiver.compare(archive, *names) == expected
        mixed = archiver.compare(archive, first[:8], "v2", disposition="CALL_REVIEW")
        assert (mixed.a.kind, mixed.a.id, mixed.b.kind, mixed.shared_calls) == ("test_run", first, "version", 30)


def test_what_cannot_be_compared_is_refused_with_the_reason(versions, story):
    first, _, again = versions.runs
    for arguments, reason in {
        (first, again): "no call has an answer from both",
        (1, 3, "--at", 1): "There is no version 3",
        (1, "v1"): "are the same version",
        ("cal_review@1", 2): "Did you mean `call_review`?",
        ("latest", 2): "is no test run or version",
    }.items():
        assert reason in versions.project.run("compare", *arguments, code=2).stderr
    assert story.awkward in story.project.run("compare", 1, 2, code=2).stderr
    assert "different dispositions" in story.project.run("compare", story.run, f"{story.awkward}@1", code=2).stderr


def test_two_equally_bad_versions_reviewed_unequally_have_no_winner(project, org):
    agent, random = org.add_agent(), Random(1)
    disposition = org.add_disposition(agent, values=1)
    calls, [booked] = org.add_calls(agent, 200, run=None), org.value_ids(disposition)
    truth = {call: random.random() < 0.5 for call in calls}
    older = org.add_test_run(disposition, calls)
    org.publish(disposition, rename={"booked": "has_booked"})
    newer = org.add_test_run(disposition, calls)

    def review(run):
        wrong = [call for call, results in answers_of_run(org, run).items() if results[booked]["value"] != truth[call]]
        for call in wrong:
            org.correct(run, call, booked, value=truth[call])
        project.snapshot("--full")
        return len(wrong)

    mistakes = review(older)
    [flattered] = project.json("compare", 1, 2)["values"]
    assert flattered["fixed"] > 40 and flattered["regressed"] == 0
    assert flattered["lead_low"] < 0 < flattered["lead_high"]
    shown = project.run("compare", 1, 2).stdout
    assert "flatters the newer one" in shown and "cannot say which is better" in shown
    assert project.column("SELECT correction_rate FROM correction_rates ORDER BY version_number") == [
        mistakes / 200,
        None,
    ]

    true_lead = mistakes - review(newer)
    [settled] = project.json("compare", 1, 2)["values"]
    assert settled["regressed"] == flattered["needs_review"]
    assert settled["fixed"] - settled["regressed"] == true_lead
    assert flattered["lead_low"] <= settled["lead_low"] < 0 < settled["lead_high"] < flattered["lead_high"]


def test_chance_and_unequal_review_seldom_give_a_lead_and_a_real_one_shows():
    for changed in range(200):
        # Between equal versions, each changed answer is a fix or a regression by the toss of a coin.
        by_luck = sum(
            comb(changed, fixed) for fixed in range(changed + 1) if comparing.lead(fixed, 0, changed - fixed)[0] > 0
        )
        assert by_luck / 2**changed < 0.025
    assert comparing.lead(fixed=30, regressed=4, needs_review=2) == (12, 40)


def test_the_text_lists_the_regressed_calls_and_a_number_spelled_another_way_is_no_change(project, org, seeded):
    booked, _, price, *_ = seeded.values
    call, newer = seeded.calls[0], org.add_test_run(seeded.disposition, seeded.calls[:1])
    for run, was_booked, number in ((seeded.run, True, 5), (newer, False, 5.0)):
        set_result(org.rows[run][0]["results"], booked, was_booked)
        set_result(org.rows[run][0]["results"], price, number)
    org.correct(newer, call, booked, value=True)
    project.snapshot()
    shown = project.run("compare", seeded.run, newer).stdout
    assert f"Regressed (1)\n═════════════\n\nCall {call}\n    booked      true → false\n" in shown
    assert project.json("compare", seeded.run, newer)["values"][2]["unchanged"] == 1
