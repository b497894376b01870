import csv
import shlex
from collections import Counter

import pytest

from tests.queries import oracle


@pytest.mark.parametrize(("start", "end"), [(0, 5), (1, 2), (2, 3), (3, 5)])
def test_lists_every_change_between_the_two_snapshots(story, start, end):
    diff = story.project.json("diff", start, end, "--limit", 1000)
    assert Counter(
        (c["call_id"], c["value_id"], c["snapshot"], *oracle.answer(c["previous"]), *oracle.answer(c["answer"]))
        for c in diff["production_changes"]["items"]
    ) == Counter((*c[:2], *c[5:]) for c in oracle.production_changes(story, end) if c[5] > start)
    revisions = [item for item in diff["revisions"]["items"] if item["event"] == "revision"]
    expected = oracle.captured_revisions(story, end).keys() - oracle.captured_revisions(story, start).keys()
    assert sorted((r["test_run_id"], r["call_id"], r["value_id"], r["revision"]) for r in revisions) == sorted(expected)
    assert diff["summary"]["revisions"]["new"] == len(expected)


def test_answer_is_the_same_however_the_work_is_sliced(story, monkeypatch):
    whole = story.project.json("diff", 1, "--limit", 1000)
    monkeypatch.setattr("archiver.queries.diff.RECORDS_AT_ONCE", 3)
    assert story.project.json("diff", 1, "--limit", 1000) == whole


def test_summary_tells_finishing_from_replacement(story):
    def runs(start, end):
        return story.project.json("diff", start, end)["summary"]["production_runs"]

    assert runs(1, 2) == {"new": 9, "finished": 1}
    assert runs(2, 3) == {"replaced": 7}  # Six by the backfill, and one rewritten in place.
    assert runs(3, 4) == {"changed": 1, "missing": 1}
    assert runs(4, 5) == {"replaced": 1}


def test_missing_things_gaps_and_uncaptured_revisions_are_named(story):
    diff = story.project.json("diff", 1, 4, "--limit", 100)
    assert {(item["thing"], item["id"]) for item in diff["missing"]["items"]} == {
        (thing, story.deleted) for thing in ("production_runs", "test_rows", "revisions")
    }
    assert "truncated_history" in [gap["kind"] for gap in diff["gaps"]["items"]]
    assert diff["summary"]["revisions"]["uncaptured"] == 3
    assert "Revisions 1 to 3 of booked: NOT CAPTURED" in story.project.run("diff", 1, 4).stdout


def test_output_is_bounded_and_the_command_it_offers_gives_the_rest(story):
    total = sum(change[5] > 2 for change in oracle.production_changes(story, 4))
    section = story.project.json("diff", 2, 4, "--limit", 2)["production_changes"]
    assert (section["total"], section["left_out"], len(section["items"])) == (total, total - 2, 2)
    text = story.project.run("diff", 2, 4, "--limit", 2).stdout.replace("\\\n", "")
    offers = [shlex.split(line)[1:] for line in text.splitlines() if line.startswith("  archiver sql")]
    counts = [len(list(csv.DictReader(story.project.run(*offer).stdout.splitlines()))) for offer in offers]
    assert counts == [total, 3]
    assert f"the first 2 of {total}" in text


def test_times_name_the_snapshots_finished_by_then(story):
    times = story.project.column("SELECT finished_at FROM snapshots ORDER BY snapshot")
    assert story.project.json("diff", times[1], times[3]) == story.project.json("diff", 2, 4)
    assert story.project.json("diff", 4)["to"]["snapshot"] == 5


def test_no_change_is_said_plainly(story):
    assert "No change was captured." in story.project.run("diff", 3, 3).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((4, 2), "Swap them"),
        ((1, 9), "snapshots run from 1 to 5"),
        (("soon", 2), "not a time"),
        (("1999-01-01", 2), "No snapshot"),
    ],
)
def test_bad_range_is_refused_with_the_reason(story, arguments, message):
    assert message in story.project.run("diff", *arguments, code=2).stderr


def test_archive_without_snapshots_says_so(project):
    assert "none is taken yet" in project.run("diff", 0, code=2).stderr
    assert "holds nothing" in project.run("history", "x", code=2).stderr
