"""The lock only saves work. Without it, one writer wins each entry and the other changes nothing."""

import errno
import fcntl
import os
import shutil
import subprocess
import sys
import threading

import pytest

from archiver.store.log import Log
from tests.project import ROOT
from tests.truth import assert_level


@pytest.mark.parametrize("deleted", [["lock"], ["lock", "cache"], ["lock", "cache", "tmp"]])
def test_deleting_the_lock_during_a_slow_snapshot_loses_nothing(corrected, org, api, seeded, deleted):
    org.add_calls(seeded.agent, 150)
    stalled, release = threading.Event(), threading.Event()

    def stall_the_first(request):
        if request.path.endswith("call-runs") and not stalled.is_set():
            stalled.set()
            release.wait(60)

    api.intercept = stall_the_first
    slow = corrected.spawn("snapshot")
    assert stalled.wait(60)
    subprocess.run(["rm", "-r", *deleted], cwd=corrected.archive, check=True)
    org.add_calls(seeded.agent, 150)
    quick = corrected.run("snapshot", code=None)
    log = Log(corrected.archive)
    committed = log.head.number, log.hash(log.head.number)
    api.requests.clear()
    release.set()
    said = slow.communicate(timeout=60)[1].decode()

    assert [quick.exit_code, slow.returncode].count(0) == 1 and "Traceback" not in said, said
    assert len(api.requests) < 20
    assert Log(corrected.archive).contains(*committed)
    corrected.run("verify")
    corrected.snapshot()
    assert_level(corrected)


def test_two_writers_with_no_lock_at_all_never_damage_the_log(corrected, soak):
    command = [sys.executable, "-m", "tests.repository.racer", corrected.config, str(400 if soak else 40)]
    racers = [
        subprocess.Popen([*command, name], cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for name in "ab"
    ]
    for racer in racers:
        assert racer.stdout.readline() == b"ready\n"
    for racer in racers:
        racer.stdin.write(b"go\n")
        racer.stdin.flush()
    outcomes = [line for racer in racers for line in racer.communicate()[0].decode().splitlines()]
    assert [racer.returncode for racer in racers] == [0, 0]
    assert "lost" in outcomes, "They never met, so this shows nothing."

    corrected.snapshot()
    verdicts = corrected.json("verify")["verdicts"]
    assert (verdicts["chain"]["notes"], verdicts["tables"]["result"]) == ([], "passed")
    assert not (corrected.archive / "set-aside").exists()
    won = sorted(outcome for outcome in outcomes if outcome != "lost")
    assert corrected.column("SELECT key FROM records WHERE kind = 'race' ORDER BY 1") == won
    assert any(entry.rewrite for entry in Log(corrected.archive).entries())


def test_another_writer_is_blamed_only_when_there_is_one(corrected, monkeypatch):
    with (corrected.archive / "lock").open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "Another archiver" in corrected.run("snapshot", code=4).stderr
    corrected.snapshot()

    (corrected.archive / "lock").unlink()
    (corrected.archive / "lock").symlink_to("nowhere/lock")
    assert "Another" not in corrected.run("snapshot", code=1).stderr
    (corrected.archive / "lock").unlink()

    def no_locks(descriptor, operation):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(fcntl, "flock", no_locks)
    assert "cannot lock" in corrected.run("snapshot", code=1).stderr


def test_a_file_system_without_hard_links_is_named_and_nothing_is_committed(corrected, monkeypatch):
    def no_links(*args):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))

    with monkeypatch.context() as patch:
        patch.setattr(os, "link", no_links)
        assert "hard link" in corrected.run("snapshot", code=1).stderr
    assert Log(corrected.archive).head.number == 3


def test_a_copy_made_of_hard_links_is_not_changed_by_later_writes(corrected, org, seeded, tmp_path):
    copy = shutil.copytree(corrected.archive, tmp_path / "copy", copy_function=os.link)
    org.correct(*seeded.cell)
    corrected.snapshot()
    corrected.run("erase", "--call", seeded.calls[0], "--reason", "Asked to", "--yes")
    corrected.run("verify", copy, "--signers", corrected.signers)
