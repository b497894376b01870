"""Each query in examples/queries, against an answer worked out from the simulator's state."""

import json
from collections import Counter
from datetime import datetime, timedelta

import pytest

from tests.project import ROOT
from tests.queries import oracle


def revisions(story):
    return list(oracle.captured_revisions(story).values())


def email(story, user_id):
    return story.org.members[user_id]["member_email"] if user_id else "nobody named"


def made(annotation):
    return datetime.fromisoformat(annotation["createdAt"])


def corrections_by_reviewer(story):
    calls = {}
    for annotation in revisions(story):
        calls.setdefault(email(story, annotation["createdBy"]), []).append(annotation["callId"])
    return "reviewer revisions calls", [(who, len(ids), len(set(ids))) for who, ids in calls.items()]


def corrections_by_week(story):
    mondays = Counter(str(made(a).date() - timedelta(days=made(a).weekday())) for a in revisions(story))
    return "week revisions", mondays.items()


def unexplained_corrections(story):
    return "call_id revision", [(a["callId"], a["revision"]) for a in revisions(story) if not a["explanation"]]


def late_corrections(story):
    delays = [
        (a["callId"], made(a) - datetime.fromisoformat(story.org.test_runs[a["testRunId"]]["completedAt"]))
        for a in revisions(story)
    ]
    return "call_id days_later", [(call, delay.days) for call, delay in delays if delay > timedelta(days=7)]


def reviewer_disagreements(story):
    pairs = Counter((email(story, row[5]), email(story, row[4])) for row in oracle.overturns(story, 5))
    return "reviewer overturned times", [(*pair, times) for pair, times in pairs.items()]


def most_corrected_values(story):
    return "definition value_key corrected_cells eligible_cells at_least_percent", [
        (definition[:8], key, *counts, round(100 * oracle.wilson(*counts)[0], 1))
        for (definition, _, key), counts in oracle.cell_counts(story, 5).items()
        if counts[0]
    ]


def regression_set(story):
    return "call_id value_key expected_state expected_value", [
        (a["callId"], oracle.key_in_test(story, a), a["correctedResult"]["state"], a["correctedResult"].get("value"))
        for a in oracle.last_words(story, 5).values()
    ]


def production_still_disagrees(story):
    return "value_key calls", Counter(row[2] for row in oracle.conflicts(story, 5)).items()


def flipped_in_production(story):
    changes = [change for change in oracle.production_changes(story, 5) if {change[7], change[9]} == {"true", "false"}]
    return "call_id snapshot new_value", [(change[0], change[5], change[9] == "true") for change in changes]


def gone_from_bland(story):
    return "call_id test_rows production_runs", [(story.deleted, 1, 1)]


def uncaptured_revisions(story):
    return "call_id value_key revisions first last", [(story.overcorrected, "booked", 3, 1, 3)]


@pytest.mark.parametrize("path", sorted((ROOT / "examples" / "queries").glob("*.sql")), ids=lambda path: path.stem)
def test_example_gives_the_right_answer(story, path):
    columns, expected = globals()[path.stem](story)
    found = [[row[column] for column in columns.split()] for row in story.project.sql(path)]
    assert found
    assert sorted(json.dumps(row, sort_keys=True) for row in found) == sorted(
        json.dumps(row, sort_keys=True) for row in expected
    )
