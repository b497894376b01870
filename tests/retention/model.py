"""A seeded mix of all that can happen to an archive, beside a simple model of which calls it must still have."""

import re
import shutil
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from random import Random

import archiver
from archiver import times
from archiver.repository import repository
from archiver.store.log import Log
from tests.retention.traces import decoded

KEEP = timedelta(days=100)
ROUND = ("capture", "capture", "hold", "hold", "release", "erase", "erase", "expire", "rotate", "restore")


@dataclass
class Call:
    agent: str
    created: datetime
    newest: datetime
    fate: str | None = None
    record_hashes: set[str] = field(default_factory=set)


class Story:
    def __init__(self, project, seed, monkeypatch, mirror_url, mirror_settings, mirror_contents):
        """`mirror_contents` gives the name and the bytes of everything in the mirror, old versions included."""
        self.project, self.org, self.random = project, project.org, Random(seed)
        self.mirror_url, self.mirror_contents = mirror_url, mirror_contents
        self.calls, self.holds, self.rows, self.checkpoints, self.seen = {}, {}, [], "", set()
        self.dispositions = {agent: self.org.add_disposition(agent) for agent in (self.org.add_agent() for _ in "ab")}
        self.clock_error = timedelta(0)
        monkeypatch.setattr(times, "seconds_since_1970", lambda: (self.org.now + self.clock_error).timestamp())
        monkeypatch.setattr(repository, "_MOST_SMALL_FILES", 3)
        project.configure(f'[retention]\nkeep = "{KEEP.days}d"\n[[export]]\noutput = "{mirror_url}"\n{mirror_settings}')

    def play(self, rounds):
        self.capture()
        self.org.advance(KEEP)
        for _ in range(rounds):
            for step in self.random.sample(ROUND, len(ROUND)):
                getattr(self, step)()
                self.check(step)
            self.verify()
        if any(entry.rewrite and not entry.rewrite.stubs for entry in Log(self.project.archive).entries()):
            self.seen.add("packed")

    def stored(self):
        return [call_id for call_id, call in self.calls.items() if not call.fate]

    def some(self, items, most):
        return self.random.sample(items, min(most, len(items)))

    def is_held(self, call_id):
        return any(covers(call_id) for covers in self.holds.values())

    # What can happen

    def capture(self):
        org = self.org
        org.advance(timedelta(days=self.random.randrange(20, 70)))
        for agent in self.dispositions:
            for call_id in org.add_calls(agent, 3, over=timedelta(days=3)):
                created = datetime.fromisoformat(org.calls[call_id]["created_at"])
                self.calls[call_id] = Call(agent, created, created)
                self.mark_the_run(call_id)
        agent = self.random.choice(list(self.dispositions))
        tested = self.some(
            [id_ for id_, call in self.calls.items() if call.agent == agent and call.fate != "expired"], 2
        )
        test_run = org.add_test_run(self.dispositions[agent], tested)
        for call_id, row in zip(tested, org.rows[test_run], strict=True):
            row["results"][0]["rationale"] = f"MARK-{call_id}"
            self.rows.append((test_run, call_id, row["results"][0]["valueId"]))
            self.calls[call_id].newest = org.now
        # Bland knows nothing of what was destroyed here, so these two go on for any call.
        for cell in self.some(self.rows, 2):
            org.correct(*cell, explanation=f"MARK-{cell[1]}")
            self.calls[cell[1]].newest = org.now
        is_full = self.random.random() < 0.6
        for call_id in self.some(list(self.calls), is_full):
            org.run_call(call_id)
            self.mark_the_run(call_id)
        self.project.snapshot(*["--full"] * is_full)

    def mark_the_run(self, call_id):
        call = self.calls[call_id]
        run = self.org.production_runs[call_id, self.dispositions[call.agent]]
        run["name"] = f"MARK-{call_id}"
        call.newest = max(call.newest, datetime.fromisoformat(run["completedAt"]))

    def hold(self, named=()):
        if named or (self.random.random() < 0.6 and self.stored()):
            named = named or self.some(self.stored(), 3)
            scope, covers = [word for call_id in named for word in ("--call", call_id)], named.__contains__
        else:
            agent = self.random.choice(list(self.dispositions))
            since = self.org.now - timedelta(days=self.random.randrange(150))
            until = since + timedelta(days=80)
            scope = ["--agent", agent, "--since", since.isoformat(), "--until", until.isoformat()]

            def covers(call_id):
                return self.calls[call_id].agent == agent and since <= self.calls[call_id].created < until

        name = f"Matter {Log(self.project.archive).head.number}"
        self.project.run("hold", "add", name, *scope, "--reason", "Simulated", "--yes")
        self.holds[name] = covers

    def release(self):
        for name in self.some(list(self.holds), 2):
            self.project.run("hold", "release", name, "--reason", "Simulated", "--yes")
            del self.holds[name]

    def erase(self):
        if asked := self.some(self.stored(), 3):
            free = [call_id for call_id in asked if not self.is_held(call_id)]
            code = 0 if free == asked else 3 if free else 1
            self.project.run(
                "erase", "--call-ids", "-", "--reason", "Asked", "--yes", stdin="\n".join(asked), code=code
            )
            self.destroy(free, "erased")
            self.seen |= {"held from erasure"} if code else set()

    def expire(self):
        self.capture()
        old = [call_id for call_id in self.stored() if self.calls[call_id].newest < self.org.now - KEEP]
        if len(old) > 1 and "held from expiry" not in self.seen:
            self.hold(named=old[:1])
        free = [call_id for call_id in old if not self.is_held(call_id)]
        self.clock_error = timedelta(days=self.random.choice([0, 3650]))
        summary = self.project.json("expire", "--yes")
        self.clock_error = timedelta(0)
        assert (summary["calls"], summary["held_calls"]) == (len(free), len(old) - len(free))
        self.destroy(free, "expired")
        self.seen |= {"held from expiry"} if free != old else set()

    def destroy(self, call_ids, fate):
        for call_id in call_ids:
            self.calls[call_id].fate = fate
            self.seen.add(fate)

    def rotate(self):
        self.project.run("rotate-key")
        self.project.snapshot()  # The mirror follows.

    def restore(self):
        shutil.rmtree(self.project.archive)
        self.project.run("restore", self.mirror_url, self.project.archive)

    # What must hold

    def check(self, step):
        stored, org = set(self.stored()), self.org
        on_disk = ((path.name, path.read_bytes()) for path in self.project.archive.rglob("*") if path.is_file())
        for contents in (on_disk, self.mirror_contents()):
            text = "".join(decoded(name, content) for name, content in contents)
            assert set(re.findall(r"MARK-([0-9a-f-]{36})", text)) == stored, step
        with archiver.open_archive(self.project.archive) as archive:

            def rows(query):
                return set(archive.sql(query).fetchall())

            assert rows("SELECT call_id, run_id FROM production_runs") == {
                (call_id, run["id"]) for (call_id, _), run in org.production_runs.items() if call_id in stored
            }, step
            assert rows("SELECT test_run_id, call_id FROM test_rows") == {
                (test_run, call_id) for test_run, call_id, _ in self.rows if call_id in stored
            }, step
            assert rows("SELECT annotation_id FROM annotation_revisions") == {
                (revision["id"],)
                for cell, history in org.annotations.items()
                if cell[1] in stored
                for revision in history
            }, step
            assert rows("SELECT DISTINCT reconciles FROM reconciliation") == {(True,)}, step
            assert rows("SELECT name FROM holds WHERE in_force") == {(name,) for name in self.holds}, step
            found = archive.sql("SELECT subject, list(record_hash) FROM records WHERE subject NOT NULL GROUP BY 1")
            hashes = dict(found.fetchall())
        assert hashes.keys() == stored, step
        for call_id in stored:
            assert self.calls[call_id].record_hashes <= set(hashes[call_id]), step
            self.calls[call_id].record_hashes.update(hashes[call_id])
        self.checkpoints += self.project.run("checkpoint").stdout

    def verify(self):
        (self.project.directory / "checkpoints").write_text(self.checkpoints)
        self.project.run("verify", "--against", self.project.directory / "checkpoints")
