"""Mirror and restore run in parallel, show progress and resume."""

import random
import shutil
import threading

import pytest

from archiver.cli import progress
from archiver.repository.replication import transfer
from archiver.repository.replication.folder import FolderStorage
from archiver.store.log import Log
from tests.s3.store import erase, permanent_files


@pytest.fixture
def mirror(corrected):
    folder = corrected.directory / "mirror"
    corrected.run("export", "mirror", "-o", folder)
    return folder


@pytest.fixture
def target(tmp_path):
    return tmp_path / "restored"


def test_entries_travel_side_by_side_in_both_directions(corrected, tmp_path, target, monkeypatch):
    def meeting(method):
        together = threading.Barrier(3, timeout=60)

        def wait_for_the_others(self, name, *rest):
            if name.startswith("log/") and not name.endswith("0.entry"):
                together.wait()
            return method(self, name, *rest)

        return wait_for_the_others

    monkeypatch.setattr(FolderStorage, "create", meeting(FolderStorage.create))
    corrected.run("export", "mirror", "-o", tmp_path / "mirror")
    monkeypatch.setattr(FolderStorage, "open", meeting(FolderStorage.open))
    corrected.run("restore", tmp_path / "mirror", target)
    assert permanent_files(target) == permanent_files(corrected.archive)


def test_long_transfers_show_progress_unless_quiet(corrected, tmp_path, target, monkeypatch):
    monkeypatch.setattr(transfer, "PROGRESS_EVERY_SECONDS", 0)
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    assert "Sending log entries: 2 of 3" in corrected.run("export", "mirror", "-o", tmp_path / "mirror").stderr
    assert "Fetching log entries: 3 of 4" in corrected.run("restore", tmp_path / "mirror", target).stderr
    corrected.configure('[[export]]\nexporter = "mirror"\noutput = "another"')
    assert corrected.run("snapshot", "--quiet").output == ""


def test_whatever_an_earlier_restore_left_the_result_is_the_mirror(corrected, seeded, mirror, target):
    """The leftovers are from before an erasure, and some are cut short, changed or missing."""
    before = permanent_files(mirror)
    erase(corrected, seeded.calls[0])
    corrected.run("export", "mirror", "-o", mirror)
    for seed in range(4):
        chance = random.Random(seed)
        for name, content in {**before, "log/000000/000000099.entry": b"stray", "later/x": b""}.items():
            if kept := chance.choice([content, content, content[:-9], content.replace(b"1", b"2"), None]):
                (target / ".restoring" / name).parent.mkdir(parents=True, exist_ok=True)
                (target / ".restoring" / name).write_bytes(kept)
        corrected.run("restore", mirror, target)
        assert permanent_files(target) == permanent_files(mirror)
        shutil.rmtree(target)


def test_a_restore_killed_between_its_last_two_steps_goes_on(corrected, mirror, target):
    shutil.copytree(mirror / "records", target / "records")
    shutil.copytree(mirror / "log", target / ".restoring/log")
    corrected.run("restore", mirror, target)
    assert Log(target).head == Log(corrected.archive).head
