"""Old calls go, for good and on the record, and nothing goes early."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest

from archiver import times
from archiver.retention import expiry
from archiver.store import entries
from archiver.store.log import Log
from tests.repository.conftest import flip_a_bit
from tests.retention.conftest import KEEP, stored_calls
from tests.retention.test_erase import erase, files_holding
from tests.sabotage import run_killed, steps_to_try
from tests.verification.test_verify import sign_again


def test_nothing_expires_without_a_period_and_yes(project, aged):
    assert "Would expire 32 records of 12 calls" in project.run("expire").stdout
    project.configure("")
    assert "[retention]" in project.run("expire", "--yes", code=2).stderr
    assert stored_calls(project) == {*aged.old, *aged.young}


def test_old_calls_leave_only_hashes_and_one_summary_and_never_come_back(project, org, aged, tmp_path, monkeypatch):
    monkeypatch.setattr(expiry, "_CALLS_AT_ONCE", 5)
    (tmp_path / "checkpoint").write_text(project.run("checkpoint").stdout)
    project.run(*erase(aged.old[1]))
    project.run("expire", "--yes")
    org.run_call(aged.old[2])
    for _ in range(2):
        assert project.snapshot("--full")["counts"]["new"] == 0
        project.run("snapshot", "--call-ids", "-", stdin=aged.old[0])
        assert stored_calls(project) == set(aged.young)
        assert files_holding(project.archive, "OLD-MARKER") == files_holding(project.archive, aged.old[11]) == []
        project.run("verify", "--against", tmp_path / "checkpoint")
        project.run("rebuild")
    [summary] = project.sql("FROM expiries")
    assert [summary[f"expired_{what}"] for what in ("calls", "records", "rows", "revisions")] == [11, 29, 5, 2]
    assert project.column("SELECT [count_if(erased), count_if(expired)]::INT[] FROM records") == [[3, 29]]
    assert project.column("SELECT count(*) FROM destroyed_records GROUP BY cause ORDER BY cause") == [3, 29]
    assert project.column("SELECT count(*) FROM erasures") == [1]
    assert project.sql("SELECT erased_rows, expired_rows, expired_revisions, reconciles FROM reconciliation") == [
        {"erased_rows": 1, "expired_rows": 5, "expired_revisions": 2, "reconciles": True}
    ]
    assert project.open_gaps() == []
    head = Log(project.archive).head.number
    assert "No call expires" in project.run("expire", "--yes").stdout
    assert Log(project.archive).head.number == head


def test_a_recent_correction_result_or_test_run_keeps_an_old_call_whole_and_captured(project, org, aged):
    corrected, rescored, tested = aged.old[0], aged.old[7], aged.old[8]
    org.correct(aged.run, corrected, aged.value)
    org.run_call(rescored)
    org.add_test_run(aged.disposition, [tested])
    project.snapshot("--full")
    kept = f"FROM records WHERE subject IN {(corrected, rescored, tested)} ORDER BY record_seq"
    before = project.sql(kept)
    assert project.json("expire", "--yes")["kept_by_newer_records"] == 3
    assert project.sql(kept) == before
    assert stored_calls(project) == {corrected, rescored, tested, *aged.young}
    org.correct(aged.run, corrected, aged.value)
    project.snapshot()
    assert project.column("SELECT max(revision) FROM audit_trail") == [4]


def test_a_conversation_is_as_old_as_its_last_message(project, org, aged):
    today, org.now = org.now, org.now - timedelta(days=300)
    _, resumed = (org.add_conversation(aged.agent) for _ in range(2))
    org.now = today
    org.end_conversation(resumed, run=None)
    project.snapshot("--full")
    assert project.json("expire", "--yes")["calls"] == len(aged.old) + 1
    project.snapshot("--full")
    assert stored_calls(project) == {resumed, *aged.young}


def test_a_new_test_run_of_an_expired_call_brings_back_nothing_old(project, org, aged):
    project.run("expire", "--yes")
    org.add_test_run(aged.disposition, aged.old[:1])
    for _ in range(2):
        project.snapshot("--full")
    assert project.column(f"SELECT kind FROM records WHERE subject = '{aged.old[0]}'") == ["test_row"]


def test_a_call_that_only_a_test_run_or_unreadable_bytes_show_expires_too(project, org, api, aged):
    today, org.now = org.now, org.now - timedelta(days=300)
    [unlisted] = org.add_calls(aged.agent, 1, listed=False)
    org.add_test_run(aged.disposition, [unlisted])
    org.now = today
    item = b'"rows":[{"callId":"%s","x":"\xff BYTES-MARKER"},' % aged.old[0].encode()
    api.rewrite = lambda request, body: body.replace(b'"rows":[', item) if aged.run in request.path else body
    project.run("snapshot", "--full", code=None)
    assert unlisted in stored_calls(project) and files_holding(project.archive, "BYTES-MARKER")
    project.run("expire", "--yes")
    project.run("snapshot", "--full", code=None)
    assert stored_calls(project) == set(aged.young)
    assert files_holding(project.archive, "BYTES-MARKER") == []


def test_a_host_clock_that_is_years_ahead_expires_nothing_early(project, org, aged, monkeypatch):
    ahead = org.now + timedelta(days=3650)
    org.add_calls(aged.agent, 1, at=ahead + timedelta(days=9000), run=None)
    monkeypatch.setattr(times, "seconds_since_1970", ahead.timestamp)
    project.snapshot()
    assert project.json("expire", "--yes")["calls"] == 12
    assert stored_calls(project) >= set(aged.young)


def test_a_quiet_organizations_calls_expire_by_a_date_that_a_person_gives(project, org, aged, monkeypatch):
    later = org.now + timedelta(days=200)
    assert "in the future" in project.run("expire", "--as-of", later.date(), "--yes", code=2).stderr
    monkeypatch.setattr(times, "seconds_since_1970", later.timestamp)
    project.run("expire", "--as-of", later.date(), "--yes")
    assert stored_calls(project) == set()
    assert project.snapshot("--full")["counts"]["new"] == 0


@pytest.mark.parametrize(
    ("keep", "cutoff"),
    [("1y", "2027-02-28"), ("4 Years", "2024-02-28"), ("180d", "2027-09-02"), ("1 day", "2028-02-28")],
)
def test_a_period_is_calendar_years_or_days(keep, cutoff):
    assert str(expiry.cutoff_of(keep, datetime(2028, 2, 29, tzinfo=UTC)).date()) == cutoff


def test_any_other_period_is_refused(project):
    for keep in ("0d", "6m", "6", "-1y", "1.5y", "9999y"):
        project.configure(KEEP.replace("180d", keep))
        assert "whole years or days" in project.run("expire", "--yes", code=2).stderr


def test_a_call_with_a_record_in_a_damaged_file_is_kept(project, org, aged):
    org.correct(aged.run, aged.old[0], aged.value)
    project.snapshot()
    flip_a_bit(project.archive / Log(project.archive).head.files[0].path)
    assert project.json("expire", "--yes", code=3)["calls_in_damaged_files"] == 1
    assert aged.old[0] in project.column("SELECT call_id FROM production_runs")
    assert aged.old[11] not in project.column("SELECT call_id FROM production_runs")


def test_an_expiry_cannot_pass_for_an_erasure_or_cover_other_stubs(project, aged):
    project.run("expire", "--yes")
    path = entries.entry_path(Log(project.archive).head.number)
    shutil.rmtree(project.archive / "tables")
    shutil.rmtree(project.archive / "cache")
    document = (project.archive / path).read_bytes()
    for change in ({"expired": 0}, {"stubs": 33, "expired": 33}):
        (project.archive / path).write_bytes(document)
        sign_again(project, path, entries.NAMESPACE, lambda entry, change=change: entry["rewrite"].update(change))
        assert "does not match" in project.run("verify", code=5).output


def test_a_mirror_restores_to_before_an_expiry_without_the_calls(project, aged, tmp_path):
    project.configure(KEEP + '[[export]]\nexporter = "mirror"\noutput = "mirror"')
    project.snapshot()
    project.run("expire", "--yes")
    assert files_holding(project.directory / "mirror", "OLD-MARKER") == []
    shutil.rmtree(project.archive)
    project.run("restore", project.directory / "mirror", project.archive, "--up-to", 1)
    project.configure(KEEP)
    project.snapshot("--full")
    assert stored_calls(project) == set(aged.young)
    assert project.column("SELECT expired_records FROM expiries") == [32]
    project.run("verify")


def test_an_expiry_that_is_killed_is_finished_by_the_next_writer(project, aged, tmp_path, soak):
    saved, outcomes = shutil.copytree(project.archive, tmp_path / "saved"), set()
    for step in steps_to_try(project, "expire", "--yes", soak=soak):
        if soak or step.startswith(("link log", "sync log")):
            shutil.rmtree(project.archive)
            shutil.copytree(saved, project.archive)
            run_killed(project, step, "expire", "--yes")
            project.run("verify")
            is_committed = bool(project.sql("FROM expiries"))
            outcomes.add(is_committed)
            assert project.column("SELECT count(*) FROM production_runs") == [3 if is_committed else 15]
            project.run(*(["snapshot"] if is_committed else ["expire", "--yes"]))
            assert files_holding(project.archive, "OLD-MARKER") == []
    assert outcomes == {False, True}
