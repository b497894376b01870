"""Whoever writes, the archive's owner is never locked out."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.project import ROOT, Project
from tests.repository.conftest import first_record_file, flip_a_bit
from tests.sabotage import COMMIT, run_killed

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="Only root can act as other users.")
OWNER, COLLEAGUE = 4321, 4322
EXPORTS = """
[[export]]
exporter = "jsonl"
output = "exports/trail-{snapshot}.jsonl"
incremental = true
[[export]]
exporter = "mirror"
output = "mirror"
"""
# It runs the command once as root, on a copy, so that nothing is imported after root's files are out of reach.
AS_USER = """
import os, sys
from tests import clock
from archiver.cli.main import main
clock.follow_the_test()
user, rehearsal, *arguments = sys.argv[1:]
main(["--config", rehearsal, *arguments], standalone_mode=False)
os.setgroups([]); os.setgid(int(user)); os.setuid(int(user))
main(arguments)
"""


@pytest.fixture
def theirs(org, api, seeded):
    """A service user's project, outside pytest's folders, which only root may enter."""
    with tempfile.TemporaryDirectory() as home:
        Path(home).chmod(0o755)
        project = Project(Path(home, "project"), org, api)
        project.snapshot()
        subprocess.run(["chown", "-R", f"{OWNER}:{OWNER}", project.directory], check=True)
        yield project


def snapshot_as(user, project, tmp_path):
    rehearsal = Project(Path(tempfile.mkdtemp(dir=tmp_path)), project.org, project.api)
    command = [sys.executable, "-c", AS_USER, str(user), rehearsal.config, "snapshot"]
    return subprocess.run(command, cwd=ROOT, env=os.environ | project.env, capture_output=True, text=True)


def not_the_owners(project):
    return [path for path in project.directory.rglob("*") if path.lstat().st_uid != OWNER]


def test_all_that_root_writes_belongs_to_the_owner(theirs, org, seeded, tmp_path):
    theirs.configure(EXPORTS)
    for name in ("lock", "cache", "tmp", "tables"):
        subprocess.run(["rm", "-r", theirs.archive / name], check=True)
    org.correct(*seeded.cell)
    for command in (
        ["snapshot"],
        ["rotate-key"],
        ["erase", "--call", seeded.calls[1], "--reason", "Asked to", "--yes"],
        ["snapshot"],
        ["rebuild"],
        ["export", "parquet", "--all", "-o", theirs.directory / "new/dataset"],
    ):
        theirs.run(*command)
        assert not_the_owners(theirs) == [], command
    flip_a_bit(first_record_file(theirs))
    theirs.run("repair", "--from", theirs.directory / "mirror")
    assert not_the_owners(theirs) == []
    shutil.rmtree(theirs.archive)
    theirs.run("restore", theirs.directory / "mirror", theirs.archive)
    assert not_the_owners(theirs) == []


def test_the_owner_goes_on_after_root_was_killed_in_the_middle(theirs, org, seeded, tmp_path):
    org.correct(*seeded.cell)
    run_killed(theirs, f"{COMMIT} 1", "snapshot")
    done = snapshot_as(OWNER, theirs, tmp_path)
    assert done.returncode == 0, done.stderr
    assert not_the_owners(theirs) == []
    theirs.run("verify")


def test_another_user_is_refused_even_where_they_may_write(theirs, tmp_path):
    subprocess.run(["chmod", "-R", "a+rwX", theirs.directory], check=True)
    done = snapshot_as(COLLEAGUE, theirs, tmp_path)
    assert done.returncode == 2 and "Run this as that user" in done.stderr, done.stderr
    assert not_the_owners(theirs) == []
