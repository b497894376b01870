"""What each view should say, worked out from the simulator's state with no SQL."""

import json
from collections import Counter
from datetime import datetime, timedelta
from math import sqrt
from statistics import NormalDist


def answer(result):
    """State and value, in a form in which true is not 1 and null is not absent."""
    if result is None:
        return None, None
    return result["state"], json.dumps(result["value"], sort_keys=True) if "value" in result else None


def last_known(story, part, at):
    known = {}
    for number in range(1, at + 1):
        known |= getattr(story.states[number], part)
    return known


def keys_of(definition):
    return {value["id"]: value["key"] for value in definition["values"]}


def results_of(run):
    return {result["valueId"]: result for result in run["results"]}


def captured_revisions(story, at=5):
    seen = {}
    for number in range(1, at + 1):
        for cell, history in story.states[number].annotations.items():
            seen |= {(*cell, annotation["revision"]): annotation for annotation in history[-50:]}
    return seen


def key_in_test(story, annotation):
    return keys_of(story.states[5].test_runs[annotation["testRunId"]]["definition"])[annotation["valueId"]]


def effective_results(story, at):
    annotations, runs = last_known(story, "annotations", at), last_known(story, "test_runs", at)
    rows = {
        (run_id, row["callId"]): row
        for number in range(1, at + 1)
        for run_id, listed in story.states[number].rows.items()
        for row in listed
    }
    for (run_id, call_id), row in rows.items():
        for value_id, result in results_of(row).items():
            history = annotations.get((run_id, call_id, value_id))
            final = history[-1]["correctedResult"] if history else result
            key = keys_of(runs[run_id]["definition"])[value_id]
            yield run_id, call_id, value_id, key, bool(history), *answer(final), *answer(result)


def wilson(successes, trials):
    """The two roots of (p - observed)^2 = z^2 p (1 - p) / n."""
    observed, k = successes / trials, NormalDist().inv_cdf(0.975) ** 2 / trials
    a, b, c = 1 + k, -(2 * observed + k), observed**2
    return tuple((-b + sign * sqrt(b * b - 4 * a * c)) / (2 * a) for sign in (-1, 1))


def cell_counts(story, at):
    """Overruled cells and all cells, in the test runs that have any revision."""
    runs, counts = last_known(story, "test_runs", at), {}
    reviewed = {run_id for run_id, _, _ in last_known(story, "annotations", at)}
    for run_id, _, value_id, key, _, *answers in effective_results(story, at):
        if run_id in reviewed:
            counts.setdefault((runs[run_id]["definitionHash"], value_id, key), []).append(answers[:2] != answers[2:])
    return {group: (sum(cells), len(cells)) for group, cells in counts.items()}


def correction_rates(story, at):
    for group, (corrected, cells) in cell_counts(story, at).items():
        yield *group, corrected, cells, *(round(x, 9) for x in (corrected / cells, *wilson(corrected, cells)))


def overturns(story, at):
    revisions = captured_revisions(story, at)
    for (*cell, number), new in revisions.items():
        old = revisions.get((*cell, number - 1))
        if old and None not in (people := (old["createdBy"], new["createdBy"])) and people[0] != people[1]:
            was, now = answer(old["correctedResult"]), answer(new["correctedResult"])
            if was != now:
                yield *cell, number, *people, *was, *now


def last_words(story, at):
    runs, words = last_known(story, "test_runs", at), {}
    for annotation in sorted(captured_revisions(story, at).values(), key=lambda annotation: annotation["createdAt"]):
        words[annotation["callId"], runs[annotation["testRunId"]]["dispositionId"], annotation["valueId"]] = annotation
    return words


def conflicts(story, at):
    for (call_id, disposition_id, value_id), annotation in last_words(story, at).items():
        run = story.states[at].production_runs.get((call_id, disposition_id))
        if run and (result := results_of(run).get(value_id)):
            produced, corrected = answer(result), answer(annotation["correctedResult"])
            if produced != corrected:
                yield call_id, value_id, keys_of(run)[value_id], annotation["testRunId"], *produced, *corrected


def production_changes(story, at):
    finished = {}
    for number in range(1, at + 1):
        for place, new in story.states[number].production_runs.items():
            if new["completedAt"] is None:
                continue
            old, finished[place] = finished.get(place), new
            for value_id in results_of(old) | results_of(new) if old else ():
                was, now = (answer(results_of(run).get(value_id)) for run in (old, new))
                if was != now:
                    key = (keys_of(old) | keys_of(new))[value_id]
                    yield place[0], value_id, key, old["id"], new["id"], number, *was, *now


def monday_of(text):
    day = datetime.fromisoformat(text).date()
    return day - timedelta(days=day.weekday())


def value_trends(story, at):
    calls, answers = last_known(story, "calls", at), {}
    for (call_id, disposition_id), run in last_known(story, "production_runs", at).items():
        definition = story.org.versions[disposition_id][run["versionNumber"] - 1]["definition"]
        for value in definition["values"]:
            if value["schema"]["kind"] in ("boolean", "enum") and value["id"] in results_of(run):
                group = monday_of(calls[call_id]["created_at"]), run["versionNumber"], value["id"], value["key"]
                answers.setdefault(group, Counter())[answer(results_of(run)[value["id"]])] += 1
    for group, counts in answers.items():
        for given, count in counts.items():
            yield *group, *given, count, counts.total(), count / counts.total()
