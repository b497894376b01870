"""`status` covers the whole job."""

import re
import shutil
from contextlib import closing
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from archiver import times
from archiver.config import ScheduledExport
from archiver.export.schedule import identity_of
from archiver.repository.repository import locked
from archiver.store.files import Lock
from tests.project import ROOT, run_cli

MIRROR = '[[export]]\nname = "off-site"\nexporter = "mirror"\noutput = "mirror"\n'


@pytest.fixture
def wait(monkeypatch, org):
    def wait(**span):
        earlier, seconds = times.seconds_since_1970, timedelta(**span).total_seconds()
        monkeypatch.setattr(times, "seconds_since_1970", lambda: earlier() + seconds)
        org.advance(timedelta(**span))

    return wait


def jobs(project, *options, code=0):
    return {job["name"]: job for job in project.json("status", *options, code=code)["jobs"]}


def metrics(project):
    families = text_string_to_metric_families(project.run("status", "--prometheus").stdout)
    return {(s.name, s.labels.get("name")): s.value for family in families for s in family.samples}


def test_a_mirror_that_fails_for_a_week_is_named_until_it_works_again(project, wait):
    project.configure(MIRROR)
    project.snapshot()
    project.run("status", "--max-age", "2h")
    succeeded = jobs(project)["off-site"]["last_success"]
    (project.directory / "mirror/stranger").touch()
    for _ in range(2):
        wait(days=4)
        project.snapshot(code=3)

    said = project.run("status", "--max-age", "2h", code=5).stderr
    assert "export 'off-site' last succeeded" in said and "8d ago" in said and "not a mirror's" in said
    assert "capture" not in said
    job = jobs(project)["off-site"]
    assert (job["last_success"], job["failures_in_a_row"]) == (succeeded, 2)
    assert "off-site" in run_cli("--archive", project.archive, "status", "--max-age", "2h", code=5).stderr
    found = metrics(project)
    assert found["archiver_job_failures_in_a_row", "off-site"] == 2
    assert found["archiver_job_last_success_timestamp_seconds", "off-site"] == times.seconds_of(succeeded)

    (project.directory / "mirror/stranger").unlink()
    project.snapshot()
    assert jobs(project, "--max-age", "2h")["off-site"]["failures_in_a_row"] == 0


def test_an_export_that_has_never_run_is_stale_and_a_removed_one_is_forgotten(project):
    project.snapshot()
    project.configure(MIRROR)
    assert "'off-site' has never succeeded" in project.run("status", "--max-age", "1w", code=5).stderr
    assert metrics(project)["archiver_job_last_success_timestamp_seconds", "off-site"] == 0
    project.snapshot()
    project.configure("")
    project.snapshot()
    assert "off-site" not in run_cli("--archive", project.archive, "status").stdout


def test_failures_of_capture_are_counted_whether_or_not_they_reached_the_log(project):
    project.snapshot()
    project.run("snapshot", env={"BLAND_API_KEY": "wrong"}, code=1)
    assert "key_rejected" in jobs(project)["capture"]["problem"]
    project.run("snapshot", env={"BLAND_API_KEY": ""}, code=2)
    capture = jobs(project)["capture"]
    assert capture["failures_in_a_row"] == 2 and "BLAND_API_KEY is not set" in capture["problem"]
    project.snapshot()
    capture = jobs(project)["capture"]
    assert (capture["failures_in_a_row"], capture["problem"]) == (0, None)


def test_a_mirror_goes_on_while_bland_refuses(project):
    project.configure(MIRROR)
    project.run("snapshot", env={"BLAND_API_KEY": "wrong"}, code=1)
    assert [job["stale"] for job in jobs(project, "--max-age", "1h", code=5).values()] == [True, False, None]


def test_overlapping_quiet_runs_are_silent_and_status_tells_of_a_lock_held_too_long(project, wait):
    project.snapshot()
    with locked(project.archive):
        assert project.run("snapshot", "--quiet", code=4).output == ""
        assert "Another archiver" in project.run("snapshot", code=4).stderr
        assert "too long" not in project.run("status").stdout
        wait(hours=3)
        assert "too long" in project.run("status", "--max-age", "2h", code=5).stderr
        found = metrics(project)
        age = found["archiver_status_timestamp_seconds", None] - found["archiver_lock_taken_timestamp_seconds", None]
        assert age // 3600 == 3
    status = project.json("status")
    assert (status["locked_since"], status["jobs"][0]["failures_in_a_row"]) == (None, 0)
    with closing(Lock(project.archive / "lock")):  # As `flock archive/lock tar ...` would.
        assert "held the lock" in project.run("status").stdout


def test_exports_with_one_name_get_series_of_their_own_and_any_name_is_escaped(project):
    name = 'say \\"hi\\"\\nthere'
    project.configure("".join(f'[[export]]\nname = "{name}"\nexporter = "csv"\noutput = "{o}"\n' for o in "ab"))
    names = {name for metric, name in metrics(project) if metric == "archiver_job_failures_in_a_row"}
    assert names == {"capture", "verify", 'say "hi"\nthere', 'say "hi"\nthere (2)'}


@pytest.mark.parametrize("spoil", [shutil.rmtree, lambda jobs: next(jobs.iterdir()).write_bytes(b"\xff{")])
def test_a_lost_note_never_passes_for_a_success(project, spoil):
    project.configure(MIRROR)
    project.snapshot()
    spoil(project.archive / "jobs")
    project.run("status", "--max-age", "2h", code=5)
    project.snapshot()
    project.run("status", "--max-age", "2h")


def test_an_export_keeps_the_identity_that_the_first_release_gave_it():
    assert identity_of(ScheduledExport("jsonl", "out/{snapshot}.jsonl", incremental=True)) == "05d9cdb1bbd52e59"


def test_the_alert_rules_and_the_docs_name_the_metrics_that_are_printed(corrected):
    printed = set(re.findall(r"^# TYPE (\w+)", corrected.run("status", "--prometheus").stdout, re.MULTILINE))
    assert set(re.findall(r"archiver_\w+", (ROOT / "examples/alerts.yml").read_text())) < printed
    assert set(re.findall(r"`(archiver_\w+)`", (ROOT / "docs/operations.md").read_text())) == printed


def test_the_last_full_verify_is_shown_and_that_of_a_copy_is_not(corrected, tmp_path):
    corrected.run("verify", shutil.copytree(corrected.archive, tmp_path / "copy"), "--signers", corrected.signers)
    assert jobs(corrected)["verify"]["last_attempt"] is None
    assert not (tmp_path / "copy/jobs").exists()
    corrected.run("verify")
    passed = jobs(corrected)["verify"]["last_success"]
    next((corrected.archive / "records").iterdir()).write_bytes(b"ruined")
    corrected.run("verify", code=5)
    job = jobs(corrected)["verify"]
    assert passed and (job["last_success"], job["failures_in_a_row"]) == (passed, 1)


def test_holds_in_force_and_an_open_outage_are_shown(corrected, seeded, wait):
    for name in ("kept", "ended"):
        corrected.run("hold", "add", name, "--call", seeded.calls[0], "--reason", "A dispute", "--yes")
    corrected.run("hold", "release", "ended", "--reason", "Settled", "--yes")
    wait(days=3)
    status, shown = corrected.json("status"), corrected.run("status").stdout
    assert [hold["name"] for hold in status["holds"]] == ["kept"] and "A dispute" in shown
    [outage] = [found for found in status["coverage"]["shortfalls"] if found["kind"] == "outage"]
    assert outage["text"] in shown
    assert metrics(corrected)["archiver_holds_in_force", None] == 1
