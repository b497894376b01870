"""One call goes, everything else stays, and the evidence still holds."""

import getpass
import json
import os
import pty
import shutil
from contextlib import suppress

import pytest

import archiver
from archiver.repository import repository
from archiver.store import files
from archiver.store.log import Log
from tests.repository.conftest import flip_a_bit
from tests.retention.traces import decoded
from tests.sabotage import run_killed, steps_to_try

MARKER = "MARKER-7f3a"


@pytest.fixture
def call(corrected, org, api, seeded, monkeypatch):
    """A call with the marker in several versions of every kind of record, some in packed and retired files."""
    monkeypatch.setattr(repository, "_MOST_SMALL_FILES", 3)
    call = seeded.calls[0]
    org.test_runs[seeded.run]["population"] = {"kind": "sample"}
    api.rewrite = lambda request, body: (
        body.replace(b'"runs":[', b'"runs":[{"callId":"%s","x":"%s"},' % (call.encode(), MARKER.encode()))
        if request.path.endswith("call-runs")
        else body
    )
    for number in range(2):
        org.rows[seeded.run][0]["results"][0]["rationale"] = f"{MARKER} {number}"
        org.production_runs[call, seeded.disposition]["name"] = f"{MARKER} {number}"
        for _ in range(52 if number else 1):
            org.correct(*seeded.cell, MARKER, explanation=MARKER)
        corrected.snapshot("--full")
    return call


def erase(call):
    return "erase", "--call", call, "--reason", "The caller asked.", "--by", "privacy desk", "--yes"


def files_holding(root, text):
    return [path for path in root.rglob("*") if path.is_file() and text in decoded(path.name, path.read_bytes())]


def other_rows(project, call):
    with archiver.open_archive(project.archive) as archive:
        names = [name for name in archive.tables() if "call_id" in archive.sql(f"FROM {name}").columns]
        return {name: archive.sql(f"FROM {name} WHERE call_id <> '{call}' ORDER BY ALL").fetchall() for name in names}


def test_without_yes_it_only_shows_what_would_go(corrected, call):
    shown = corrected.run("erase", "--call", call.upper()).stdout
    assert "Would erase" in shown and "annotation" in shown and "Nothing was changed" in shown
    assert corrected.sql("FROM erasures") == []


def test_the_call_is_in_no_file_and_every_other_row_is_unchanged(corrected, call, tmp_path):
    (tmp_path / "checkpoint").write_text(corrected.run("checkpoint").stdout)
    before, rows = other_rows(corrected, call), corrected.column("SELECT count(*) FROM audit_trail")
    hashes = corrected.column(f"SELECT record_hash FROM records WHERE subject = '{call}' OR kind = 'unreadable'")
    assert len(files_holding(corrected.archive, MARKER)) > 5

    receipt = corrected.run(*erase(call)).stdout
    assert all(word in receipt for word in ("Exports", "Mirrors", "Backups", "privacy desk"))
    for _ in range(2):
        assert files_holding(corrected.archive, MARKER) == []
        assert corrected.column(f"SELECT DISTINCT kind FROM records WHERE contains(key || body, '{call}')") in (
            [],
            ["test_run"],
        )
        assert other_rows(corrected, call) == before
        corrected.run("verify", "--against", tmp_path / "checkpoint")
        assert corrected.snapshot("--full")["counts"]["new"] == 0
        corrected.run("snapshot", "--call-ids", "-", stdin=call)

    [erasure] = corrected.sql("FROM erasures")
    assert (erasure["erased_by"], erasure["reason"]) == ("privacy desk", "The caller asked.")
    assert erasure["erased_by_login"] == getpass.getuser()
    assert (
        set(hashes)
        <= set(erasure["record_hashes"])
        == set(corrected.column("SELECT record_hash FROM records WHERE erased"))
    )
    assert corrected.column("SELECT count(*) FROM audit_trail") == rows
    assert corrected.sql("SELECT erased_rows, erased_revisions, reconciles FROM reconciliation") == [
        {"erased_rows": 1, "erased_revisions": 55, "reconciles": True}
    ]
    assert corrected.column("SELECT erased FROM audit_trail ORDER BY 1", at=2) == [False, True]
    assert corrected.open_gaps() == []
    assert "erased before" in corrected.run(*erase(call)).stdout


def test_an_erasure_that_is_killed_is_finished_by_the_next_writer(corrected, call, tmp_path, soak):
    saved = shutil.copytree(corrected.archive, tmp_path / "saved")
    outcomes = set()
    for step in steps_to_try(corrected, *erase(call), soak=soak):
        shutil.rmtree(corrected.archive)
        shutil.copytree(saved, corrected.archive)
        run_killed(corrected, step, *erase(call))
        corrected.run("verify")
        committed = bool(corrected.sql("FROM erasures"))
        outcomes.add(committed)
        assert bool(corrected.sql(f"FROM test_rows WHERE call_id = '{call}'")) != committed
        corrected.run(*(["snapshot"] if committed else erase(call)))
        assert files_holding(corrected.archive, MARKER) == []
        corrected.run("verify")
    assert outcomes == {False, True}


def test_several_calls_go_in_one_entry(corrected, seeded):
    corrected.run(*erase(seeded.calls[0]), "--call", seeded.calls[1], "--call", seeded.calls[1])
    assert corrected.column("SELECT count(*) FROM erasures") == [2]
    assert corrected.column("SELECT count(*) FROM audit_trail WHERE erased") == [4]
    corrected.run("verify")


def test_a_mistyped_id_or_a_bad_reason_erases_nothing(corrected, seeded):
    call = seeded.calls[0]
    for wrong in (call[:-1], "", "-"):
        assert "Check the id" in corrected.run(*erase(wrong), code=2).stderr
    assert "--reason" in corrected.run("erase", "--call", call, "--yes", code=2).stderr
    assert "Reword" in corrected.run("erase", "--call", call, "--reason", f"about {call}", "--yes", code=2).stderr
    assert corrected.sql("FROM erasures") == []


def test_only_a_whole_id_of_a_call_erases_anything(corrected, seeded, call):
    for wrong in (call[:-1], call[1:], call[:8], "callId", MARKER, seeded.agent, seeded.run):
        assert "Check the id" in corrected.run(*erase(wrong), code=2).stderr
    assert corrected.column("SELECT count(*) FROM records WHERE erased") == [0]


def test_a_call_that_is_known_only_from_bytes_that_are_not_utf8_is_erased(project, api, seeded):
    call = "12345678-aaaa-4bbb-8ccc-dddddddddddd"
    item = b'"runs":[{"callId":"%s","x":"\xff"},' % call.encode()
    api.rewrite = lambda request, body: body.replace(b'"runs":[', item) if "call-runs" in request.path else body
    project.snapshot()
    project.run(*erase(call))
    project.snapshot("--full")
    assert project.column("SELECT count(*) FROM records WHERE kind IN ('unreadable', 'gap')") == [0]
    project.run("verify")


def test_an_erasure_redoes_only_the_files_that_held_the_call(corrected, org, seeded):
    def table_files():
        return set(corrected.archive.glob("tables/production_results/*"))

    older = table_files()
    new_calls = org.add_calls(seeded.agent, 300)
    corrected.snapshot()
    [with_the_calls] = table_files() - older
    with (corrected.archive / "cache/index.sqlite").open("rb") as index:
        corrected.run(*erase(new_calls[0]))
        corrected.snapshot()
        assert os.fstat(index.fileno()).st_nlink == 1, "The index was thrown away."
    assert older < table_files() and not with_the_calls.exists()
    one_call = Log(corrected.archive).document(5)
    corrected.run(*erase(new_calls[1]), *(word for call in new_calls[2:] for word in ("--call", call)))
    assert len(Log(corrected.archive).document(7)) < len(one_call) + 250  # It lists one more file, and no more.
    assert [call for call in new_calls[::30] if files_holding(corrected.archive, call)] == []
    assert corrected.snapshot("--full")["counts"]["new"] == 0
    assert corrected.json("verify")["verdicts"]["tables"]["result"] == "passed"


def test_an_erasure_opens_only_the_record_files_that_have_the_call(corrected, org, seeded, monkeypatch):
    older = {file.path for file in Log(corrected.archive).record_files()}
    [call] = org.add_calls(seeded.agent, 1)
    corrected.snapshot()
    opened, check = set(), files.check_sha256
    monkeypatch.setattr(files, "check_sha256", lambda root, name, digest: opened.add(name) or check(root, name, digest))
    corrected.run("erase", "--call", call)
    corrected.run(*erase(call))
    assert opened and not opened & older


def test_a_preview_needs_neither_the_lock_nor_the_index(corrected, call):
    with repository.locked(corrected.archive):
        expected = corrected.json("erase", "--call", call)
        shutil.rmtree(corrected.archive / "cache")
        assert corrected.json("erase", "--call", call) == expected
    assert expected["calls"][0]["records"]["production_run"] == 3


def test_no_page_of_the_index_keeps_an_erased_id(project, org, seeded):
    calls = org.add_calls(seeded.agent, 1500)
    project.snapshot()
    project.run("erase", "--call-ids", "-", "--reason", "Asked to", "--yes", stdin="\n".join(calls[::2]))
    index = (project.archive / "cache/index.sqlite").read_bytes()
    assert [call for call in calls if call.encode() in index] == calls[1::2]


def test_another_calls_correction_that_names_the_call_is_listed(corrected, org, seeded):
    gone, other = seeded.calls[15], seeded.calls[3]
    org.correct(seeded.run, other, seeded.values[0], explanation=f"The same caller as in {gone.upper()}.")
    corrected.snapshot()
    receipt = corrected.json(*erase(gone))
    naming = corrected.sql(f"SELECT record_seq, kind FROM records WHERE contains(body, '{gone.upper()}') ORDER BY 1")
    assert receipt["mentioned_in"] == naming and {row["kind"] for row in naming} == {"test_row", "annotation"}
    assert receipt["calls"][0]["mentions"] == 2
    assert f"{naming[1]['record_seq']} (annotation)" in corrected.run(*erase(gone)).stdout


def test_a_reason_may_name_no_stored_call(corrected, seeded):
    arguments = "erase", "--call", seeded.calls[0], "--yes", "--reason"
    assert "Reword" in corrected.run(*arguments, f"Like {seeded.calls[1].upper()}.", code=2).stderr
    corrected.run(*arguments, f"A caller of agent {seeded.agent} asked.")


def test_a_long_list_gets_a_progress_bar_and_a_short_receipt_with_no_id(project, org, seeded, tmp_path):
    calls = org.add_calls(seeded.agent, 400)
    project.snapshot()
    [too_new] = org.add_calls(seeded.agent, 1)
    (tmp_path / "ids").write_text("\n".join([*calls, too_new]))
    terminal, stderr = pty.openpty()
    arguments = "erase", "--call-ids", tmp_path / "ids", "--reason", "Asked to", "--yes"
    process = project.spawn(*arguments, stderr=stderr, env={"TERM": "xterm"})
    os.close(stderr)
    shown = b""
    with suppress(OSError):  # Linux ends a terminal's output with an error.
        while chunk := os.read(terminal, 65536):
            shown += chunk
    os.close(terminal)
    receipt = process.communicate()[0].decode()
    assert process.returncode == 0 and b"%" in shown and too_new.encode() in shown
    assert "800 records of 400 calls" in receipt and len(receipt.splitlines()) < 20
    [saved] = (project.directory / "receipts").iterdir()
    assert not any(call in receipt + saved.read_text() for call in [*calls, too_new])
    assert project.snapshot("--full")["counts"]["new"] == 0
    assert project.column("SELECT count(DISTINCT after_snapshot) FROM erasures") == [1]
    project.run("verify")


def test_a_list_that_is_too_long_or_has_no_stored_call_erases_nothing(corrected, seeded):
    arguments = "erase", "--call-ids", "-", "--reason", "Asked to", "--yes"
    assert "any call in the list" in corrected.run(*arguments, stdin=seeded.agent, code=2).stderr
    assert "no call id" in corrected.run(*arguments, stdin="", code=2).stderr
    too_many = "\n".join(f"conv_{number}" for number in range(30_001))
    assert "Split it" in corrected.run(*arguments, stdin=too_many, code=2).stderr


def test_the_configs_mirrors_are_reached_at_once_and_its_other_outputs_are_named(corrected, call, tmp_path):
    corrected.configure("""
        [[export]]
        exporter = "mirror"
        output = "mirror"
        [[export]]
        exporter = "jsonl"
        output = "feed-{snapshot}.jsonl"
        incremental = true
    """)
    corrected.snapshot()
    assert files_holding(corrected.directory / "mirror", MARKER)
    assert "feed-{snapshot}.jsonl" in corrected.run(*erase(call)).stdout
    assert files_holding(corrected.directory / "mirror", MARKER) == []
    corrected.run("restore", corrected.directory / "mirror", tmp_path / "restored")
    assert files_holding(tmp_path / "restored", MARKER) == []


def test_a_mirror_that_fails_makes_it_partly_done_until_it_is_run_again(corrected, call):
    corrected.configure('[[export]]\nexporter = "mirror"\noutput = "mirror"')
    corrected.snapshot()
    mirror = corrected.directory / "mirror"
    away = mirror.rename(corrected.directory / "away")
    mirror.write_text("In the way.")
    assert "mirror to mirror" in corrected.json(*erase(call), code=3)["out_of_reach"][0]
    mirror.unlink()
    away.rename(mirror)
    assert corrected.json(*erase(call))["mirrors"] == ["mirror to mirror"]
    assert files_holding(mirror, MARKER) == []


def test_a_saved_receipt_erases_the_same_from_an_older_backup(corrected, org, seeded, call, tmp_path):
    backup = shutil.copytree(corrected.archive, tmp_path / "backup")
    [later] = org.add_calls(seeded.agent, 1)
    corrected.snapshot()
    printed = corrected.json(*erase(call), "--call", later)
    [receipt] = (corrected.directory / "receipts").iterdir()
    assert json.loads(receipt.read_text()) == printed
    shutil.rmtree(corrected.archive)
    shutil.copytree(backup, corrected.archive)
    assert "Would erase" in corrected.run("erase", "--receipt", receipt).stdout
    corrected.run("erase", "--receipt", receipt, "--yes")
    corrected.snapshot("--full")
    assert files_holding(corrected.archive, MARKER) == files_holding(corrected.archive, later) == []
    assert corrected.column("SELECT DISTINCT reason FROM erasures") == ["The caller asked."]
    assert "2 calls were erased before" in corrected.run("erase", "--receipt", receipt, "--yes").stdout
    corrected.run("verify")


def test_only_this_archives_receipt_of_a_real_erasure_is_applied(corrected, seeded, tmp_path):
    preview = corrected.json("erase", "--call", seeded.calls[0])
    for content, named in [
        (json.dumps(preview), "is a preview"),
        (json.dumps(preview | {"erased": True, "archive": "other"}), "another archive"),
        ("Erased 5 records of 1 call", "receipts/"),
    ]:
        (tmp_path / "receipt").write_text(content)
        assert named in corrected.run("erase", "--receipt", tmp_path / "receipt", "--yes", code=2).stderr


def test_a_damaged_file_holds_up_only_the_part_of_an_erasure_that_lies_in_it(corrected, org, seeded, tmp_path):
    [elsewhere] = org.add_calls(seeded.agent, 1)
    corrected.snapshot()
    backup = shutil.copytree(corrected.archive, tmp_path / "backup")
    damaged = Log(corrected.archive).record_files()[2].path  # The second correction.
    flip_a_bit(corrected.archive / damaged)
    corrected.run(*erase(elsewhere))
    assert corrected.json(*erase(seeded.calls[0]), code=3)["damaged_files"] == [damaged]
    assert corrected.sql(f"FROM production_runs WHERE call_id = '{seeded.calls[0]}'") == []
    corrected.run("repair", "--from", backup)
    corrected.run("verify")
    corrected.run(*erase(seeded.calls[0]))
    corrected.snapshot("--full")
    assert corrected.sql(f"FROM records WHERE subject = '{seeded.calls[0]}'") == []
    assert seeded.calls[0].encode() not in (corrected.archive / "cache/index.sqlite").read_bytes()
    assert corrected.column("SELECT reconciles FROM reconciliation") == [True]
    corrected.run("verify")


def test_totals_add_up_whatever_bland_later_does_with_the_call(corrected, org, seeded):
    call = seeded.calls[0]
    corrected.run(*erase(call))
    for change in (
        lambda: org.correct(*seeded.cell),
        lambda: org.add_test_run(seeded.disposition, seeded.calls[:3]),
        lambda: org.delete_call(call),
    ):
        change()
        corrected.snapshot()
        assert corrected.column("SELECT bool_and(reconciles) FROM reconciliation") == [True]
