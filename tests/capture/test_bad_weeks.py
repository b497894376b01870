"""Weeks in which Bland gives wrong answers, refuses calls, backfills unannounced and schedules calls ahead."""

from datetime import datetime, timedelta
from random import Random

from archiver.demo import faults
from tests.capture.misbehaving import MANNERS, ROUTES, refusing, shortened
from tests.truth import held_in, shown_by


class Life:
    """What happens in an organization between two snapshots."""

    def __init__(self, org, random):
        self.org, self.random = org, random
        self.agents = [org.add_agent() for _ in range(2)]
        self.dispositions = [org.add_disposition(agent, values=2) for agent in (*self.agents, self.agents[0])]
        for agent, count in zip(self.agents, (700, 300), strict=True):
            org.add_calls(agent, count, over=timedelta(days=200))
            org.add_calls(agent, 20, over=timedelta(days=200), run=None)
        org.add_member()
        self.review()

    def goes_on(self):
        org, random = self.org, self.random
        agent = random.choice(self.agents)
        org.add_calls(agent, random.choice([3, 30, 130]), over=timedelta(minutes=30))
        for _ in range(random.randrange(4)):
            org.add_conversation(agent, run=random.choice(["complete", None]))
            org.schedule_call(agent)
        for call_id in sorted(org.not_completed):
            if random.random() < 0.1:
                org.complete_call(call_id)
        for conversation in list(org.conversations):
            if random.random() < 0.1:
                org.end_conversation(conversation)
        random.choice([self.review, self.review, self.publish, self.backfill, org.add_member])()

    def review(self):
        org, disposition = self.org, self.random.choice(self.dispositions)
        run = org.add_test_run(disposition, self.random.sample(self.calls_of(disposition), 6))
        for corrected in (run, self.random.choice(list(org.test_runs))):
            row = self.random.choice(org.rows[corrected])
            for _ in range(3):
                org.correct(corrected, row["callId"], row["results"][0]["valueId"], by=next(iter(org.members)))

    def publish(self):
        self.org.publish(self.random.choice(self.dispositions), new_rubric=["booked"])

    def backfill(self):
        """Of 3% of the agent's calls."""
        disposition = self.random.choice(self.dispositions)
        times = sorted(
            datetime.fromisoformat(self.org.calls[call]["created_at"]) for call in self.calls_of(disposition)
        )
        size = len(times) * 3 // 100
        first = self.random.randrange(len(times) - size)
        self.org.advance_backfill(self.org.start_backfill(disposition, times[first], times[first + size]))

    def calls_of(self, disposition):
        org = self.org
        return [
            call for call in org.calls if org.owners[call] == org.owners[disposition] and call not in org.not_completed
        ]


def differences(project):
    shown, held = shown_by(project.org), held_in(project.archive)
    shown["judge_versions"] = {(judge,) for judge in project.org.judge_versions}
    held["judge_versions"] = {(judge,) for judge in project.column("SELECT judge_version_id FROM judge_versions")}
    return {table: shown[table] ^ held[table] for table in shown if shown[table] != held[table]}


def unaccounted_for(project, differing):
    """The differences that no open gap is about, and that the backlog is too small to hold."""
    gaps, backlog = project.sql("FROM gaps WHERE is_open"), project.json("status")["backlog"]
    named = {gap[column] for gap in gaps for column in ("call_id", "test_run_id")}
    details = " ".join(gap["detail"] for gap in gaps)
    listed = set(project.column("SELECT call_id FROM calls"))
    left = {}
    for table, rows in differing.items():
        if table == "production_runs":
            calls = {call for _, call, _, _ in rows} - named
            if "than its pages gave" in details:
                calls &= listed
            left[table] = calls if len(calls) > backlog["calls"] else None
        elif table == "production_results":
            left[table] = {row[0] for row in rows} - {row[0] for row in differing.get("production_runs", [])}
        elif table == "judge_versions":
            left[table] = [row for row in rows if row[0] not in details and not only_in_a_gap(project, row[0], gaps)]
        elif table == "disposition_versions":
            left[table] = rows if "versions" not in details else None
        else:
            left[table] = [row for row in rows if not named & set(row)]
    return {table: rows for table, rows in left.items() if rows}


def only_in_a_gap(project, judge_version, gaps):
    """Whether no record names this rubric, since the version that does is itself stated to be lacking."""
    lacking = [gap["disposition_id"] for gap in gaps if gap["kind"] == "count_mismatch" and "versions" in gap["detail"]]
    is_named_there = any(judge_version in str(project.org.versions[disposition]) for disposition in lacking)
    return is_named_there and not project.sql(f"FROM records WHERE contains(body, '{judge_version}')")


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(6 if metafunc.config.getoption("--soak") else 1))


def test_three_snapshots_after_each_recovery_the_archive_is_right_or_says_what_it_lacks(project, org, api, seed):
    random = Random(seed)
    life = Life(org, random)
    api.list_agent_ids = bool(seed % 2)
    spells = [*ROUTES, "call-runs", "calls", "refusal", "refusal"]
    random.shuffle(spells)
    exactly_right = 0
    for spell in spells:
        if spell == "refusal":
            reply = random.choice([None, faults.server_error()])
            api.intercept = refusing([*random.sample(list(org.calls), 5), *org.add_calls(life.agents[0], 3)], reply)
        else:
            api.rewrite = shortened(spell, random.choice(MANNERS))
        for _ in range(random.choice([1, 1, 2, 4])):
            life.goes_on()
            project.snapshot_after(hours=random.choice([0.1, 2, 20]))
        api.intercept = api.rewrite = None
        for _ in range(3):
            assert project.snapshot_after(hours=random.choice([0.1, 2, 20])).status == "complete"
        differing = differences(project)
        assert unaccounted_for(project, differing) == {}, spell
        exactly_right += not differing
    assert exactly_right >= 0.8 * len(spells)

    for _ in range(7):
        project.snapshot_after(hours=25)
    assert differences(project) == {}
    assert (project.open_gaps(), project.json("status")["backlog"]) == ([], {"calls": 0, "test_runs": 0})
