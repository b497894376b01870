"""Coverage says when the archiver was looking, and claims nothing of any other time."""

import json
from datetime import timedelta
from itertools import pairwise
from random import Random

import pytest

import archiver
from archiver.demo import faults
from archiver.demo.organization import Organization
from archiver.demo.server import Simulator
from tests import clock
from tests.project import Project
from tests.verification.coverage_model import Attempt, state_at
from tests.verification.test_bundle import make_bundle, verify

YEAR, DAY, HOUR, MINUTE = (timedelta(minutes=minutes) for minutes in (525600, 1440, 60, 1))
STEPS = [5 * MINUTE] * 8 + [0 * MINUTE, 50 * MINUTE, 61 * MINUTE, 9 * HOUR, 40 * DAY, -20 * MINUTE, -2 * HOUR]


def coverage(project, *args, **options):
    with archiver.open_archive(project.archive) as archive:
        return archiver.read_coverage(archive, *args, **options)


def kinds(found):
    return [(shortfall.kind, shortfall.reason) for shortfall in found.shortfalls]


def live_through(project, org, api, random, length):
    """Returns what each snapshot was made to do."""
    agents, attempts = [], []
    scope, glitch = None, timedelta()
    for _ in range(length):
        if len(agents) < 2 or (len(agents) < 4 and random.random() < 0.1):
            agents.append(org.add_agent())
            org.add_disposition(agents[-1], values=1)
        if random.random() < 0.2:
            scope = random.choice([None, random.sample(agents, random.randint(1, len(agents)))])
            project.configure(f"[capture]\nagents = {json.dumps(scope)}" if scope else "")
        broken = random.choice([None] * 5 + ["/agents", random.choice(agents) + "/dispositions"])
        refusal = faults.failure(400, "BAD_REQUEST", "Simulated refusal")
        api.intercept = lambda request, path=broken, reply=refusal: (
            reply if path and request.path.endswith(path) else None
        )
        step, glitch = random.choice(STEPS) - glitch, random.choice([timedelta()] * 20 + [-5 * YEAR, 5 * YEAR])
        outcome = project.snapshot_after(seconds=(step + glitch).total_seconds())
        assert (outcome.status == "failed") == (broken == "/agents")
        states = {agent: "watched" if not scope or agent in scope else "out of scope" for agent in agents}
        if states.get(troubled := str(broken).removesuffix("/dispositions")) == "watched":
            states[troubled] = "missed"
        attempts.append(Attempt(org.now, states, failed=broken == "/agents"))
    return attempts


def test_coverage_is_what_an_independent_calculation_gives(tmp_path, soak):
    for seed in range(30) if soak else (1, 2):
        random, org = Random(seed), Organization(seed=seed, now=clock.START)
        with Simulator(org) as api:
            project = Project(tmp_path / str(seed), org, api)
            attempts = live_through(project, org, api, random, 22)
        for snapshot in (random.randint(3, 21), 22):
            with archiver.open_archive(project.archive, at=snapshot) as archive:
                compare(archive, attempts[:snapshot], random, seed)


def compare(archive, attempts, random, seed):
    times = sorted({attempt.time for attempt in attempts})
    edges = [times[0] - DAY, *times, times[-1] + DAY]
    moments = [earlier + (later - earlier) / 2 for earlier, later in pairwise(edges)]
    stretches = archive.sql("""
        SELECT agent_id, coalesce(reason, kind), not_before, not_after FROM coverage
        WHERE kind IN ('watched', 'outage', 'not covered')
    """).fetchall()
    agents = sorted({agent for attempt in attempts if not attempt.failed for agent in attempt.states})
    for agent in agents:
        for moment in moments:
            found = [
                state
                for whose, state, start, end in stretches
                if whose == agent and (start or moment) <= moment <= (end or moment)
            ]
            assert found == [state_at(attempts, agent, moment)], (seed, agent, moment)
    for _ in range(4):
        first = random.randrange(len(moments))
        end = min(len(moments), first + random.randint(1, 4))
        chosen = random.choice([[], [random.choice(agents)]])
        states = {state_at(attempts, agent, moment) for agent in chosen or agents for moment in moments[first:end]}
        expected = states <= ({"watched"} if chosen else {"watched", "not in Bland"})
        assert archiver.read_coverage(archive, edges[first], edges[end], chosen).is_covered == expected, seed


@pytest.fixture
def watched(project, org, seeded):
    """Three snapshots, five minutes apart."""
    for minutes in (0, 5, 5):
        project.snapshot_after(minutes=minutes)
    return project


def test_only_the_time_between_snapshots_is_covered(watched):
    whole = coverage(watched)
    assert whole.is_whole and whole.usual_interval_seconds == 300
    assert whole.headline == (
        "Covered from 2027-03-10 12:00:00Z to 2027-03-10 12:10:00Z, and nothing is known to be lacking."
    )
    assert "recovered from Bland's histories" in whole.notes[0]
    assert coverage(watched, clock.START, clock.START + 10 * MINUTE).is_whole
    assert coverage(watched, clock.START - YEAR, clock.START - DAY).headline == (
        "Not covered from 2026-03-10 12:00:00Z to 2027-03-09 12:00:00Z: "
        "the first snapshot began at 2027-03-10 12:00:00Z."
    )
    assert kinds(coverage(watched, until=clock.START)) == [("not covered", "before the first snapshot")]
    for period in ({"since": clock.START + DAY}, {"until": clock.START + DAY}):
        assert kinds(coverage(watched, **period)) == [("not covered", "after the last snapshot")]


def test_an_archive_with_no_snapshot_or_only_failed_ones_covers_nothing(project, api):
    assert coverage(project).headline == "Not covered: no snapshot has been taken."
    api.intercept = lambda request: faults.failure(401, "UNAUTHORIZED", "Simulated")
    project.snapshot_after(minutes=0)
    assert not coverage(project).is_covered and not coverage(project).watched


def test_verify_tells_of_an_outage_that_is_still_open(watched, monkeypatch):
    monkeypatch.setattr(archiver.times, "seconds_since_1970", (clock.START + 64 * DAY + HOUR).timestamp)
    verdict = watched.json("verify")["verdicts"]["coverage"]
    assert verdict["summary"] == "Outage since 2027-03-10 12:10:00Z, still open: no complete snapshot for 64d."
    assert verdict["facts"]["outages"] == [{"start": "2027-03-10T12:10:00Z", "end": None}]
    assert coverage(watched).is_whole


def test_two_snapshots_a_quarter_apart_do_not_cover_it(project, seeded):
    project.snapshot_after(minutes=0)
    project.snapshot_after(days=90)
    assert kinds(coverage(project, clock.START + DAY, clock.START + 80 * DAY))[0] == ("outage", "no complete snapshot")


@pytest.mark.parametrize("wrong_by", [-5 * YEAR, 5 * YEAR])
def test_one_snapshot_under_a_wrong_clock_neither_adds_coverage_nor_spoils_it(watched, wrong_by):
    for step in (wrong_by, 5 * MINUTE - wrong_by, 5 * MINUTE):
        watched.snapshot_after(seconds=step.total_seconds())
    found = coverage(watched)
    assert [(stretch.start, stretch.end) for stretch in found.watched] == [(clock.START, clock.START + 20 * MINUTE)]
    assert found.is_covered and "stepped back 1 time" in found.notes[-1]


def test_an_agent_that_left_the_scope_or_bland_is_not_covered(watched, org, seeded):
    other, deleted = org.add_agent("Other"), org.add_agent("Deleted")
    watched.snapshot_after(minutes=5)
    org.delete_agent(deleted)
    watched.configure('[capture]\nagents = ["Other"]')
    watched.snapshot_after(minutes=5)
    assert coverage(watched).headline.startswith(
        "Not covered for Simulated agent 1 from 2027-03-10 12:15:00Z on: out of the archiver's scope."
    )
    assert coverage(watched, agent_ids=[other]).is_covered
    assert coverage(watched, until=clock.START + 15 * MINUTE).is_covered
    assert not coverage(watched, agent_ids=[deleted]).is_covered
    assert not coverage(watched, disposition_ids=[seeded.disposition]).is_covered


def test_a_narrowed_scope_covers_only_what_was_in_it(project, org, seeded):
    second = org.add_disposition(seeded.agent, key="second")
    project.snapshot_after(minutes=0)
    project.configure('[capture]\ndispositions = ["second"]')
    project.snapshot_after(minutes=5)
    assert [why for kind, why in kinds(coverage(project)) if kind == "not covered"] == ["dispositions out of scope"]
    assert coverage(project, disposition_ids=[second]).is_covered
    assert not coverage(project, disposition_ids=[seeded.disposition]).is_covered
    project.configure("[capture]\ncalls_since = 2027-03-10T12:12:00Z")
    for _ in range(3):
        project.snapshot_after(minutes=5)
    assert ("not covered", "calls out of scope") in kinds(coverage(project, clock.START + 10 * MINUTE))
    assert coverage(project, clock.START + 12 * MINUTE).is_covered


def test_what_is_lacking_is_counted(watched, org, seeded):
    for _ in range(52):
        org.correct(*seeded.cell)
    watched.snapshot_after(minutes=5)
    watched.run("erase", "--call", seeded.calls[1], "--call", seeded.calls[2], "--reason", "request", "--yes")
    found = coverage(watched)
    assert found.is_covered and not found.is_whole
    assert found.headline == "Covered, but with 1 open gap, 2 uncaptured revisions, 2 calls erased."
    later = coverage(watched, clock.START + DAY)
    assert [kind for kind, _ in kinds(later)] == ["not covered", "gap"]
    watched.run("erase", "--member", seeded.reviewers[0], "--reason", "left", "--yes")
    assert coverage(watched).headline.endswith("2 calls erased, 1 reviewer's name erased.")


def test_a_revision_from_an_impossible_year_could_be_of_any_period(project, org, seeded):
    for _ in range(51):
        org.correct(*seeded.cell)
    for revision in org.annotations[seeded.cell]:
        revision["createdAt"] = "12000-01-01T00:00:00.000Z"
    project.snapshot()
    assert ("uncaptured revisions", None) in kinds(coverage(project, clock.START))
    assert "Matched 50 revisions" in verify(make_bundle(project))


def test_expiry_is_counted_apart_from_erasure(project, org, seeded):
    org.add_calls(seeded.agent, 3, over=DAY, at=org.now - 300 * DAY)
    project.snapshot()
    project.run("erase", "--call", seeded.calls[0], "--reason", "request", "--yes")
    project.configure('[retention]\nkeep = "180d"')
    project.run("expire", "--yes")
    assert coverage(project).headline == "Covered, but with 1 call erased, 3 calls expired."
    assert ("expiry", None) not in kinds(coverage(project, clock.START - 100 * DAY))
    facts = project.json("verify")["verdicts"]["chain"]["facts"]
    assert facts["expired_records"] == 6 and facts["erased_records"] == 3
