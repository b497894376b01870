"""Each query in examples/queries, against an answer worked out from the simulator's state."""

import json
from collections import Counter
from datetime import datetime, timedelta
from math import sqrt

import pytest

from tests.project import ROOT
from tests.queries import oracle


def revisions(story):
    return list(oracle.captured_revisions(story).values())


def email(story, user_id):
    return story.org.members[user_id]["member_email"] if user_id else "nobody named"


def percent(part, whole):
    return round(100 * part / whole, 1)


def made(annotation):
    return datetime.fromisoformat(annotation["createdAt"])


def corrections_by_reviewer(story):
    cells_of, sizes = {}, Counter(row[0] for row in oracle.effective_results(story, 5))
    for a in revisions(story):
        cells_of.setdefault(email(story, a["createdBy"]), []).append((a["testRunId"], a["callId"], a["valueId"]))
    rows = []
    for who, cells in cells_of.items():
        offered, calls = sum(sizes[run] for run in {cell[0] for cell in cells}), {cell[1] for cell in cells}
        rows.append((who, len(cells), len(calls), len(set(cells)), offered, percent(len(set(cells)), offered)))
    return "reviewer revisions calls cells cells_in_their_runs percent", rows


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
    written = Counter(email(story, a["createdBy"]) for a in revisions(story))
    return "reviewer overturned times their_revisions percent", [
        (by, whom, times, written[whom], percent(times, written[whom])) for (by, whom), times in pairs.items()
    ]


def weekly_answers(story):
    weeks = {}
    for week, version, value_id, key, state, value, calls, *_ in oracle.value_trends(story, 5):
        weeks.setdefault((value_id, key, version, week), Counter())[value.strip('"') if value else state] += calls
    return weeks


def weekly_share_of_true(story):
    return "value_key version_number week yes answered", [
        (key, version, str(week), counts["true"], counts["true"] + counts["false"])
        for (_, key, version, week), counts in weekly_answers(story).items()
        if key in ("booked", "call_id")
    ]


def biggest_weekly_shifts(story):
    weeks, rows = weekly_answers(story), []
    for (value_id, key, version, week), now in weeks.items():
        was = weeks.get((value_id, key, version, week - timedelta(days=7)))
        for answer in was | now if was else ():
            if move := now[answer] / now.total() - was[answer] / was.total():
                both = was + now
                variance = both[answer] * (both.total() - both[answer]) / (both.total() * was.total() * now.total())
                rows.append((str(week), key, answer, was[answer], now[answer], round(move / sqrt(variance), 1)))
    return "week value_key answer calls_before calls z", rows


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
