"""Kills, signals, full disks and neighbours: the archive always opens at a committed snapshot."""

import os
import pty
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from datetime import timedelta
from random import Random

import pytest

import archiver
from archiver.capture import snapshot
from archiver.repository import repository, table_publisher
from archiver.store.log import Log
from archiver.store.signers import read_signers
from archiver.tables import manifest
from archiver.verification.verify import verify_archive
from tests.project import ROOT
from tests.sabotage import full_disk, run_killed, sabotage, steps_to_try
from tests.truth import assert_level, held_in, shown_by


class Pending:
    """An archive with one snapshot, and an organization that has changed since."""

    def __init__(self, project, org, seeded):
        self.project = project
        project.snapshot()
        self.before = shown_by(org)
        org.add_calls(seeded.agent, 30)
        org.correct(*seeded.cell)
        org.correct(*seeded.cell)
        self._saved = shutil.copytree(project.archive, project.directory / "saved")

    def reset(self):
        shutil.rmtree(self.project.archive)
        shutil.copytree(self._saved, self.project.archive)

    def assert_recovers(self):
        project = self.project
        assert held_in(project.archive) in (self.before, shown_by(project.org))
        project.run("verify")
        project.snapshot()
        assert_level(project)
        assert project.column("SELECT count(*) - count(DISTINCT (kind, key, body)) FROM records") == [0]
        verdicts = project.json("verify")["verdicts"]
        assert (verdicts["chain"]["notes"], verdicts["tables"]["result"]) == ([], "passed")
        assert list((project.archive / "tmp").iterdir()) == []
        assert not (project.archive / "set-aside").exists()
        listed = {file.path for file in manifest.parse(manifest.read_document(project.archive)).files()}
        in_their_grace = set(manifest.files_on_disk(self._saved))
        assert listed <= set(manifest.files_on_disk(project.archive)) <= listed | in_their_grace


@pytest.fixture
def pending(project, org, seeded):
    return Pending(project, org, seeded)


def test_a_failure_at_any_write_sync_or_rename_leaves_a_committed_snapshot(project, pending, soak):
    for step in steps_to_try(project, "snapshot", soak=soak, seed=1):
        pending.reset()
        with pytest.MonkeyPatch.context() as patch:
            sabotage(patch, step, full_disk)
            result = project.run("snapshot", code=None)
        # Tables that fail to be derived ahead of the commit are derived again after it.
        assert result.exit_code == 0 or (result.exit_code in (1, 3) and "No space left" in result.stderr)
        pending.assert_recovers()


def test_a_kill_at_any_write_sync_or_rename_leaves_a_committed_snapshot(project, pending, soak):
    for step in steps_to_try(project, "snapshot", soak=soak, seed=4):
        pending.reset()
        run_killed(project, step, "snapshot")
        pending.assert_recovers()


def test_kill_9_at_random_moments_leaves_a_committed_snapshot(project, api, pending, soak):
    random = Random(9)

    def start():
        pending.reset()
        api.requests.clear()
        process = project.spawn("snapshot")
        while not api.requests and process.poll() is None:
            time.sleep(0.001)
        return process, time.monotonic()

    process, began = start()
    process.communicate()
    duration, kills = time.monotonic() - began, 0
    while kills < (200 if soak else 4):
        process, _ = start()
        time.sleep(random.uniform(0, duration))
        process.kill()
        process.communicate()
        kills += process.returncode == -signal.SIGKILL
        pending.assert_recovers()


@pytest.mark.parametrize("most_bytes", [1000, 9000, 40_000])
def test_a_disk_that_takes_no_more_gives_a_message_and_loses_nothing(project, pending, most_bytes):
    process = project.spawn("snapshot", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes,) * 2))
    _, message = process.communicate()
    assert process.returncode in (1, 3) and b"Traceback" not in message, message
    pending.assert_recovers()


def stall_after(api, batches):
    """Answer so many call-runs requests, then hold the rest until released."""
    stalled, release, seen = threading.Event(), threading.Event(), []

    def intercept(request):
        if request.path.endswith("call-runs"):
            seen.append(request)
            if len(seen) > batches:
                if len(seen) >= batches + 8:
                    stalled.set()
                release.wait(60)

    api.intercept = intercept
    return stalled, release


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_keeps_what_was_fetched_and_a_second_writer_exits_4(project, org, api, seeded, stop):
    org.add_calls(seeded.agent, 1500, over=timedelta(days=9))
    stalled, release = stall_after(api, 5)
    process = project.spawn("snapshot")
    assert stalled.wait(60)
    assert "Another archiver" in project.run("snapshot", code=4).stderr
    process.send_signal(stop)
    _, message = process.communicate()
    release.set()
    assert process.returncode == 3 and b"Stopped by a signal" in message
    assert project.column("SELECT count(*) FROM production_runs") == [500]
    api.requests.clear()
    project.snapshot()
    assert sum("call-runs" in request for request in api.requests) == 11 + 1  # What was left, and the sample.
    assert_level(project)


def test_a_long_capture_commits_as_it_goes_and_resumes_after_a_kill(project, org, api, seeded):
    org.add_calls(seeded.agent, 1500, over=timedelta(days=9))
    stalled, release = stall_after(api, 5)
    hurried = "from archiver.capture import snapshot; snapshot.COMMIT_EVERY_SECONDS = 0.1\n"
    hurried += "from tests import clock, command; clock.follow_the_test(); command.main(['snapshot'])"
    process = subprocess.Popen([sys.executable, "-c", hurried], cwd=ROOT, env=os.environ | project.env)
    assert stalled.wait(60)
    committed = Log(project.archive).head.snapshot
    while Log(project.archive).head.snapshot < committed + 2 and process.poll() is None:
        time.sleep(0.05)
    process.kill()
    process.wait()
    release.set()
    assert set(project.column("SELECT status FROM snapshots")) == {"partial"}
    api.requests.clear()
    project.snapshot()
    assert sum("call-runs" in request for request in api.requests) == 11 + 1  # What was left, and the sample.
    assert_level(project)
    assert snapshot.COMMIT_EVERY_SECONDS <= 30


def test_progress_shows_on_a_terminal(project, api, seeded):
    api.latency = 0.2
    screen, terminal = pty.openpty()
    process = project.spawn("snapshot", stderr=terminal, env={"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    while b"Snapshot 1" not in shown:
        shown += os.read(screen, 4096)
    process.communicate()
    os.close(screen)
    assert b"requests" in shown.partition(b"Snapshot 1")[0]


def test_readers_beside_a_writer_see_only_whole_snapshots(project, org, seeded, monkeypatch):
    monkeypatch.setattr(repository, "_MOST_SMALL_FILES", 3)
    monkeypatch.setattr(table_publisher, "_MOST_SMALL_FILES", 2)
    project.snapshot()

    def write():
        for _ in range(10):
            org.add_calls(seeded.agent, 10)
            project.snapshot_after()

    writer = threading.Thread(target=write)
    writer.start()
    counts = "SELECT (SELECT count(*) FROM production_results), (SELECT count(*) FROM records WHERE kind = 'call')"
    while writer.is_alive():
        with archiver.open_archive(project.archive, trust="signed") as archive:
            calls = 10 + 10 * archive.snapshot
            assert archive.sql(counts).fetchall() == [(6 * calls, calls)]
        assert verify_archive(project.archive, read_signers(project.signers)).ok
    assert_level(project)


def test_an_export_stopped_by_sigterm_leaves_nothing_behind(project, seeded, tmp_path):
    project.snapshot()
    out, scratch = tmp_path / "out", tmp_path / "scratch"
    scratch.mkdir()
    query = "SELECT count(*) FROM range(100000000000) WHERE range % 7 = 1"
    process = project.spawn("export", "csv", "--query", query, "-o", out / "x.csv", env={"TMPDIR": str(scratch)})
    while not list(out.glob(".archiver-*/x.csv")) and process.poll() is None:
        time.sleep(0.01)
    process.terminate()
    _, message = process.communicate()
    assert process.returncode == 1 and b"Traceback" not in message, message
    assert [*out.iterdir(), *scratch.iterdir()] == []
