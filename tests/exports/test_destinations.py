"""No export lands on evidence or on a key, by any path, and none holds up capture."""

import os
import shutil
import subprocess
import sys

import pytest

from archiver.store.log import Log
from tests.exports.conftest import contents
from tests.exports.test_scheduled import INCREMENTS, sent
from tests.project import ROOT, Project, run_cli
from tests.retention.test_erase import files_holding
from tests.s3.store import permanent_files

EXPORTERS = ("csv", "parquet", "duckdb", "html", "bundle", "mirror")
SLOW = """
import sys
import archiver
from tests import clock, command
def slowly(*arguments, write=archiver.write_jsonl):
    count = write(*arguments)
    print("waiting", flush=True)
    sys.stdin.read()
    return count
archiver.write_jsonl = slowly
clock.follow_the_test()
command.main(["snapshot"])
"""


def test_no_output_reaches_the_archive_a_key_or_the_config(corrected, org, api, tmp_path):
    corrected.run("rotate-key")
    keys, other = corrected.directory / "keys", Project(tmp_path / "other", org, api)
    (tmp_path / "to-log").symlink_to(corrected.archive / "log")
    (tmp_path / "to-key").symlink_to(keys / "signing_key")
    os.link(keys / "signing_key", tmp_path / "same-key")
    (corrected.archive / "tables").rename(tmp_path / "tables")
    (corrected.archive / "tables").symlink_to(tmp_path / "tables")
    outputs = [*keys.iterdir(), corrected.config, corrected.archive, keys / "../archive/new/x", other.archive / "x"]
    outputs += [tmp_path / name for name in ("to-log/x", "to-key", "same-key", "tables/manifest")]
    before = contents(tmp_path)
    for exporter in EXPORTERS:
        for output in outputs:
            assert "somewhere else" in corrected.run("export", exporter, "-o", output, code=2).stderr
    for output in keys.iterdir():  # With no config, nothing says where the key is.
        run_cli("--archive", corrected.archive, "export", "csv", "-o", output, code=2)
    assert contents(tmp_path) == before


def test_no_other_command_puts_anything_inside_an_archive(corrected, tmp_path):
    copy, inside = shutil.copytree(corrected.archive, tmp_path / "copy"), corrected.archive / "records/new"
    before = contents(corrected.archive)
    for command in (["restore", copy, inside], ["demo", inside], ["--config", inside / "archive.toml", "init"]):
        assert "inside the archive" in corrected.run(*command, code=2).stderr
    assert contents(corrected.archive) == before


def test_a_scheduled_output_may_not_be_the_key(project, seeded):
    project.configure('[[export]]\nexporter = "csv"\noutput = "keys/signing_key"')
    for _ in range(2):
        assert "is the signing key" in project.run("snapshot", code=3).stderr


def test_after_going_back_to_a_backup_a_delivered_increment_is_kept(project, org, seeded, tmp_path):
    project.configure(INCREMENTS)
    project.snapshot()
    shutil.copytree(project.archive, tmp_path / "backup")
    org.correct(*seeded.cell)
    project.snapshot()
    shutil.rmtree(project.archive)
    (tmp_path / "backup").rename(project.archive)
    org.correct(*seeded.cell)
    project.snapshot()
    again = f"trail-2-{Log(project.archive).hash(2)[:8]}.jsonl"
    assert sent(project) == {"trail-1.jsonl": [], "trail-2.jsonl": [1], again: [1, 2]}


@pytest.fixture
def slow_export(project, org, seeded):
    """A snapshot whose export has written its rows, and waits. Calling this lets it finish."""
    project.configure(INCREMENTS)
    org.correct(*seeded.cell, explanation="To be erased")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", SLOW], cwd=ROOT, env=os.environ | project.env, **pipes) as process:
        assert process.stdout.readline() == b"waiting\n"
        yield lambda: (process.communicate(timeout=60)[1].decode(), process.returncode)


def test_a_slow_export_delays_no_snapshot_and_no_row_is_sent_twice_or_never(project, org, seeded, slow_export):
    org.correct(*seeded.cell)
    result = project.snapshot(code=3)
    assert (result["snapshot"], result["status"]) == (2, "complete")
    assert "still running" in result["problems"][0]["message"]
    assert slow_export()[1] == 0
    project.snapshot()
    assert sent(project) == {"trail-1.jsonl": [1], "trail-3.jsonl": [2]}


def test_an_export_that_an_erasure_overtakes_delivers_nothing(project, seeded, slow_export):
    project.run("erase", "--call", seeded.calls[0], "--reason", "Asked to", "--yes")
    said, code = slow_export()
    assert code == 3 and "was erased while this export was running" in said
    assert files_holding(project.directory / "out", "To be erased") == []


def test_a_mirror_in_a_folder_follows_the_archive_and_restores_it(corrected, org, seeded, tmp_path):
    corrected.configure('[[export]]\nexporter = "mirror"\noutput = "mirror"')
    mirror = corrected.directory / "mirror"
    corrected.snapshot()
    assert files_holding(mirror, seeded.calls[-1])
    corrected.run("erase", "--call", seeded.calls[-1], "--reason", "Asked to", "--yes")
    corrected.snapshot()
    assert files_holding(mirror, seeded.calls[-1]) == []
    assert permanent_files(mirror) == permanent_files(corrected.archive)
    corrected.run("restore", mirror, tmp_path / "restored")
    assert permanent_files(tmp_path / "restored") == permanent_files(corrected.archive)
    for occupied in (tmp_path / "restored", corrected.directory):
        assert "not a mirror's" in corrected.run("export", "mirror", "-o", occupied, code=2).stderr
