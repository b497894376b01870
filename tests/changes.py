"""Seeded random changes to a simulated organization."""

from datetime import timedelta


def change_at_random(org, random, deletions=True):
    def pick(things):
        return random.choice(things) if (things := list(things)) else None

    def is_live(thing):
        return thing not in org.deleted and (thing not in org.owners or is_live(org.owners[thing]))

    agent = pick(filter(is_live, org.agents)) or org.add_agent()
    disposition = pick(d for d in org.dispositions if org.owners[d] == agent and is_live(d))
    disposition = disposition or org.add_disposition(agent, values=3)
    calls = [call for call in org.calls if org.owners[call] == agent] or org.add_calls(agent, 4)
    run = pick(filter(is_live, org.test_runs))

    def correct():
        rows = [row for row in org.rows.get(run, []) if row["results"]]
        if rows and org.test_runs[run]["status"] in ("complete", "partial"):
            row = pick(rows[:2])
            for _ in range(random.randint(1, 3)):
                state = random.choice(["produced", "produced", "no_value"])
                org.correct(run, row["callId"], pick(row["results"])["valueId"], state=state, by=pick(org.members))

    def rename():
        key = pick(org.versions[disposition][-1]["definition"]["values"])["key"]
        org.publish(disposition, rename={key: f"{key}_{len(org.versions[disposition])}"})

    def backfill():
        org.advance_backfill(org.start_backfill(disposition, org.now - timedelta(days=2), org.now))

    def delete_or_restore():
        thing = pick([*org.agents, *org.dispositions, *org.test_runs, *org.test_runs, *org.deleted, *org.deleted])
        if thing in org.agents:
            delete, restore = org.delete_agent, org.restore_agent
        elif thing in org.dispositions:
            delete, restore = org.delete_disposition, org.restore_disposition
        else:
            delete, restore = org.delete_test_run, org.restore_test_run
        (restore if thing in org.deleted else delete)(thing)

    changes = [
        lambda: org.add_calls(agent, random.randint(1, 6), run=random.choice(["complete", "running", None])),
        lambda: org.run_call(pick(calls)),
        lambda: org.add_test_run(
            disposition, random.sample(calls, min(4, len(calls))), random.choice(["complete", "running", "partial"])
        ),
        lambda: run and org.test_runs[run]["status"] == "running" and org.finish_test_run(run),
        lambda: org.add_member("Reviewer", str(len(org.members))),
        lambda: len(org.agents) < 3 and org.add_agent(),
        lambda: len(org.dispositions) < 4 and org.add_disposition(agent, values=2),
        *[correct] * 3,
        rename,
        backfill,
        *[lambda: org.delete_call(pick(calls)), delete_or_restore, delete_or_restore] * deletions,
    ]
    random.choice(changes)()
